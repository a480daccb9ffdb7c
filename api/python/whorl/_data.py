"""The loops over whole data sets, and the cluster that shares them."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ._library import c, check, receive, to_tensor
from ._session import Session

# Gets the epoch, the rows done and in all, the loss and the validation loss.
Progress = Callable[[int, int, int, float, float], object]
_Callback = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, *[ctypes.c_int64] * 3, *[ctypes.c_double] * 2)


@functools.cache
def _cluster() -> int:
    cluster = receive(c.whorl_cluster_join)
    atexit.register(c.whorl_cluster_free, cluster)
    return cluster


def join(session: Session) -> None:
    """Puts the session among the processes that mpirun started, if any."""
    c.whorl_session_set_cluster(session.address, _cluster())


@contextlib.contextmanager
def owned(address: int, free: Any) -> Iterator[int]:
    try:
        yield address
    finally:
        free(address)


def feed_all(add: Any, address: int, values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        tensor = to_tensor(value)
        add(address, name.encode(), int(tensor))


def run_batches(function: Any, progress: Progress | None, *arguments: object) -> None:
    """Ctrl-C, or an exception in `progress`, stops the loop between two batches and is raised afterwards."""
    raised: list[BaseException] = []

    def after_batch(_: object, epoch: int, done: int, rows: int, loss: float, validation_loss: float) -> bool:
        try:
            if progress:
                progress(epoch, done, rows, loss, validation_loss)
        except BaseException as error:
            raised.append(error)
        return bool(raised)

    with contextlib.ExitStack() as stack:
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, lambda *_: raised.append(KeyboardInterrupt()))
            stack.callback(signal.signal, signal.SIGINT, signal.default_int_handler)
        status = function(*arguments, _Callback(after_batch), None)
    try:
        check(status)
    finally:
        if raised:
            raise raised[0]
