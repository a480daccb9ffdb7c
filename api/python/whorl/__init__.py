"""Whorl: loads, builds, differentiates and runs tensor programs with loops and branches."""

from . import linalg, numpy, ops, random
from ._control import (
    cond,
    custom_root,
    debug_print,
    fixed_point,
    fori_loop,
    map,
    scan,
    stop_gradient,
    switch,
    while_loop,
)
from ._function import Function, Spec, jit
from ._library import Error
from ._library import c as _c
from ._model import Model, load
from ._transforms import custom_vjp, grad, hessian, jacfwd, jacobian, jacrev, jvp, value_and_grad, vjp, vmap
from ._trees import tree_map
from ._value import Value
from .numpy import *  # noqa: F403

__version__: str = _c.whorl_version().decode()
