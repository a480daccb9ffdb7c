"""Nested tuples, lists and dicts of values, which JAX calls pytrees. None is an empty tree."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

# None for a leaf; else the container's class, a dict's sorted keys, and the children.
Structure = tuple[type, tuple[Any, ...], tuple[Any, ...]] | None


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    leaves: list[Any] = []

    def walk(node: Any) -> Structure:
        if isinstance(node, dict):
            keys = tuple(sorted(node))
            return dict, keys, tuple(walk(node[key]) for key in keys)
        if isinstance(node, tuple | list) or node is None:
            return type(node), (), tuple(walk(child) for child in node or ())
        leaves.append(node)
        return None

    return leaves, walk(tree)


def _build(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, children = structure
    items = [_build(child, leaves) for child in children]
    if kind is dict:
        return dict(zip(keys, items, strict=True))
    return None if kind is type(None) else kind(*items) if hasattr(kind, "_fields") else kind(items)


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    return _build(structure, iter(leaves))


def leaves_like(structure: Structure, tree: Any, role: str) -> list[Any]:
    """The leaves of a tree that must have this structure."""
    leaves, found = flatten(tree)
    if found != structure:
        sketches = [unflatten(each, iter(lambda: "*", None)) for each in (structure, found)]
        raise TypeError(f"{role} must have the structure {sketches[0]!r}, but has {sketches[1]!r}")
    return leaves


def spread_prefix(prefix: Any, tree: Any) -> list[Any]:
    """For each leaf of `tree`, the leaf of `prefix` that stands above it. Here None is a leaf."""
    if not isinstance(prefix, tuple | list | dict):
        return [prefix] * len(flatten(tree)[0])
    if not isinstance(tree, tuple | list | dict) or len(prefix) != len(tree):
        raise ValueError(f"the axes {prefix!r} do not match the structure of the values")
    keys = sorted(prefix) if isinstance(prefix, dict) else range(len(prefix))
    return [leaf for key in keys for leaf in spread_prefix(prefix[key], tree[key])]


def tree_map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Applies a function to each leaf, and to the leaves at the same place in the other trees."""
    leaves, structure = flatten(tree)
    return unflatten(structure, map(function, leaves, *(leaves_like(structure, each, "each tree") for each in others)))
