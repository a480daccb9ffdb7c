"""Derivatives and batching, with JAX's names and arguments. Each gives a function like that of `jit`."""

from __future__ import annotations

import functools
import itertools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import numpy as wnp
from ._function import Function
from ._library import c, integers, type_number
from ._tracing import build, handles, is_weak, op, state, traced, wrap
from ._trees import flatten, leaves_like, spread_prefix, tree_map, unflatten

_Argnums = int | Sequence[int]
_CHEAPER, _FORWARD, _REVERSE = range(3)
_serials = itertools.count()


def _transformed(fun: Callable[..., Any], body: Callable[..., Any], argnums: _Argnums = ()) -> Function:
    """An integer that is not differentiated stays Python's own, unless `fun` would trace it too."""
    positions = np.atleast_1d(argnums).tolist()

    def is_static(place: int | str, leaf: object) -> bool:
        if isinstance(fun, Function):
            return fun._is_static(place, leaf)
        return type(leaf) is int and place not in positions

    return Function(functools.wraps(fun, updated=())(body), is_static)


def _independent(tree: Any) -> Any:
    """New nodes to differentiate by, so that other uses of the same values do not count."""

    def copy(leaf: Any) -> Any:
        value = op("Identity", leaf)
        if value.dtype.kind not in "fc":
            raise TypeError(f"a derivative needs a floating argument, not one of type {value.dtype}")
        return value

    return tree_map(copy, tree)


def _call(fun: Callable[..., Any], argnums: _Argnums, has_aux: bool, args: Any, kwargs: Any) -> tuple[Any, Any, Any]:
    """Gives the chosen arguments, the result, and what `fun` returns besides."""
    given = list(args)
    for position in np.atleast_1d(argnums):
        given[position] = _independent(given[position])
    result = fun(*given, **kwargs)
    result, aux = result if has_aux else (result, None)
    chosen = given[argnums] if isinstance(argnums, int) else tuple(given[position] for position in argnums)
    return chosen, tree_map(traced, result), aux


def _directions(primals: Any, tree: Any, role: str) -> Any:
    leaves, structure = flatten(primals)
    pairs = zip(leaves_like(structure, tree, role), leaves, strict=True)
    return handles(traced(direction, primal.dtype) for direction, primal in pairs)


def _pull_back(results: Any, seeds: Any, arguments: Any, remat: int, checkpoints: int) -> Any:
    if remat and checkpoints:
        raise ValueError("give either `remat` or `checkpoints`, not both")
    of, (leaves, structure) = handles(flatten(results)[0]), flatten(arguments)
    wrt, gradients = handles(leaves), integers([0] * len(leaves))
    request = c.whorl_checkpointed_gradients if checkpoints else c.whorl_gradients
    build(request, of, seeds, len(of), wrt, len(wrt), checkpoints or remat, gradients)
    return unflatten(structure, wrap(gradients))


def value_and_grad(
    fun: Callable[..., Any], argnums: _Argnums = 0, has_aux: bool = False, *, remat: int = 0, checkpoints: int = 0
) -> Function:
    """A scalar function's value and its gradient, from one forward pass.

    To save memory, each loop may keep only every `remat`-th state, or only `checkpoints` states in all.
    """

    def body(*args: Any, **kwargs: Any) -> Any:
        chosen, value, aux = _call(fun, argnums, has_aux, args, kwargs)
        if getattr(value, "shape", None) != () or value.dtype.kind != "f":
            raise TypeError(f"grad needs a function that gives one real number, not {value!r}; use jacobian or vjp")
        return (value, aux) if has_aux else value, _pull_back(value, None, chosen, remat, checkpoints)

    return _transformed(fun, body, argnums)


def grad(
    fun: Callable[..., Any], argnums: _Argnums = 0, has_aux: bool = False, *, remat: int = 0, checkpoints: int = 0
) -> Function:
    """The gradient of a scalar function. With `has_aux`, `fun` gives a pair whose second part is passed on."""
    both = value_and_grad(fun, argnums, has_aux, remat=remat, checkpoints=checkpoints)

    def body(*args: Any, **kwargs: Any) -> Any:
        value, gradient = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return _transformed(fun, body, argnums)


