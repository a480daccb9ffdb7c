"""Loops, branches and solvers, with the names and the arguments of jax.lax."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._function import staged
from ._library import c
from ._tracing import Traced, build, handle_of, handles, is_weak, op, promote, traced, wrap
from ._trees import Structure, flatten, leaves_like, tree_map, unflatten


class _Carry:
    """The state of a loop. The builder overwrites `slots` at the loop's beginning and at its end."""

    def __init__(self, initial: Any) -> None:
        leaves, self._structure = flatten(initial)
        self.slots = handles(leaves)

    def get(self) -> Any:
        return unflatten(self._structure, wrap(self.slots))

    def set(self, tree: Any, role: str = "the state that the loop's body returns") -> None:
        leaves = leaves_like(self._structure, tree, role)
        self.slots = handles(_widened(new, old) for new, old in zip(leaves, wrap(self.slots), strict=True))


def _widened(new: Any, old: Traced) -> Any:
    """`new` in the type of `old`, if that loses nothing. Otherwise the builder reports the difference."""
    new = traced(new)
    fits = np.can_cast(new.dtype, old.dtype, "same_kind" if is_weak(new) else "safe")
    return traced(new, old.dtype) if fits else new


@staged
def while_loop(cond_fun: Callable[[Any], Any], body_fun: Callable[[Any], Any], init_val: Any) -> Any:
    """Applies `body_fun` to the state for as long as `cond_fun` holds. Reverse mode needs no bound on that."""
    carry = _Carry(init_val)
    build(c.whorl_loop_begin, None, carry.slots, len(carry.slots))
    build(c.whorl_loop_while, handle_of(cond_fun(carry.get())))
    carry.set(body_fun(carry.get()))
    build(c.whorl_loop_end, carry.slots, len(carry.slots))
    return carry.get()


@staged
def fori_loop(lower: Any, upper: Any, body_fun: Callable[[Any, Any], Any], init_val: Any) -> Any:
    """`for i in range(lower, upper): state = body_fun(i, state)`"""
    carry = _Carry(init_val)
    first, last = promote(lower, upper)
    starts_at_zero = isinstance(lower, int) and lower == 0
    counter = build(
        c.whorl_for_begin, None, handle_of(last if starts_at_zero else last - first), carry.slots, len(carry.slots)
    )
    index = wrap([counter], is_weak=True)[0]
    carry.set(body_fun(index if starts_at_zero else index + first, carry.get()))
    build(c.whorl_loop_end, carry.slots, len(carry.slots))
    return carry.get()


def _reversed(tree: Any) -> Any:
    return tree_map(lambda x: op("ReverseV2", x, [0]), tree)


@staged
def scan(
    f: Callable[[Any, Any], tuple[Any, Any]], init: Any, xs: Any = None, length: Any = None, reverse: bool = False
) -> tuple[Any, Any]:
    """`carry, y = f(carry, x)` for each `x` along the first axis of `xs`. Gives the last carry and all `y`."""
    carry = _Carry(init)
    leaves, structure = flatten(_reversed(xs) if reverse else xs)
    if length is not None:
        leaves.append(op("Range", np.int32(0), traced(length, np.int32), np.int32(1)))
    elif not leaves:
        raise ValueError("scan needs `xs` or `length`")
    sequences = handles(leaves)
    build(c.whorl_scan_begin, None, carry.slots, len(carry.slots), sequences, len(sequences))
    state, y = f(carry.get(), unflatten(structure, wrap(sequences)))
    carry.set(state)
    leaves, structure = flatten(y)
    results = handles(leaves)
    build(c.whorl_scan_end, carry.slots, len(carry.slots), results, len(results))
    ys = unflatten(structure, wrap(results))
    return carry.get(), _reversed(ys) if reverse else ys


def map(f: Callable[[Any], Any], xs: Any) -> Any:
    """`f` of each element along the first axis, stacked. Independent iterations run in parallel."""
    return scan(lambda _, x: (None, f(x)), None, xs)[1]


