"""Times a Jacobian, per-example gradients and a Hessian-vector product in Whorl and in JAX.

    TF_PYTHON=PYTHON_WITH_TENSORFLOW PYTHON_WITH_JAX calculus.py --whorl PATH [--keep DIR]

TensorFlow only writes each forward graph; Whorl's commands transform it. The answers must be JAX's.
"""

from __future__ import annotations

import argparse
import importlib
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

Arrays = dict[str, Any]


def trajectory(xp: Any, theta: Any) -> Any:
    """Predators and prey at 50 times, by Heun's method with an adaptive step."""

    def slope(y: Any) -> Any:
        return xp.stack([y[0] * (theta[0] - theta[1] * y[1]), y[1] * (theta[2] * y[0] - theta[3])])

    def attempt(left: Any, h: Any, y: Any) -> list[Any]:
        step = xp.minimum(h, left)
        first = slope(y)
        second = slope(y + step * first)
        error = xp.constant(step * xp.sum(xp.abs(second - first))) / 2e-4 + 1e-9
        fits = error <= 1
        new_h = xp.constant(step) * xp.minimum(0.9 / xp.sqrt(error), 4.0)
        return [xp.where(fits, left - step, left), new_h, xp.where(fits, y + step / 2 * (first + second), y)]

    def observe(state: list[Any], span: Any) -> list[Any]:
        return list(xp.loop(lambda left, h, y: left > 0, attempt, [span, *state])[1:])

    return xp.scan(observe, [xp.array(0.01), xp.array([1.0, 0.5])], xp.array([0.2] * 50))[1]


def lstm_loss(xp: Any, w: Any, b: Any, xs: Any) -> Any:
    """The loss of one sequence."""

    def cell(state: list[Any], x: Any) -> list[Any]:
        h, c = state
        i, f, g, o = xp.split(xp.concat([x[None], h], 1) @ w + b, 4, 1)
        c = xp.sigmoid(f) * c + xp.sigmoid(i) * xp.tanh(g)
        return [xp.sigmoid(o) * xp.tanh(c), c]

    start = xp.array(np.zeros((1, 32), np.float32))
    return xp.sum(xp.scan(cell, [start, start], xs)[0] ** 2)


def solver_loss(xp: Any, x: Any, a: Any) -> Any:
    """How far from a target 200 midpoint steps of a nonlinear system end."""

    def slope(y: Any) -> Any:
        return xp.tanh(y @ a) - 0.1 * y

    def step(state: list[Any], h: Any) -> list[Any]:
        return [state[0] + h * slope(state[0] + h / 2 * slope(state[0]))]

    return xp.sum((xp.scan(step, [x], xp.array([0.01] * 200))[0][-1] - 1) ** 2)


@dataclass
class Work:
    program: Callable[..., Any]
    inputs: Arrays  # Of the forward graph.
    commands: list[str]
    feeds: Arrays  # Of the transformed one, in the order in which `in_jax` takes them.
    fetches: list[str]
    in_jax: Callable[..., Any]


def workloads() -> dict[str, Work]:
    draw = np.random.default_rng(1).standard_normal
    theta = {"theta": np.array([1.5, 1.0, 1.0, 3.0])}
    w, b, xs = (0.2 * draw(shape).astype(np.float32) for shape in ((48, 128), (128,), (32, 20, 16)))
    x, a, v = draw((1, 32)), draw((32, 32)) / 6, draw((1, 32))
    return {
        "Jacobian of an adaptive ODE, 100 x 4": Work(
            trajectory,
            theta,
            ["jacobian --of out --wrt theta"],
            theta,
            ["jacobian/0/0"],
            lambda jax, f, theta: [jax.jacfwd(f)(theta)],
        ),
        "Gradients of an LSTM for each of 32 examples": Work(
            lstm_loss,
            {"w": w, "b": b, "xs": xs[0]},
            ["grad --of out --wrt w --wrt b", "vmap --over xs --of grad/0 --of grad/1"],
            {"w": w, "b": b, "vmap/in/0": xs},
            ["vmap/0", "vmap/1"],
            lambda jax, f, *given: jax.vmap(jax.grad(f, (0, 1)), (None, None, 0))(*given),
        ),
        "Hessian-vector product through a solver": Work(
            solver_loss,
            {"x": x, "a": a},
            ["grad --of out --wrt x", "jvp --of grad/0 --wrt x"],
            {"x": x, "a": a, "jvp/in/0": v},
            ["jvp/0"],
            lambda jax, f, x, a, v: [jax.jvp(lambda x: jax.grad(f)(x, a), (x,), (v,))[1]],
        ),
    }