def jvp(fun: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False) -> Any:
    """Forward mode: `fun(*primals)`, and how fast that changes as they move along `tangents`."""
    if not state.graph:
        return Function(functools.partial(jvp, fun, has_aux=has_aux))(primals, tangents)
    chosen, result, aux = _call(fun, range(len(primals)), has_aux, primals, {})
    leaves, structure = flatten(result)
    of, wrt, changes = handles(leaves), handles(flatten(chosen)[0]), integers([0] * len(leaves))
    build(c.whorl_tangents, of, len(of), wrt, _directions(chosen, tuple(tangents), "the tangents"), len(wrt), changes)
    return (result, unflatten(structure, wrap(changes)), aux)[: 2 + has_aux]


def vjp(fun: Callable[..., Any], *primals: Any, has_aux: bool = False, remat: int = 0, checkpoints: int = 0) -> Any:
    """Reverse mode: `fun(*primals)`, and a function from a cotangent of that to one for each of `primals`."""
    if not state.graph:
        primals = tree_map(np.array, primals)  # The caller may change its own before it pulls back.
        value = Function(fun)(*primals)
        trace = functools.partial(vjp, fun, has_aux=has_aux, remat=remat, checkpoints=checkpoints)
        again = Function(lambda primals, cotangent: trace(*primals)[1](cotangent))
        return (
            (value[0], functools.partial(again, primals), value[1])
            if has_aux
            else (value, functools.partial(again, primals))
        )
    chosen, result, aux = _call(fun, range(len(primals)), has_aux, primals, {})

    def pull_back(cotangent: Any) -> Any:
        return _pull_back(result, _directions(result, cotangent, "the cotangent"), chosen, remat, checkpoints)

    return (result, pull_back, aux)[: 2 + has_aux]


def _jacobian(mode: int, fun: Callable[..., Any], argnums: _Argnums, has_aux: bool) -> Function:
    def body(*args: Any, **kwargs: Any) -> Any:
        chosen, result, aux = _call(fun, argnums, has_aux, args, kwargs)
        of, wrt = handles(flatten(result)[0]), handles(flatten(chosen)[0])
        blocks = integers([0] * (len(of) * len(wrt)))
        build(c.whorl_jacobians, of, len(of), wrt, len(wrt), mode, blocks)
        values = iter(wrap(blocks))
        jacobians = tree_map(lambda _: tree_map(lambda _: next(values), chosen), result)
        return (jacobians, aux) if has_aux else jacobians

    return _transformed(fun, body, argnums)


def jacobian(fun: Callable[..., Any], argnums: _Argnums = 0, has_aux: bool = False) -> Function:
    """The derivative of each element of the result by each of the argument, in the cheaper mode."""
    return _jacobian(_CHEAPER, fun, argnums, has_aux)


def jacfwd(fun: Callable[..., Any], argnums: _Argnums = 0, has_aux: bool = False) -> Function:
    return _jacobian(_FORWARD, fun, argnums, has_aux)


def jacrev(fun: Callable[..., Any], argnums: _Argnums = 0, has_aux: bool = False) -> Function:
    return _jacobian(_REVERSE, fun, argnums, has_aux)


def hessian(fun: Callable[..., Any], argnums: _Argnums = 0, has_aux: bool = False) -> Function:
    return jacfwd(jacrev(fun, argnums, has_aux), argnums, has_aux)


