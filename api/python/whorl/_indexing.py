"""NumPy's indexing on traced values, and JAX's `x.at[index]` for changing a copy."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import numpy as wnp
from ._tracing import Traced, op, traced


def _is_basic(entry: Any) -> bool:
    return entry is None or entry is ... or isinstance(entry, slice) or type(entry) is int or entry.ndim == 0


def _is_mask(entry: Any) -> bool:
    return isinstance(entry, Traced) and entry.dtype == bool


def _axis_count(entries: list[Any]) -> int:
    return sum(entry.ndim if _is_mask(entry) else entry is not None and entry is not ... for entry in entries)


def _unmasked(x: Any, entries: list[Any], position: int) -> Any:
    """The indices that a mask picks. It must have the shape of the axes that it stands for."""
    mask, before = entries[position], entries[:position]
    if mask.ndim == 0:
        raise IndexError("a mask must have at least one axis")
    first = x.ndim - _axis_count(entries[position:]) if any(entry is ... for entry in before) else _axis_count(before)
    return wnp.nonzero(op("EnsureShape", mask, shape=x.shape[first : first + mask.ndim]))


def _entries(x: Any, index: Any) -> list[Any]:
    """The index as a list of slices, None, Python's integers and traced integers."""
    given: list[Any] = []
    for entry in index if isinstance(index, tuple) else (index,):
        if entry is None or entry is ... or isinstance(entry, slice) or type(entry) is int:
            given.append(entry)
        elif (value := traced(entry)).dtype.kind in "biu":
            given.append(value)
        else:
            raise IndexError(f"an index must be an integer or a bool, not {value.dtype}")
    entries: list[Any] = []
    for position, entry in enumerate(given):
        entries += _unmasked(x, given, position) if _is_mask(entry) else [entry]
    if all(map(_is_basic, entries)) or not any(entry is ... for entry in entries):
        return entries
    at = next(i for i, entry in enumerate(entries) if entry is ...)
    rest = x.ndim - sum(entry is not None for entry in entries) + 1
    return entries[:at] + [slice(None)] * rest + entries[at + 1 :]


def _slicing(entries: list[Any]) -> tuple[list[Any], dict[str, int]]:
    """The operands and the attributes of a StridedSlice."""
    masks = dict.fromkeys(["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"], 0)
    rows: list[tuple[Any, Any, Any]] = []
    for position, entry in enumerate(entries or [...]):
        if isinstance(entry, slice):
            masks["begin_mask"] |= (entry.start is None) << position
            masks["end_mask"] |= (entry.stop is None) << position
            bounds = [0 if bound is None else bound for bound in (entry.start, entry.stop)]
            rows.append((bounds[0], bounds[1], 1 if entry.step is None else entry.step))
        elif entry is None or entry is ...:
            masks["new_axis_mask" if entry is None else "ellipsis_mask"] |= 1 << position
            rows.append((0, 0, 1))
        else:
            masks["shrink_axis_mask"] |= 1 << position
            rows.append((entry, entry + 1, 1))
    return [traced(list(column), np.int64) for column in zip(*rows, strict=True)], masks


def _cells(x: Any, first: int, arrays: list[Any]) -> Any:
    """Broadcasts the indices of the axes from `first` on, counts negative ones from the end, and stacks them."""
    arrays = [traced(array, np.int64) for array in arrays]
    wrapped = [wnp.where(array < 0, array + wnp.shape(x)[first + i], array) for i, array in enumerate(arrays)]
    return wnp.stack(wnp.broadcast_arrays(*wrapped), -1)


def read(x: Any, index: Any) -> Any:
    entries = _entries(x, index)
    if all(map(_is_basic, entries)):
        operands, masks = _slicing(entries)
        return op("StridedSlice", x, *operands, **masks)
    places = [i for i, entry in enumerate(entries) if entry is not None and not isinstance(entry, slice)]
    x = read(x, tuple(slice(None) if i in places else entry for i, entry in enumerate(entries)))
    front = wnp.moveaxis(x, places, range(len(places)))
    cells = _cells(front, 0, [entries[i] for i in places])
    if len(places) == 1:
        return op("GatherV2", x, cells[..., 0], places[0])
    picked = op("GatherNd", front, cells)
    # As in NumPy, the new axes go where the indexed ones were if those are neighbours, and else come first.
    start = places[0] if places[-1] - places[0] == len(places) - 1 else 0
    return wnp.moveaxis(picked, range(cells.ndim - 1), range(start, start + cells.ndim - 1))


class Updater:
    """`x.at`, and then `x.at[index]`. Each method gives a changed copy, which is made in place if it can be."""

    def __init__(self, x: Any, index: Any = ...) -> None:
        self._x, self._index = x, index

    def __getitem__(self, index: Any) -> Updater:
        return Updater(self._x, index)

    def _update(self, value: Any, combine: Any, scatter: str) -> Any:
        x, entries = self._x, _entries(self._x, self._index)
        old = read(x, self._index)
        value = wnp.broadcast_to(traced(value, x.dtype), wnp.shape(old))
        if all(map(_is_basic, entries)):
            operands, masks = _slicing(entries)
            return op("TensorStridedSliceUpdate", x, *operands, combine(old, value), **masks)
        if not any(entry is None or isinstance(entry, slice) for entry in entries):
            return op(scatter, x, _cells(x, 0, entries), value)
        numbers = read(wnp.reshape(wnp.arange(wnp.size(x)), wnp.shape(x)), self._index)
        return wnp.reshape(op(scatter, wnp.ravel(x), numbers[..., None], value), wnp.shape(x))

    def set(self, value: Any) -> Any:
        return self._update(value, lambda old, new: new, "TensorScatterUpdate")

    def add(self, value: Any) -> Any:
        return self._update(value, wnp.add, "TensorScatterAdd")

    def min(self, value: Any) -> Any:
        return self._update(value, wnp.minimum, "TensorScatterMin")

    def max(self, value: Any) -> Any:
        return self._update(value, wnp.maximum, "TensorScatterMax")