def write_graphs(folder: Path) -> None:
    tf = importlib.import_module("tensorflow")
    names = ("stack", "minimum", "abs", "sqrt", "where", "split", "concat", "sigmoid", "tanh")
    xp = SimpleNamespace(
        **{name: getattr(tf, name) for name in names},
        sum=tf.reduce_sum,
        constant=tf.stop_gradient,
        array=lambda value: tf.constant(np.asarray(value)),
        loop=tf.while_loop,
        scan=lambda f, state, xs: tf.scan(f, xs, state),
    )
    for k, work in enumerate(workloads().values()):
        with tf.Graph().as_default() as graph:
            inputs = [tf.compat.v1.placeholder(value.dtype, value.shape, name) for name, value in work.inputs.items()]
            tf.identity(work.program(xp, *inputs), "out")
        (folder / f"{k}.pb").write_bytes(graph.as_graph_def().SerializeToString())


def time_jax(title: str, seconds: float) -> tuple[float, list[Any]]:
    work = workloads()[title]
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    names = ("stack", "minimum", "abs", "sqrt", "where", "split", "tanh", "sum", "array")
    xp = SimpleNamespace(
        **{name: getattr(jax.numpy, name) for name in names},
        concat=jax.numpy.concatenate,
        sigmoid=jax.nn.sigmoid,
        constant=jax.lax.stop_gradient,
        loop=lambda test, body, state: jax.lax.while_loop(lambda s: test(*s), lambda s: body(*s), state),
        scan=lambda f, state, xs: jax.lax.scan(lambda s, x: (f(s, x),) * 2, state, xs)[1],
    )
    given = [jax.device_put(value) for value in work.feeds.values()]
    function = jax.jit(partial(work.in_jax, jax, partial(work.program, xp))).lower(*given).compile()
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        answers = jax.block_until_ready(function(*given))
        times.append(time.perf_counter() - start)
    return min(times), [np.asarray(answer) for answer in answers]


def time_jax_both_ways(seconds: float) -> list[tuple[float, list[Any]]]:
    """JAX counts at its better setting. The second makes one kernel of each small loop, and needs a new process."""
    ways = []
    for flags in ("", "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000"):
        os.environ["XLA_FLAGS"] = flags
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            ways.append(pool.starmap(time_jax, [(title, seconds) for title in workloads()]))
    return [min(both, key=lambda way: float(way[0])) for both in zip(*ways, strict=True)]


def time_whorl(whorl: str, work: Work, model: Path, seconds: float) -> tuple[float, list[Any]]:
    def call(*words: object) -> str:
        return subprocess.run([whorl, *map(str, words)], check=True, stdout=subprocess.PIPE, text=True).stdout

    for command in work.commands:
        verb, *options = command.split()
        call(verb, model, *options, "-o", model := model.with_suffix(f".{verb}.pb"))
    feeds = []
    for k, (name, value) in enumerate(work.feeds.items()):
        np.save(file := model.with_suffix(f".in{k}.npy"), value)
        feeds.append(f"--feed={name}={file}")
    files = {name: model.with_suffix(f".out{k}.npy") for k, name in enumerate(work.fetches)}
    call("run", model, *feeds, *(f"--fetch={name}={file}" for name, file in files.items()))
    report = call("bench", model, *feeds, *(f"--fetch={name}" for name in files), "--json", "--seconds", seconds)
    return json.loads(report)["min_s"], [np.load(file) for file in files.values()]


def compare(whorl: str, folder: Path, seconds: float) -> None:
    if not (folder / "0.pb").exists():
        subprocess.run([os.environ.get("TF_PYTHON", sys.executable), __file__, "--write", folder], check=True)
    in_jax = time_jax_both_ways(seconds)
    print("| Work | JAX, ms | Whorl, ms | Times faster |\n|---|---|---|---|")
    for k, (title, work) in enumerate(workloads().items()):
        theirs, answers = in_jax[k]
        ours, results = time_whorl(whorl, work, folder / f"{k}.pb", seconds)
        for result, answer in zip(results, answers, strict=True):
            allowed = (1e-4 if result.dtype == np.float32 else 1e-8) * np.abs(answer).max()
            if result.shape != answer.shape or not np.abs(result - answer).max() <= allowed:
                sys.exit(f"{title}: Whorl's answer is not JAX's")
        print(f"| {title} | {1e3 * theirs:.3g} | {1e3 * ours:.3g} | {theirs / ours:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--whorl", default="build/whorl")
    parser.add_argument("--keep", type=Path, help="a folder for the graphs, which are used again")
    parser.add_argument("--seconds", type=float, default=1.0, help="for each measurement")
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.write:
        write_graphs(args.write)
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        compare(args.whorl, folder, args.seconds)


if __name__ == "__main__":
    main()
