"""`jit`: traces a function once for each set of types and shapes, and runs the graph."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

import numpy as np

from ._library import as_array, c, check, integers, type_number
from ._runner import Runner
from ._session import Drawing, Path, Session, Step
from ._tracing import Traced, build, handle_of, is_weak, state, wrap
from ._trees import Structure, flatten, unflatten

_P = ParamSpec("_P")
_NUMBERS = (float, int, complex, np.ndarray, np.generic)
_MOST_TRACES = 256


class Spec:
    """Stands for an argument of `export`, `convert` or `show`. A size of None is left open."""

    def __init__(self, shape: Sequence[int | None], dtype: Any = np.float32) -> None:
        self.shape, self.dtype = tuple(shape), np.dtype(dtype)


def _is_data(leaf: object) -> bool:
    return isinstance(leaf, (*_NUMBERS, Spec, Traced)) or hasattr(leaf, "__array__")


def _form(leaf: Any) -> tuple[Any, ...]:
    example = leaf if isinstance(leaf, Spec | np.ndarray | Traced) else as_array(leaf)
    return example.dtype, example.shape, is_weak(leaf)


def _names(tree: Any, stem: str) -> list[str]:
    """A name for each leaf, in the order of `flatten`."""
    if isinstance(tree, dict):
        return [name for key in sorted(tree) for name in _names(tree[key], f"{stem}_{key}" if stem else str(key))]
    if isinstance(tree, tuple | list) or tree is None:
        return [name for i, child in enumerate(tree or ()) for name in _names(child, f"{stem or 'output'}_{i}")]
    return [stem or "output"]


def _legal(names: list[str], taken: list[str]) -> list[str]:
    """Makes names fit for nodes, and different from each other and from those taken."""
    result = list(taken)
    used = set(taken)
    for name in names:
        name = "".join(letter if letter.isascii() and letter.isalnum() else "_" for letter in name).lstrip("_") or "x"
        while name in used:
            name = f"{name}_{len(result)}"
        result.append(name)
        used.add(name)
    return result[len(taken) :]


class _Trace:
    """A function's graph for one set of arguments."""

    def __init__(self, call: Callable[[list[Any]], Any], leaves: list[Any], names: list[str]) -> None:
        self.session, self.inputs = Session(c.whorl_graph_create()), _legal(names, ["effects"])
        outer, state.graph = state.graph, self.session.graph
        try:
            self._record(call, leaves)
        finally:
            state.graph = outer
        check(c.whorl_graph_status(self.session.graph))

    def _record(self, call: Callable[[list[Any]], Any], leaves: list[Any]) -> None:
        values = []
        for name, (dtype, shape, weak) in zip(self.inputs, map(_form, leaves), strict=True):
            handle = build(c.whorl_placeholder, name.encode(), type_number(dtype), len(shape), integers(shape))
            values += wrap([handle], weak)
        build(c.whorl_block_begin)
        result = call(values)
        build(c.whorl_block_end, b"effects")
        results, structure = flatten(result)
        self.outputs = _legal(_names(result, ""), ["effects", *self.inputs])
        for name, value in zip(self.outputs, results, strict=True):
            build(c.whorl_name, handle_of(value), name.encode())
        self.assemble: Callable[[Any], Any] = functools.partial(unflatten, structure)
        if structure is None:
            self.assemble = operator.itemgetter(0)  # The same, but quicker.


