"""Random numbers that depend only on a key, as in jax.random. They are those of TensorFlow's stateless ops."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import numpy as wnp
from ._function import staged
from ._tracing import op, traced


@staged
def key(seed: Any) -> Any:
    """A key is two int64."""
    return traced([seed, 0], np.int64)


@staged
def split(key: Any, num: int = 2) -> Any:
    limits = np.iinfo(np.int64)
    return op("StatelessRandomUniformInt", np.array([num, 2], np.int32), key, limits.min, limits.max)


@staged
def fold_in(key: Any, data: Any) -> Any:
    """Another key for each integer, such as a loop's counter."""
    return wnp.stack([split(key, 1)[0, 0], traced(data, np.int64)])


@staged
def uniform(key: Any, shape: Any = (), dtype: Any = float, minval: Any = 0, maxval: Any = 1) -> Any:
    return op("StatelessRandomUniform", wnp._sizes(shape), key, dtype=dtype) * (maxval - minval) + minval


@staged
def normal(key: Any, shape: Any = (), dtype: Any = float) -> Any:
    return op("StatelessRandomNormal", wnp._sizes(shape), key, dtype=dtype)
