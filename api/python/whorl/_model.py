"""Models that are loaded from TensorFlow's files."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ._data import Progress, feed_all, join, owned, run_batches
from ._library import DTYPES, STRING, c, check, integers, path_of, receive, receive_array, texts, to_tensor
from ._session import Drawing, Path, Session, Step
from ._tracing import Traced, build, handles, state, traced, wrap

_INPUTS, _OUTPUTS, _VARIABLES, _SIGNATURES = range(1, 5)


def _listed(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


class Variables(Mapping[str, Any]):
    """A model's variables by name. Assigning to an item sets the variable."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def __iter__(self) -> Iterator[str]:
        return iter(self._model._list(_VARIABLES))

    def __len__(self) -> int:
        return len(self._model._list(_VARIABLES))

    def __contains__(self, name: object) -> bool:
        return name in self._model._list(_VARIABLES)

    def __getitem__(self, name: str) -> Any:
        return receive_array(c.whorl_session_read_variable, self._model._session.address, name.encode())

    def __setitem__(self, name: str, value: Any) -> None:
        tensor = to_tensor(self._model._fitted(name, value))
        check(c.whorl_session_assign_variable(self._model._session.address, name.encode(), int(tensor)))


class Model:
    """A graph with its variables. A tensor is named by a key of the signature, or as `node` or `node:1`."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._steps: dict[object, Step] = {}
        self._dtypes: dict[str, np.dtype[Any] | None] = {}
        self.inputs, self.outputs, self.signatures = map(self._list, [_INPUTS, _OUTPUTS, _SIGNATURES])

    def _list(self, what: int) -> tuple[str, ...]:
        return tuple(name.decode() for name in receive_array(c.whorl_graph_list, self._session.graph, what))

    def _fitted(self, name: str, value: Any) -> Any:
        """`value` in the tensor's type, if that is of the same kind or a wider one."""
        if name not in self._dtypes:
            number = ctypes.c_int32()
            check(c.whorl_graph_tensor_type(self._session.graph, name.encode(), ctypes.byref(number), None, None, 0))
            self._dtypes[name] = None if number.value == STRING else DTYPES.get(number.value)
        dtype = self._dtypes[name]
        if dtype is None:
            return value
        value = traced(value) if state.graph else np.asarray(value)
        are_whole = value.dtype.kind in "iu" and dtype.kind in "iu"
        if value.dtype == dtype or not (are_whole or np.can_cast(value.dtype, dtype, "same_kind")):
            return value
        fitted = value.astype(dtype)
        if are_whole and not isinstance(value, Traced) and not np.array_equal(fitted, value):
            raise OverflowError(f"the values for '{name}' do not fit its type {dtype}")
        return fitted

    @property
    def variables(self) -> Variables:
        return Variables(self)

    def __call__(self, /, *args: Any, **feeds: Any) -> dict[str, Any]:
        """Gives all outputs by their keys. A model with one input also takes it by position."""
        if args and not len(args) == len(self.inputs) == 1:
            raise TypeError(f"give the inputs by name: {', '.join(self.inputs)}")
        results = self.run(self.outputs, dict(zip(self.inputs, args, strict=False), **feeds))
        return dict(zip(self.outputs, results, strict=True))

    def run(
        self,
        fetch: str | Sequence[str] = (),
        feed: Mapping[str, Any] | None = None,
        target: str | Sequence[str] = (),
        *,
        watch: str | Sequence[str] = (),
        check_numerics: bool = False,
    ) -> Any:
        """Feeds and fetches any tensors, and runs `target` for its effects. Gives one array, or a tuple for a list."""
        feed = feed or {}
        names, fetches, targets, watched = tuple(feed), _listed(fetch), _listed(target), _listed(watch)
        values = [self._fitted(name, value) for name, value in feed.items()]
        if state.graph:
            if targets or watched or check_numerics:
                raise TypeError("inside a traced function, a model takes only `fetch` and `feed`")
            outputs = integers([0] * len(fetches))
            arguments = texts(names), handles(values), len(names), texts(fetches), len(fetches), outputs
            build(c.whorl_call_model, self._session.address, *arguments)
            results = tuple(wrap(outputs))
        else:
            key = names, fetches, targets, watched, check_numerics
            if key not in self._steps:
                self._steps[key] = Step(self._session, *key[:3], watch=watched, check_numerics=check_numerics)
            results = self._steps[key].run(values)
        return results[0] if isinstance(fetch, str) else results

    @contextlib.contextmanager
    def _batches(
        self,
        each: Mapping[str, Any],
        batch: int,
        feed: Mapping[str, Any] | None,
        fetches: Sequence[str],
        target: str | Sequence[str],
    ) -> Iterator[tuple[int, int]]:
        """Gives a step and its data."""
        join(self._session)
        with (
            owned(c.whorl_step_create(self._session.address), c.whorl_step_free) as step,
            owned(c.whorl_data_create(batch), c.whorl_data_free) as data,
        ):
            for name, rows in each.items():
                if isinstance(rows, str | os.PathLike):
                    c.whorl_data_map(data, name.encode(), path_of(rows))
                else:
                    feed_all(c.whorl_data_add, data, {name: self._fitted(name, rows)})
            feed_all(c.whorl_step_feed, step, {name: self._fitted(name, value) for name, value in (feed or {}).items()})
            for add, names in (c.whorl_step_fetch, fetches), (c.whorl_step_target, _listed(target)):
                for name in names:
                    add(step, name.encode())
            yield step, data

    def run_each(
        self,
        fetch: str | Sequence[str] | Mapping[str, Path | None],
        each: Mapping[str, Any],
        *,
        batch: int = 32,
        feed: Mapping[str, Any] | None = None,
        target: str | Sequence[str] = (),
        progress: Progress | None = None,
    ) -> dict[str, Any]:
        """Runs over the rows of arrays or .npy files. Gives the joined results that `fetch` maps to no file."""
        files = dict(fetch) if isinstance(fetch, Mapping) else dict.fromkeys(_listed(fetch))
        paths = (ctypes.c_char_p * len(files))(*map(path_of, files.values()))
        with self._batches(each, batch, feed, list(files), target) as (step, data):
            run_batches(c.whorl_step_run_each, progress, step, data, paths)
            return {
                name: receive_array(c.whorl_tensor_copy, c.whorl_step_result(step, index))
                for index, name in enumerate(files)
                if files[name] is None
            }

    def train(
        self,
        each: Mapping[str, Any],
        loss: str | None = None,
        *,
        target: str | Sequence[str] = (),
        feed: Mapping[str, Any] | None = None,
        batch: int = 32,
        epochs: int = 1,
        shuffle: int | None = None,
        optimizer: str = "sgd",
        rate: float = 0,
        wrt: str | Sequence[str] = (),
        validate: float = 0,
        log: Path | None = None,
        save: Path | None = None,
        save_every: float = 60,
        resume: bool = False,
        progress: Progress | None = None,
    ) -> None:
        """Trains on the rows of arrays or .npy files, as `whorl train` does. With a `target`, `loss` is only shown."""
        with (
            self._batches(each, batch, feed, [loss] if loss else [], target) as (step, data),
            owned(c.whorl_training_create(), c.whorl_training_free) as training,
        ):
            c.whorl_training_set_optimizer(training, optimizer.encode(), rate)
            c.whorl_training_set_epochs(training, epochs)
            c.whorl_training_set_validation(training, validate)
            c.whorl_training_set_log(training, path_of(log))
            c.whorl_training_set_checkpoint(training, path_of(save), save_every, resume)
            if shuffle is not None:
                c.whorl_training_set_shuffle(training, shuffle)
            for name in _listed(wrt):
                c.whorl_training_add_variable(training, name.encode())
            run_batches(c.whorl_training_run, progress, training, step, data)

    def show(self, fetch: str | Sequence[str] = ()) -> Drawing:
        """The interface and the program, or the part of it that `fetch` needs."""
        return Drawing(self._session, _listed(fetch))

    def convert(self, path: Path, to: str = "v2", keep: str | Sequence[str] = (), freeze: bool = False) -> None:
        """Writes a GraphDef in one form of control flow, as `whorl convert` does."""
        self._session.convert(path, to, _listed(keep), freeze)

    def export(
        self, path: Path, inputs: Mapping[str, str] | None = None, outputs: Mapping[str, str] | None = None
    ) -> None:
        """Writes a SavedModel with the variables' present values. Each mapping leads from a key to a tensor's name."""
        self._session.export(path, inputs or {}, outputs or {})

    def save(self, prefix: Path) -> None:
        """Writes the variables as a checkpoint."""
        check(c.whorl_session_save(self._session.address, path_of(prefix)))


def load(
    path: Path,
    checkpoint: Path | None = None,
    *,
    signature: str | None = None,
    tags: str | None = None,
    **settings: Any,
) -> Model:
    """Reads a SavedModel's folder, a GraphDef or a MetaGraph, and restores its variables.

    The settings are `threads`, `timeout` in seconds, `memory_limit` in bytes, and `native`: True to compile to
    machine code at once, False never to, and by default once a run proves long.
    """
    session = Session(receive(c.whorl_graph_load, path_of(path), path_of(tags), path_of(checkpoint)))
    if signature is not None:
        check(c.whorl_graph_use_signature(session.graph, signature.encode()))
    session.configure(**settings)
    if c.whorl_graph_communicates(session.graph):
        join(session)
    check(c.whorl_session_start(session.address))
    return Model(session)