def _solution(begin: Any, end: Any, f: Callable[[Any], Any], start: Any, tol: float | None, maxiter: int) -> Any:
    carry = _Carry(start)
    build(begin, None, carry.slots, len(carry.slots))
    if tol is None:
        tol = max(float(np.finfo(x.dtype).eps) for x in wrap(carry.slots)) ** 0.75
    carry.set(f(carry.get()), "the function's result")
    build(end, carry.slots, len(carry.slots), tol, maxiter)
    return carry.get()


@staged
def fixed_point(f: Callable[[Any], Any], initial_guess: Any, *, tol: float | None = None, maxiter: int = 1000) -> Any:
    """Repeats `x = f(x)` until it converges. Derivatives, by what `f` closes over, are those of the solution."""
    return _solution(c.whorl_fixed_point_begin, c.whorl_fixed_point_end, f, initial_guess, tol, maxiter)


@staged
def custom_root(
    f: Callable[[Any], Any],
    initial_guess: Any,
    solve: Callable[[Any, Any], Any],
    tangent_solve: None = None,
    has_aux: bool = False,
    *,
    tol: float | None = None,
    maxiter: int = 1000,
) -> Any:
    """The root of `f` that `solve(f, initial_guess)` finds. Derivatives come from `f` alone, and not from `solve`."""
    if tangent_solve is not None:
        raise TypeError("Whorl solves for the derivative itself, so leave out `tangent_solve`")
    found = stop_gradient(solve(f, tree_map(traced, initial_guess)))
    root = _solution(c.whorl_root_begin, c.whorl_root_end, f, found[0] if has_aux else found, tol, maxiter)
    return (root, found[1]) if has_aux else root


def _build_arms(arms: Sequence[Callable[..., Any]], operands: Any, between: Any, end: Any) -> Any:
    structure: Structure = None
    dtypes: list[Any] = []
    for position, arm in enumerate(arms):
        result = arm(*operands)
        if position == 0:
            leaves, structure = flatten(tree_map(traced, result))
            dtypes = [leaf.dtype for leaf in leaves]
        leaves = leaves_like(structure, result, "the result of each branch")
        pairs = zip(leaves, dtypes, strict=True)
        results = handles(
            traced(x, dtype) if is_weak(x) and promote(x, np.zeros((), dtype))[0].dtype == dtype else x
            for x, dtype in pairs
        )
        build(between if position + 1 < len(arms) else end, results, len(results))
    return unflatten(structure, wrap(results))


@staged
def cond(pred: Any, true_fun: Callable[..., Any], false_fun: Callable[..., Any], *operands: Any) -> Any:
    """Calls one of the functions on the operands. The other does not run."""
    operands = tree_map(traced, operands)
    build(c.whorl_if_begin, None, handle_of(traced(pred, bool)))
    return _build_arms([true_fun, false_fun], operands, c.whorl_else, c.whorl_if_end)


@staged
def switch(index: Any, branches: Sequence[Callable[..., Any]], *operands: Any) -> Any:
    """Calls `branches[index]` on the operands. An index out of range picks the nearest branch."""
    if not branches:
        raise ValueError("switch needs a branch")
    operands = tree_map(traced, operands)
    clamped = op("ClipByValue", *promote(index, 0, len(branches) - 1))
    build(c.whorl_case_begin, None, handle_of(traced(clamped, np.int32)))
    return _build_arms(branches, operands, c.whorl_case_next, c.whorl_case_end)


@staged
def debug_print(format: str, *values: Any) -> None:
    """Writes a line to sys.stderr each time that the program gets here, with a value in place of each `{}`."""
    build(c.whorl_print, format.encode(), handles(values), len(values))


@staged
def stop_gradient(x: Any) -> Any:
    return tree_map(lambda leaf: op("StopGradient", leaf), x)