class Function:
    """What `jit` and the transformations return. Inside another traced function, it is simply called."""

    def __init__(
        self,
        function: Callable[..., Any],
        is_static: Callable[[int | str, object], bool] = lambda position, leaf: False,
        check_numerics: bool = False,
        **settings: Any,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._is_static = function, is_static
        self._check_numerics, self._settings = check_numerics, settings
        self._steps: dict[object, tuple[Step, Callable[[Any], Any]]] = {}
        self._recent: tuple[Runner, Callable[[Any], Any]] | None = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if state.graph:
            return self._function(*args, **kwargs)
        recent = self._recent
        if recent and not kwargs and (results := recent[0](*args)) is not None:
            return recent[1](results)
        return self._run(args, kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    def _split(self, args: Any, kwargs: Any) -> tuple[list[Any], list[bool], Structure]:
        """The leaves of the arguments, and which of them are traced."""
        leaves, structure = flatten((args, kwargs))
        arguments = [*enumerate(args), *sorted(kwargs.items())]
        places = [place for place, argument in arguments for _ in flatten(argument)[0]]
        pairs = zip(places, leaves, strict=True)
        return leaves, [_is_data(leaf) and not self._is_static(place, leaf) for place, leaf in pairs], structure

    def _trace(self, args: Any, kwargs: Any) -> _Trace:
        leaves, is_traced, structure = self._split(args, kwargs)
        try:
            parameters = list(inspect.signature(self._function).parameters)
        except ValueError:
            parameters = []
        stems = [parameters[i] if i < len(parameters) else f"argument_{i}" for i in range(len(args))]
        names = [name for pair in zip(args, stems, strict=True) for name in _names(*pair)] + _names(kwargs, "")
        positions = [i for i, chosen in enumerate(is_traced) if chosen]

        def call(values: list[Any]) -> Any:
            replaced = dict(zip(positions, values, strict=True))
            inner_args, inner_kwargs = unflatten(structure, (replaced.get(i, leaf) for i, leaf in enumerate(leaves)))
            return self._function(*inner_args, **inner_kwargs)

        return _Trace(call, [leaves[i] for i in positions], [names[i] for i in positions])

    def _run(self, args: Any, kwargs: Any) -> Any:
        leaves, is_traced, structure = self._split(args, kwargs)
        pairs = list(zip(leaves, is_traced, strict=True))
        key = structure, tuple(_form(leaf) if chosen else (type(leaf), leaf) for leaf, chosen in pairs)
        entry = self._steps.get(key)
        if entry is None:
            trace = self._trace(args, kwargs)
            trace.session.configure(**self._settings)
            step = Step(
                trace.session,
                trace.inputs,
                trace.outputs,
                ["effects"],
                check_numerics=self._check_numerics,
                is_exact=True,
            )
            if len(self._steps) >= _MOST_TRACES:
                self._steps = {}
            entry = self._steps[key] = step, trace.assemble
        step, assemble = entry
        results = step.run(leaf for leaf, chosen in pairs if chosen)
        # The next call most likely has arguments of the same forms, which the runner can check by itself.
        if not kwargs and all(is_traced) and all(isinstance(x, _NUMBERS) and type(x) is not complex for x in args):
            self._recent = step.runner, assemble
        return assemble(results)

    def show(self, *args: Any, **kwargs: Any) -> Drawing:
        """The program for these arguments, each of which is an example or a `Spec`."""
        trace = self._trace(args, kwargs)
        return Drawing(trace.session, trace.outputs)

    def convert(self, path: Path, *args: Any, to: str = "v2") -> None:
        """Writes a GraphDef. Its inputs are named after the parameters, and its results `output` or by their keys."""
        trace = self._trace(args, {})
        trace.session.convert(path, to, [*trace.inputs, *trace.outputs], freeze=False)

    def export(self, path: Path, *args: Any, **kwargs: Any) -> None:
        """Writes a SavedModel, whose signature has the same names as `convert` gives."""
        trace = self._trace(args, kwargs)
        trace.session.export(path, {name: name for name in trace.inputs}, {name: name for name in trace.outputs})


def jit(
    fun: Callable[..., Any],
    static_argnums: int | Sequence[int] = (),
    static_argnames: str | Sequence[str] = (),
    *,
    check_numerics: bool = False,
    **settings: Any,
) -> Function:
    """Compiles a function of arrays. `settings` are those of `whorl.load`."""
    static: set[int | str] = {static_argnums} if isinstance(static_argnums, int) else {*static_argnums}
    static |= {static_argnames} if isinstance(static_argnames, str) else {*static_argnames}
    for position, name in enumerate(inspect.signature(fun).parameters if static else ()):
        if static & {position, name}:
            static |= {position, name}
    return Function(fun, lambda place, leaf: place in static, check_numerics, **settings)


def staged(function: Callable[_P, Any]) -> Callable[_P, Any]:
    """Makes a function that builds nodes work outside a traced function too, by running what it builds."""

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> Any:
        return function(*args, **kwargs) if state.graph else Function(lambda: function(*args, **kwargs))()

    return call
