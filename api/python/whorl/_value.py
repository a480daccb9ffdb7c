"""The operators and methods of traced values."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from . import _indexing, linalg
from . import numpy as wnp
from ._tracing import Traced


def _method(function: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: function(*args, **kwargs)


def _property(function: Any) -> Any:
    return property(function)


def _pair(function: Callable[[Any, Any], Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _method(function), lambda self, other: function(other, self)


class Value(Traced):
    """What a traced function sees in place of an array. It has a type and a shape, but no elements yet."""

    __add__, __radd__ = _pair(wnp.add)
    __sub__, __rsub__ = _pair(wnp.subtract)
    __mul__, __rmul__ = _pair(wnp.multiply)
    __truediv__, __rtruediv__ = _pair(wnp.divide)
    __floordiv__, __rfloordiv__ = _pair(wnp.floor_divide)
    __mod__, __rmod__ = _pair(wnp.remainder)
    __pow__, __rpow__ = _pair(wnp.power)
    __matmul__, __rmatmul__ = _pair(wnp.matmul)
    __and__, __rand__ = _pair(wnp.bitwise_and)
    __or__, __ror__ = _pair(wnp.bitwise_or)
    __xor__, __rxor__ = _pair(wnp.bitwise_xor)
    __lshift__, __rlshift__ = _pair(wnp.left_shift)
    __rshift__, __rrshift__ = _pair(wnp.right_shift)
    __lt__, __gt__ = _pair(wnp.less)
    __le__, __ge__ = _pair(wnp.less_equal)
    __eq__, __ne__ = map(_method, [wnp.equal, wnp.not_equal])
    __neg__, __abs__, __invert__, __pos__ = map(_method, [wnp.negative, wnp.absolute, wnp.invert, lambda x: x])
    __getitem__ = _method(_indexing.read)
    sum, prod, mean, var, std, max, min = map(
        _method, [wnp.sum, wnp.prod, wnp.mean, wnp.var, wnp.std, wnp.max, wnp.min]
    )
    all, any, argmax, argmin, cumsum = map(_method, [wnp.all, wnp.any, wnp.argmax, wnp.argmin, wnp.cumsum])
    astype, clip, conj, dot = map(_method, [wnp.asarray, wnp.clip, wnp.conjugate, wnp.dot])
    ravel, flatten, squeeze, swapaxes = map(_method, [wnp.ravel, wnp.ravel, wnp.squeeze, wnp.swapaxes])
    T, real, imag, size, at = map(_property, [wnp.transpose, wnp.real, wnp.imag, wnp.size, _indexing.Updater])

    def reshape(self, *shape: Any) -> Any:
        return wnp.reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Any:
        return wnp.transpose(self, axes[0] if len(axes) == 1 and not isinstance(axes[0], int) else axes or None)

    def __len__(self) -> int:
        if not self.shape or self.shape[0] is None:
            raise TypeError(
                "this traced value has no length that is known while tracing; use whorl.scan or whorl.shape"
            )
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        return f"<traced {self.dtype}{list(self.shape)}>"

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a traced value cannot decide a Python `if` or `while`, since it is known only while running; "
            "use whorl.cond, whorl.where or whorl.while_loop"
        )

    def _refuse_concrete(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError(
            "a traced value is known only while running, so Python cannot use it as a number or an array; "
            "use whorl.fori_loop for range(), whorl.asarray(array)[i] to index, or make the argument static"
        )

    __index__ = __float__ = __complex__ = __array__ = _refuse_concrete

    def __setitem__(self, index: object, value: object) -> NoReturn:
        raise TypeError("a traced value cannot be changed; write x = x.at[index].set(value)")

    # NumPy's own functions hand their work to those of the same names here.

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        function = getattr(wnp, ufunc.__name__, None)
        return function(*inputs) if function and method == "__call__" and not kwargs else NotImplemented

    def __array_function__(self, original: Any, types: Any, args: Any, kwargs: Any) -> Any:
        function = getattr(linalg if "linalg" in original.__module__ else wnp, original.__name__, None)
        return function(*args, **kwargs) if function else NotImplemented


Traced.kind = Value
