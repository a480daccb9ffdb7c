"""Tracing: the graph that a thread is building, and the calls that add to it."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterable
from types import FrameType
from typing import Any

import numpy as np

from ._library import DTYPES, UNKNOWN, Error, Shape, as_array, c, check, integers, to_tensor, type_number

_PACKAGE = os.path.dirname(__file__) + os.sep
_KINDS = "bifc"  # Each can hold the ones before it.
_DEFAULTS = {"b": np.bool_, "i": np.int64, "f": np.float64, "c": np.complex128}


class _State(threading.local):
    graph: int | None = None


state = _State()


class Traced:
    """A tensor of the graph that is being built. `Value` gives it operators."""

    kind: type[Traced]  # The class of new values.

    def __init__(self, handle: int, is_weak: bool = False) -> None:
        self.handle, self.graph = handle, state.graph
        self.is_weak = is_weak  # It comes from Python's numbers alone, and so adapts to the types that it meets.

    def _ask(self, function: Any, *arguments: int) -> int:
        return int(function(self.graph, handle_of(self), *arguments))

    @property
    def dtype(self) -> np.dtype[Any]:
        number = self._ask(c.whorl_value_type)
        if number not in DTYPES:
            raise TypeError(f"NumPy has no type {c.whorl_type_name(number).decode()}; use whorl.ops on this value")
        return DTYPES[number]

    @property
    def ndim(self) -> int:
        rank = self._ask(c.whorl_value_rank)
        if rank == UNKNOWN:
            raise TypeError("the rank of this value is known only while running; reshape it first")
        return rank

    @property
    def shape(self) -> Shape:
        """A size that is known only while running is None."""
        sizes = (self._ask(c.whorl_value_size, axis) for axis in range(self.ndim))
        return tuple(None if size == UNKNOWN else size for size in sizes)


def build(function: Any, *arguments: object) -> Any:
    """Calls a building function, in the name of the nearest line of the user's own code."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    if frame:
        c.whorl_at(state.graph, os.fsencode(frame.f_code.co_filename), frame.f_lineno)
    result = function(state.graph, *arguments)
    if result == 0:
        check(c.whorl_graph_status(state.graph))
    return result


def wrap(handles: Iterable[int], is_weak: bool = False) -> list[Any]:
    values = [Traced.kind(handle, is_weak) for handle in handles]
    if not all(value.handle for value in values):
        check(c.whorl_graph_status(state.graph))
    return values


def is_weak(x: object) -> bool:
    return x.is_weak if isinstance(x, Traced) else type(x) in (int, float, complex)


def handle_of(x: object) -> int:
    if not isinstance(x, Traced):
        return int(traced(x).handle)
    if x.graph != state.graph:
        raise Error("a traced value is used outside the function that was being traced; return it instead")
    return x.handle


def handles(values: Iterable[object]) -> Any:
    return integers(map(handle_of, values))


def _holds_traced(x: object) -> bool:
    return any(map(_holds_traced, x)) if isinstance(x, list | tuple) else isinstance(x, Traced)


def traced(x: Any, dtype: Any = None) -> Any:
    """`x` as a value of the graph, in `dtype` if that is given."""
    if isinstance(x, list | tuple) and _holds_traced(x):
        x = op("Pack", *promote(*x))
    if isinstance(x, Traced):
        is_done = dtype is None or type_number(dtype) == x._ask(c.whorl_value_type)
        return x if is_done else op("Cast", x, DstT=dtype)
    if type(x) is int and dtype is not None and np.dtype(dtype).kind in "iu":
        limits = np.iinfo(dtype)
        if not limits.min <= x <= limits.max:
            raise OverflowError(f"{x} does not fit the type {np.dtype(dtype)}")
    tensor = to_tensor(x if dtype is None else np.asarray(x, dtype))
    return wrap([build(c.whorl_constant, int(tensor))], dtype is None and is_weak(x))[0]


def _kind(dtype: np.dtype[Any]) -> int:
    return _KINDS.find("i" if dtype.kind == "u" else dtype.kind)


def promote(*operands: Any, at_least: str = "b") -> list[Any]:
    """Gives the operands one type, by NumPy 2's rules, whose kind is not below `at_least`."""
    values = [traced(x) if _holds_traced(x) else x for x in operands]
    dtypes = [x.dtype if isinstance(x, Traced) else as_array(x).dtype for x in values]
    strong = [dtype for x, dtype in zip(values, dtypes, strict=True) if not is_weak(x)]
    dtype = np.result_type(*strong or dtypes)
    kind = _KINDS[max(_KINDS.index(at_least), *map(_kind, dtypes))]
    if dtype.kind != "O" and _KINDS.index(kind) > _kind(dtype):
        dtype = np.result_type(dtype, np.complex64) if dtype.kind == "f" else np.dtype(_DEFAULTS[kind])
    return wrap([traced(x, dtype).handle for x in values], not strong)


def _set_attribute(kind: str, name: bytes, value: Any) -> None:
    if kind.startswith("list of "):
        for item in value:
            _set_attribute(kind.removeprefix("list of ").removesuffix("s"), name, item)
        c.whorl_attr_list(state.graph, name)
    elif kind == "shape":
        c.whorl_attr_shape(state.graph, name, UNKNOWN if value is None else len(value), integers(value or ()))
    elif kind == "tensor":
        tensor = to_tensor(value)
        c.whorl_attr_tensor(state.graph, name, int(tensor))
    else:
        convert: Any = {"int": int, "float": float, "bool": bool, "type": type_number, "string": os.fsencode}[kind]
        getattr(c, f"whorl_attr_{kind}")(state.graph, name, convert(value))


def op(name: str, /, *inputs: object, **attributes: object) -> Any:
    """Adds one of TensorFlow's ops. Gives its one output, or else a tuple of them."""
    operands = handles(inputs)
    for key, value in attributes.items():
        kind = c.whorl_op_attr_kind(name.encode(), key.encode()).decode()
        if not kind or "function" in kind:
            raise TypeError(f"{name} has no attribute '{key}' that can be given from Python")
        _set_attribute(kind, key.encode(), value)
    first = build(c.whorl_op, name.encode(), None, operands, len(operands))
    count = c.whorl_output_count(state.graph, first)
    outputs = wrap(c.whorl_output(state.graph, first, i) for i in range(count))
    return outputs[0] if count == 1 else tuple(outputs)


def elementwise(name: str, *operands: object, at_least: str = "b") -> Any:
    values = promote(*operands, at_least=at_least)
    result = op(name, *values)
    result.is_weak = values[0].is_weak and result.dtype != bool
    return result
