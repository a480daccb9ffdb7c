"""A graph with its session: what a loaded model and a traced function share."""

from __future__ import annotations

import ctypes
import os
import subprocess
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _runner
from ._library import STRING, as_array, c, check, path_of, receive, receive_text, texts, to_tensor, type_number

Path = str | os.PathLike[str]
_NATIVE = {False: 0, True: 1, None: 2}
_INTERFACE, _PROGRAM, _DOT = range(3)


class Drawing:
    """A program as text, which a notebook draws if Graphviz is installed."""

    def __init__(self, session: Session, names: Sequence[str]) -> None:
        self._session, self._names = session, names

    def _describe(self, style: int) -> str:
        return receive_text(c.whorl_graph_describe, self._session.graph, style, texts(self._names), len(self._names))

    @property
    def dot(self) -> str:
        return self._describe(_DOT)

    def __repr__(self) -> str:
        return f"{self._describe(_INTERFACE)}\n{self._describe(_PROGRAM)}"

    def _repr_svg_(self) -> str | None:
        try:
            return subprocess.run(["dot", "-Tsvg"], input=self.dot, capture_output=True, text=True, check=True).stdout
        except (OSError, subprocess.CalledProcessError):
            return None


class Session:
    """Takes over a graph."""

    def __init__(self, graph: int) -> None:
        self.graph, self.address = graph, c.whorl_session_create(graph)
        # At exit, another thread may still be running it.
        weakref.finalize(self, c.whorl_graph_free, graph).atexit = False
        weakref.finalize(self, c.whorl_session_free, self.address).atexit = False
        _runner.attach(self.address or 0)
        self.configure()

    def configure(
        self, *, threads: int = 0, native: bool | None = None, timeout: float = 0, memory_limit: int = 0
    ) -> None:
        c.whorl_session_set_threads(self.address, threads)
        c.whorl_session_set_native(self.address, _NATIVE[native])
        c.whorl_session_set_time_limit(self.address, timeout)
        c.whorl_session_set_memory_limit(self.address, memory_limit)

    def convert(self, path: Path, to: str, keep: Sequence[str], freeze: bool) -> None:
        if to not in ("v1", "v2"):
            raise ValueError(f"`to` must be 'v1' or 'v2', not {to!r}")
        function, source = (c.whorl_session_freeze, self.address) if freeze else (c.whorl_graph_convert, self.graph)
        graph = receive(function, source, int(to[1]), texts(keep), len(keep))
        status = c.whorl_graph_save(graph, path_of(path))
        c.whorl_graph_free(graph)
        check(status)

    def export(self, path: Path, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> None:
        signature = c.whorl_signature_create(self.graph, None)
        for add, names in (c.whorl_signature_input, inputs), (c.whorl_signature_output, outputs):
            for key, name in names.items():
                add(signature, key.encode(), name.encode())
        count = 1 if inputs or outputs else 0  # With none, the model keeps its own.
        status = c.whorl_session_export(self.address, path_of(path), (ctypes.c_void_p * 1)(signature), count)
        c.whorl_signature_free(signature)
        check(status)


def _feedable(value: object) -> object:
    if type(value) is float or (type(value) is int and value.bit_length() < 64):
        return value
    array = as_array(value)
    return to_tensor(array) if type_number(array.dtype) == STRING else array


class Step:
    """What to feed, fetch and run. Any number of threads may run it at once."""

    def __init__(
        self,
        session: Session,
        feeds: Sequence[str],
        fetches: Sequence[str],
        targets: Sequence[str],
        *,
        watch: Sequence[str] = (),
        check_numerics: bool = False,
        is_exact: bool = False,
    ) -> None:
        def make_runner() -> _runner.Runner:
            step = c.whorl_step_create(session.address)
            for add, names in (
                (c.whorl_step_fetch, fetches),
                (c.whorl_step_target, targets),
                (c.whorl_step_watch, watch),
            ):
                for name in names:
                    add(step, name.encode())
            c.whorl_step_set_check_numerics(step, check_numerics)
            return _runner.Runner(step or 0, tuple(name.encode() for name in feeds), len(fetches), is_exact)

        self._make_runner = make_runner
        self.runner = make_runner()

    def run(self, values: Iterable[object]) -> tuple[Any, ...]:
        feeds = [_feedable(value) for value in values]
        results = self.runner(*feeds)
        if results is None:  # Another thread is using that step.
            results = self._make_runner()(*feeds)
        if results is None:
            raise ValueError("an array has more axes than Whorl allows")
        return results
