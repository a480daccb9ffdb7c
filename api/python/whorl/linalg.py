"""The functions of numpy.linalg, on matrices or on batches of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import numpy as wnp
from ._function import staged
from ._tracing import op, promote


def _apply(name: str, *operands: Any, **attributes: object) -> Any:
    return op(name, *promote(*operands, at_least="f"), **attributes)


inv = staged(lambda a: _apply("MatrixInverse", a))
det = staged(lambda a: _apply("MatrixDeterminant", a))
cholesky = staged(lambda a: _apply("Cholesky", a))
qr = staged(lambda a: _apply("Qr", a))
eigvalsh = staged(lambda a: wnp.real(_apply("SelfAdjointEigV2", a, compute_v=False)[0]))


@staged
def slogdet(a: Any) -> tuple[Any, Any]:
    sign, logarithm = _apply("LogMatrixDeterminant", a)
    return sign, wnp.real(logarithm)


@staged
def solve(a: Any, b: Any) -> Any:
    a, b = promote(a, b, at_least="f")
    return op("MatrixSolve", a, b[:, None])[..., 0] if b.ndim == 1 else op("MatrixSolve", a, b)


@staged
def eigh(a: Any) -> tuple[Any, Any]:
    values, vectors = _apply("SelfAdjointEigV2", a)
    return wnp.real(values), vectors


@staged
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    s, u, v = _apply("Svd", a, full_matrices=full_matrices, compute_uv=compute_uv)
    return (u, wnp.real(s), wnp.conjugate(wnp.swapaxes(v, -1, -2))) if compute_uv else wnp.real(s)


@staged
def norm(x: Any, *, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Any:
    """The Euclidean norm, which for a matrix is Frobenius's."""
    return wnp.sqrt(wnp.sum(wnp.real(wnp.multiply(x, wnp.conjugate(x))), axis, keepdims=keepdims))
