"""Times a workload in TensorFlow, in XLA or as hand-written C.

As a program, `peers.py tf|xla WORKLOAD FOLDER` prints the times as JSON. Each of those peers has a
switch that is read once per process, so each side of it needs a process of its own.
"""

from __future__ import annotations

import ctypes
import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from steps import Row
from tensorflow.core.protobuf.config_pb2 import CallableOptions
from workloads import WORKLOADS, Array, Workload

tf1 = tf.compat.v1
SECONDS = 1.0
RELATIVE_ERRORS = {"float32": 1e-3, "float64": 1e-8}


def best_time(job: Callable[[], Any]) -> float:
    """The fastest of at least three runs: on a shared machine, noise only adds."""
    times: list[float] = []
    spent = 0.0
    while len(times) < 3 or spent < SECONDS:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
        spent += times[-1]
    return min(times)


def direct_call(session: Any, feeds: dict[str, Array], fetches: list[str]) -> Callable[[], Any]:
    """A run that goes straight to TensorFlow's C++, without the time that Session.run spends in Python."""
    call = session._make_callable_from_options(CallableOptions(feed=list(feeds), fetch=fetches))
    values = [np.asarray(value, object if value.dtype.kind == "S" else None) for value in feeds.values()]
    return lambda: call(*values)


def saved_answers(folder: Path) -> list[Array]:
    return list(np.load(folder / "answers.npz").values())


def check_answers(who: str, results: list[Any], folder: Path) -> None:
    for result, answer in zip(map(np.asarray, results), saved_answers(folder), strict=True):
        allowed = RELATIVE_ERRORS.get(answer.dtype.name, 0) * np.abs(answer).max()
        is_alike = (result.dtype, result.shape) == (answer.dtype, answer.shape)
        if not (is_alike and np.abs(result - answer).max() <= allowed):
            sys.exit(f"{who} gives a different answer from TensorFlow's")


def time_tensorflow(work: Workload, form: str, folder: Path) -> float:
    """With Grappler on, as it ships. Saves the answers, and the forward graph as FORM.pb."""
    if form == "v2":
        tf1.enable_control_flow_v2()
    else:
        tf1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph, tf1.Session() as session:
        inputs = {name: tf1.placeholder(value.dtype, value.shape, name) for name, value in work.inputs.items()}
        results = [tf.identity(result, f"out{k}") for k, result in enumerate(work.program(**inputs))]
        (folder / f"{form}.pb").write_bytes(graph.as_graph_def().SerializeToString())
        if work.wrt:
            results = tf.gradients(results[0], [inputs[name] for name in work.wrt])
        feeds = {inputs[name].name: value for name, value in work.inputs.items()}
        call = direct_call(session, feeds, [result.name for result in results])
        np.savez(folder / "answers.npz", *call())
        return best_time(call)


def time_xla(work: Workload, folder: Path) -> Row:
    """The time of a compiled run, and of the first, which compiles."""

    def job(inputs: dict[str, Any]) -> Any:
        results = work.program(**inputs)
        return tf.gradients(results[0], [inputs[name] for name in work.wrt]) if work.wrt else results

    inputs = {name: tf.constant(value) for name, value in work.inputs.items()}
    call = tf.function(job, jit_compile=True, autograph=False).get_concrete_function(inputs)
    start = time.perf_counter()
    results = call(inputs)
    first = time.perf_counter() - start
    check_answers("XLA", results, folder)
    return {"xla": best_time(lambda: [result.numpy() for result in call(inputs)]), "xla_first": first}


def time_floor(work: Workload, folder: Path) -> float:
    """Links apart from compiling, or -ffast-math would change this process's floating-point mode."""
    source = Path(__file__).with_name("floor.c")
    code, library = folder / "floor.o", folder / "floor.so"
    tuned = ["-O3", "-march=native", "-ffast-math", "-fopenmp-simd", "-fPIC"]
    subprocess.run(["cc", *tuned, "-c", source, "-o", code], check=True)
    subprocess.run(["cc", "-shared", code, "-o", library, "-lmvec", "-lm"], check=True)
    results = [np.zeros_like(answer) for answer in saved_answers(folder)]
    arrays = [*map(np.asarray, work.inputs.values()), *work.constants, *results]
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in arrays]
    twin = getattr(ctypes.CDLL(str(library)), str(work.floor))
    seconds = best_time(lambda: twin(*pointers))
    check_answers("floor.c", results, folder)
    return seconds


def main() -> None:
    peer, name, folder = sys.argv[1:]
    work = WORKLOADS[name]()
    if peer == "xla":
        times = time_xla(work, Path(folder))
    else:
        times = {f"tf_{form}": time_tensorflow(work, form, Path(folder)) for form in ("v1", "v2")}
    print(json.dumps(times))


if __name__ == "__main__":
    main()
