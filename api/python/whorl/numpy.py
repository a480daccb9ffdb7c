"""NumPy's names for common ops. Each takes traced values, arrays and numbers. `whorl` offers them too."""

from __future__ import annotations

import builtins
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ._function import staged
from ._tracing import Traced, elementwise, op, promote, traced

_Axes = int | Sequence[int] | None
pi, inf, nan, newaxis = math.pi, math.inf, math.nan, None


def _unary(name: str, at_least: str = "f") -> Callable[[Any], Any]:
    return staged(lambda x: elementwise(name, x, at_least=at_least))


def _binary(name: str, at_least: str = "b") -> Callable[[Any, Any], Any]:
    return staged(lambda x, y: elementwise(name, x, y, at_least=at_least))


def _logical(name: str) -> Callable[..., Any]:
    return staged(lambda *operands: op(name, *(traced(x, bool) for x in operands)))


def _unless_bools(name: str, on_bools: str) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        values = promote(*operands)
        return elementwise(on_bools if values[0].dtype == bool else name, *values)

    return staged(apply)


def _projection(name: str, on_reals: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def project(x: Any) -> Any:
        x = traced(x)
        return op(name, x, Tout=np.zeros((), x.dtype).real.dtype) if x.dtype.kind == "c" else on_reals(x)

    return staged(project)


def _rounding(name: str) -> Callable[[Any], Any]:
    return staged(lambda x: traced(x) if traced(x).dtype.kind in "biu" else elementwise(name, x))


exp, expm1, log, log1p, sqrt = map(_unary, ["Exp", "Expm1", "Log", "Log1p", "Sqrt"])
sin, cos, tan, sinh, cosh, tanh = map(_unary, ["Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh"])
arcsin, arccos, arctan, arcsinh, arccosh, arctanh = map(_unary, ["Asin", "Acos", "Atan", "Asinh", "Acosh", "Atanh"])
isnan, isinf, isfinite, reciprocal = map(_unary, ["IsNan", "IsInf", "IsFinite", "Reciprocal"])
sigmoid, softplus, relu, erf, erfc, lgamma = map(_unary, ["Sigmoid", "Softplus", "Relu", "Erf", "Erfc", "Lgamma"])
negative, sign, square = (_unary(name, "i") for name in ["Neg", "Sign", "Square"])
floor, ceil, rint = map(_rounding, ["Floor", "Ceil", "Round"])
add, multiply = _unless_bools("AddV2", "LogicalOr"), _unless_bools("Mul", "LogicalAnd")
subtract, power = _binary("Sub", "i"), _binary("Pow", "i")
floor_divide, remainder, maximum, minimum = map(_binary, ["FloorDiv", "FloorMod", "Maximum", "Minimum"])
divide, arctan2 = _binary("RealDiv", "f"), _binary("Atan2", "f")
equal, not_equal, left_shift, right_shift = map(_binary, ["Equal", "NotEqual", "LeftShift", "RightShift"])
less, less_equal, greater, greater_equal = map(_binary, ["Less", "LessEqual", "Greater", "GreaterEqual"])
logical_and, logical_or, logical_not, logical_xor = map(_logical, ["LogicalAnd", "LogicalOr", "LogicalNot", "NotEqual"])
bitwise_and, bitwise_or = _unless_bools("BitwiseAnd", "LogicalAnd"), _unless_bools("BitwiseOr", "LogicalOr")
bitwise_xor, invert = _unless_bools("BitwiseXor", "NotEqual"), _unless_bools("Invert", "LogicalNot")
absolute = _projection("ComplexAbs", lambda x: elementwise("Abs", x))
real, imag = _projection("Real", lambda x: x), _projection("Imag", lambda x: op("ZerosLike", x))
conjugate = staged(lambda x: op("Conj", x) if traced(x).dtype.kind == "c" else traced(x))
abs, conj, mod, round, true_divide = absolute, conjugate, remainder, rint, divide


@staged
def where(condition: Any, x: Any, y: Any) -> Any:
    return op("SelectV2", traced(condition, bool), *promote(x, y))


@staged
def clip(x: Any, min: Any = None, max: Any = None) -> Any:
    x = x if min is None else maximum(x, min)
    return x if max is None else minimum(x, max)


@staged
def logaddexp(x: Any, y: Any) -> Any:
    return logsumexp(stack(broadcast_arrays(*promote(x, y))), 0)


# Making arrays, and their shapes


def _sizes(sizes: Any) -> Any:
    return traced(list(sizes) if isinstance(sizes, tuple | list | range) else [sizes], np.int32)


@staged
def asarray(x: Any, dtype: Any = None) -> Any:
    value = traced(x, dtype)
    return Traced.kind(value.handle)


array = asarray


def shape(x: Any) -> tuple[Any, ...]:
    """The sizes. One that is known only while running is a traced value."""
    if not isinstance(x, Traced):
        return tuple(np.shape(x))
    return tuple(op("Shape", x, out_type=np.int64)[axis] if size is None else size for axis, size in enumerate(x.shape))


def size(x: Any) -> Any:
    return math.prod(shape(x))


@staged
def full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return broadcast_to(traced(fill_value, dtype), shape)


def zeros(shape: Any, dtype: Any = float) -> Any:
    return full(shape, 0, dtype)


def ones(shape: Any, dtype: Any = float) -> Any:
    return full(shape, 1, dtype)


@staged
def full_like(x: Any, fill_value: Any, dtype: Any = None) -> Any:
    return op("Fill", op("Shape", x), traced(fill_value, traced(x).dtype if dtype is None else dtype))


def zeros_like(x: Any, dtype: Any = None) -> Any:
    return full_like(x, 0, dtype)


def ones_like(x: Any, dtype: Any = None) -> Any:
    return full_like(x, 1, dtype)


@staged
def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    return traced(op("Range", *(promote(0, start, step) if stop is None else promote(start, stop, step))), dtype)


@staged
def linspace(start: Any, stop: Any, num: Any = 50) -> Any:
    return op("LinSpace", *promote(start, stop, at_least="f"), num)


@staged
def eye(n: Any, dtype: Any = float) -> Any:
    return op("MatrixDiag", ones(n, dtype))


@staged
def reshape(x: Any, shape: Any) -> Any:
    return op("Reshape", x, _sizes(shape))


def ravel(x: Any) -> Any:
    return reshape(x, -1)


@staged
def broadcast_to(x: Any, shape: Any) -> Any:
    return op("BroadcastTo", x, _sizes(shape))


@staged
def broadcast_arrays(*arrays: Any) -> list[Any]:
    common = functools.reduce(lambda a, b: op("BroadcastArgs", a, b), (op("Shape", x) for x in arrays))
    return [op("BroadcastTo", x, common) if len(arrays) > 1 else x for x in arrays]


@staged
def expand_dims(x: Any, axis: int) -> Any:
    return op("ExpandDims", x, axis)


@staged
def squeeze(x: Any, axis: _Axes = None) -> Any:
    if axis is None:
        return op("Squeeze", x)
    axes = np.atleast_1d(axis)
    return op("Squeeze", x, squeeze_dims=axes) if axes.size else traced(x)  # The op takes no axes to mean all.


@staged
def transpose(x: Any, axes: Iterable[int] | None = None) -> Any:
    x = traced(x)
    every = range(x.ndim)
    order = [*reversed(every)] if axes is None else [every[axis] for axis in axes]
    return x if order == [*every] else op("Transpose", x, _sizes(order))


@staged
def moveaxis(x: Any, source: int | Sequence[int], destination: int | Sequence[int]) -> Any:
    x = traced(x)
    # An array of no elements, whose sizes tell where each axis went.
    return transpose(x, np.moveaxis(np.empty(range(x.ndim)), source, destination).shape)


@staged
def swapaxes(x: Any, axis1: int, axis2: int) -> Any:
    return transpose(x, np.empty(range(traced(x).ndim)).swapaxes(axis1, axis2).shape)


@staged
def concatenate(arrays: Sequence[Any], axis: int = 0) -> Any:
    return op("ConcatV2", *promote(*arrays), np.int32(axis)) if len(arrays) > 1 else traced(arrays[0])


@staged
def stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    return op("Pack", *promote(*arrays), axis=axis)


@staged
def split(x: Any, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Any]:
    x = traced(x)
    if isinstance(indices_or_sections, int):
        parts = op("Split", np.int32(axis), x, num_split=indices_or_sections)
        return [*parts] if isinstance(parts, tuple) else [parts]
    before = (slice(None),) * range(x.ndim)[axis]
    bounds = zip([None, *indices_or_sections], [*indices_or_sections, None], strict=True)
    return [x[(*before, slice(*pair))] for pair in bounds]


@staged
def tile(x: Any, reps: int | Sequence[int]) -> Any:
    x, counts = traced(x), [reps] if isinstance(reps, int) else [*reps]
    x = reshape(x, (1,) * (len(counts) - x.ndim) + shape(x))
    return op("Tile", x, _sizes([1] * (x.ndim - len(counts)) + counts))


@staged
def roll(x: Any, shift: Any, axis: _Axes = None) -> Any:
    return reshape(roll(ravel(x), shift, 0), shape(x)) if axis is None else op("Roll", x, shift, axis)


@staged
def flip(x: Any, axis: _Axes = None) -> Any:
    return op("ReverseV2", x, _axes(x, axis))


@staged
def pad(x: Any, pad_width: Any, constant_values: Any = 0) -> Any:
    x = traced(x)
    return op("PadV2", x, np.broadcast_to(pad_width, (x.ndim, 2)), traced(constant_values, x.dtype))


@staged
def take(x: Any, indices: Any, axis: int | None = None) -> Any:
    x = ravel(x) if axis is None else traced(x)
    return x[(slice(None),) * range(x.ndim)[axis or 0] + (indices,)]


@staged
def nonzero(x: Any) -> tuple[Any, ...]:
    cells = op("Where", traced(x, bool))
    return tuple(cells[:, axis] for axis in range(traced(x).ndim))


@staged
def diag(x: Any) -> Any:
    return op("MatrixDiag" if traced(x).ndim == 1 else "MatrixDiagPart", x)


# Reductions, scans and sorting


def _axes(x: Any, axis: _Axes) -> Any:
    return _sizes(range(traced(x).ndim) if axis is None else axis)


def _countable(x: Any) -> Any:
    """As in NumPy, bools and narrow integers are summed in 64 bits."""
    x = traced(x)
    return traced(x, {"b": np.int64, "i": np.int64, "u": np.uint64}.get(x.dtype.kind))


def _inexact(x: Any) -> Any:
    return promote(x, at_least="f")[0]


def _reduction(name: str, prepare: Callable[[Any], Any]) -> Callable[..., Any]:
    def reduce(x: Any, axis: _Axes = None, *, keepdims: bool = False) -> Any:
        return op(name, prepare(x), _axes(x, axis), keep_dims=keepdims)

    return staged(reduce)


def _along(name: str, prepare: Callable[[Any], Any]) -> Callable[..., Any]:
    def apply(x: Any, axis: int | None = None) -> Any:
        return op(name, prepare(ravel(x) if axis is None else x), np.int32(axis or 0))

    return staged(apply)


sum, prod, mean = _reduction("Sum", _countable), _reduction("Prod", _countable), _reduction("Mean", _inexact)
max, min = amax, amin = _reduction("Max", traced), _reduction("Min", traced)
all, any = (_reduction(name, lambda x: traced(x, bool)) for name in ["All", "Any"])
cumsum, cumprod = _along("Cumsum", _countable), _along("Cumprod", _countable)
argmax, argmin = _along("ArgMax", traced), _along("ArgMin", traced)


@staged
def var(x: Any, axis: _Axes = None, *, keepdims: bool = False) -> Any:
    return mean(square(absolute(subtract(x, mean(x, axis, keepdims=True)))), axis, keepdims=keepdims)


@staged
def std(x: Any, axis: _Axes = None, *, keepdims: bool = False) -> Any:
    return sqrt(var(x, axis, keepdims=keepdims))


@staged
def logsumexp(x: Any, axis: _Axes = None, *, keepdims: bool = False) -> Any:
    peak = op("StopGradient", max(_inexact(x), axis, keepdims=True))
    peak = where(isfinite(peak), peak, 0)
    result = log(sum(exp(subtract(x, peak)), axis, keepdims=True)) + peak
    return result if keepdims else squeeze(result, axis)


@staged
def softmax(x: Any, axis: int = -1) -> Any:
    return swapaxes(op("Softmax", swapaxes(_inexact(x), axis, -1)), axis, -1)


@staged
def log_softmax(x: Any, axis: int = -1) -> Any:
    return swapaxes(op("LogSoftmax", swapaxes(_inexact(x), axis, -1)), axis, -1)


def _sorted(x: Any, axis: int, output: int) -> Any:
    """TopKV2 descends and keeps ties in order, so reversing before and after it gives a stable ascent."""
    rows = flip(swapaxes(x, axis, -1), -1)
    length = shape(rows)[-1]
    result = flip(op("TopKV2", rows, traced(length, np.int32))[output], -1)
    return swapaxes(length - 1 - traced(result, np.int64) if output else result, axis, -1)


@staged
def sort(x: Any, axis: int = -1) -> Any:
    return _sorted(x, axis, 0)


@staged
def argsort(x: Any, axis: int = -1) -> Any:
    return _sorted(x, axis, 1)


# Linear algebra


@staged
def matmul(x: Any, y: Any) -> Any:
    x, y = promote(x, y)
    left, right = expand_dims(x, 0) if x.ndim == 1 else x, expand_dims(y, 1) if y.ndim == 1 else y
    product = op("MatMul" if left.ndim == right.ndim == 2 else "BatchMatMulV2", left, right)
    added = [-2] * (x.ndim == 1) + [-1] * (y.ndim == 1)
    return squeeze(product, added) if added else product


@staged
def dot(x: Any, y: Any) -> Any:
    x, y = promote(x, y)
    if builtins.min(x.ndim, y.ndim) == 0:
        return multiply(x, y)
    if y.ndim <= 2:
        return matmul(x, y)
    columns = moveaxis(y, -2, 0)
    return reshape(matmul(x, reshape(columns, (shape(columns)[0], -1))), shape(x)[:-1] + shape(columns)[1:])


@staged
def outer(x: Any, y: Any) -> Any:
    return multiply(expand_dims(ravel(x), 1), ravel(y))


@staged
def trace(x: Any) -> Any:
    return sum(op("MatrixDiagPart", moveaxis(x, (0, 1), (-2, -1))), -1)


@staged
def einsum(subscripts: str, *operands: Any) -> Any:
    """For one or two operands."""
    subscripts = subscripts.replace(" ", "")
    if "->" not in subscripts:
        once = sorted(letter for letter in subscripts if letter.isalpha() and subscripts.count(letter) == 1)
        subscripts += "->" + "..." * ("..." in subscripts) + "".join(once)
    return op("Einsum", *promote(*operands), equation=subscripts)