def vmap(fun: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Function:
    """Applies `fun` to each row of its arguments at once. An axis of None shares an argument between the rows."""

    def body(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = flatten((args, kwargs))
        axes = spread_prefix((in_axes, 0), (args, kwargs))
        batches = {i: wnp.moveaxis(leaves[i], axis, 0) for i, axis in enumerate(axes) if axis is not None}
        lengths = {batch.shape[0] for batch in batches.values()}
        if not lengths or len(lengths - {None}) > 1:
            raise ValueError(f"vmap needs one length along the mapped axes, but has {sorted(lengths - {None})}")
        rows = {i: op("Identity", wnp.zeros(wnp.shape(batch)[1:], batch.dtype)) for i, batch in batches.items()}
        inner_args, inner_kwargs = unflatten(structure, (rows.get(i, leaf) for i, leaf in enumerate(leaves)))
        result = fun(*inner_args, **inner_kwargs)
        results, structure = flatten(result)
        of, over, stacked = handles(results), handles(rows.values()), integers([0] * len(results))
        build(c.whorl_vmaps, of, len(of), over, handles(batches.values()), len(over), stacked)
        places = list(spread_prefix(out_axes, result))
        if None in places:
            raise ValueError("vmap cannot tell that a result is the same for all rows, so out_axes may not be None")
        return unflatten(structure, (wnp.moveaxis(x, 0, axis) for x, axis in zip(wrap(stacked), places, strict=True)))

    return _transformed(fun, body)


def _begin_function(name: bytes, examples: list[Any]) -> list[Any]:
    """Begins a function of the graph, and gives its parameters."""
    forms = [(type_number(x.dtype), x.ndim, integers(x.shape)) for x in examples]
    build(c.whorl_function_begin, name)
    return [wrap([build(c.whorl_parameter, *form)], is_weak(x))[0] for form, x in zip(forms, examples, strict=True)]


class custom_vjp(Function):
    """A function with a derivative of your own, which `defvjp` sets. Pass it each traced value that it uses."""

    def __init__(self, fun: Callable[..., Any], nondiff_argnums: Sequence[int] = ()) -> None:
        self._fun, self._fixed = fun, sorted(nondiff_argnums)
        self._rules: tuple[Callable[..., Any], Callable[..., Any]] | None = None
        self._threads_in_rule: set[int] = set()
        super().__init__(
            functools.wraps(fun, updated=())(lambda *args: self._build(args)), lambda at, _: at in self._fixed
        )

    def defvjp(self, fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        """`fwd(*args)` gives the result and residuals, and `bwd(residuals, cotangent)` a tuple of cotangents."""
        self._rules = fwd, bwd

    def _build(self, args: tuple[Any, ...]) -> Any:
        if not self._rules:
            raise TypeError("call defvjp before using a custom_vjp function")
        if threading.get_ident() in self._threads_in_rule:  # A forward rule usually calls the function itself.
            return self._fun(*args)
        fwd, bwd = self._rules
        fixed = [args[i] for i in self._fixed]
        leaves, structure = flatten(tree_map(traced, tuple(x for i, x in enumerate(args) if i not in self._fixed)))

        def arguments(values: list[Any]) -> list[Any]:
            free = iter(unflatten(structure, values))
            return [x if i in self._fixed else next(free) for i, x in enumerate(args)]

        name = b"custom_%d" % next(_serials)
        results, result_structure = flatten(tree_map(traced, self._fun(*arguments(_begin_function(name, leaves)))))
        build(c.whorl_function_end, handles(results), len(results))
        first = build(c.whorl_call, name, handles(leaves), len(leaves))
        results = wrap(c.whorl_output(state.graph, first, i) for i in range(len(results)))

        # A registered gradient gets only the arguments, so it computes the residuals itself.
        parameters = _begin_function(name + b"_gradient", leaves + results)
        inputs, cotangents = parameters[: len(leaves)], parameters[len(leaves) :]
        self._threads_in_rule.add(threading.get_ident())
        try:
            given = bwd(*fixed, fwd(*arguments(inputs))[1], unflatten(result_structure, cotangents))
        finally:
            self._threads_in_rule.remove(threading.get_ident())
        primals = unflatten(structure, inputs)
        if not isinstance(given, tuple | list) or len(given) != len(primals):
            raise TypeError(
                f"the backward rule must give a tuple with one cotangent for each of {len(primals)} arguments"
            )
        filled = tuple(tree_map(wnp.zeros_like, x) if g is None else g for g, x in zip(given, primals, strict=True))
        build(c.whorl_function_end, _directions(primals, filled, "the backward rule's result"), len(inputs))
        build(c.whorl_function_gradient, name, name + b"_gradient")
        return unflatten(result_structure, results)
