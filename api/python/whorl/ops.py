"""Every op that Whorl has, under TensorFlow's name: `whorl.ops.TopKV2(x, np.int32(3), sorted=True)`.

Inputs are given by position, and attributes by keyword. A list of inputs is spread out.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ._function import staged
from ._library import c, receive_array
from ._tracing import op


@functools.cache
def __dir__() -> list[str]:
    return [name.decode() for name in receive_array(c.whorl_list_ops)]


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in __dir__():
        raise AttributeError(f"Whorl has no op '{name}'")
    return staged(lambda *inputs, **attributes: op(name, *inputs, **attributes))
