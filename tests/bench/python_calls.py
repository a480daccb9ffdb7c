#!/usr/bin/env python3
"""Times the Python package beside TensorFlow and JAX: a cold start, and one call of a tiny function.

Each figure is the best of a few fresh processes. Whorl's package is that of the command's build, and runs in
the Python of its peer.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

EXPORT = """
import numpy as np, whorl
weights = np.sin(np.arange(1024, dtype=np.float32)).reshape(32, 32)
whorl.jit(lambda x: whorl.tanh(whorl.tanh(x @ weights) @ weights)).export("model", whorl.Spec([None, 32]))
"""
STARTS = {
    "whorl": "import numpy, whorl; whorl.load('model')(x=numpy.ones((1, 32), 'f'))",
    "peer": "import tensorflow as tf; tf.saved_model.load('model').signatures['serving_default'](x=tf.ones((1, 32)))",
}
CALLS = """
import timeit, numpy, {module}
f = {module}.jit(lambda x: 2 * x + 1)
x = {place}(numpy.ones(4, 'f'))
print(min(timeit.repeat(lambda: f(x){wait}, number=2000, repeat=10)) / 2000)
"""


def run(python: str, code: str, folder: str, package: Path) -> tuple[float, str]:
    """The seconds that a process takes, and what it prints."""
    environment = os.environ | {"PYTHONPATH": str(package)}
    start = time.perf_counter()
    done = subprocess.run([python, "-c", code], cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return time.perf_counter() - start, done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--whorl", type=Path, default=Path("build/whorl"), help="the whorl command")
    parser.add_argument("--tf", metavar="PYTHON", help="a Python that has TensorFlow")
    parser.add_argument("--jax", metavar="PYTHON", help="a Python that has JAX")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    package, rounds = options.whorl.resolve().parent / "python", range(options.rounds)
    print("| From Python | Whorl | Peer | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        if options.tf:
            python = os.path.abspath(options.tf)
            run(python, EXPORT, folder, package)
            own, peer = (min(run(python, code, folder, package)[0] for _ in rounds) for code in STARTS.values())
            print(f"| Import, load and call a model | {own:.3f} s | TensorFlow {peer:.2f} s | {own / peer:.3f} |")
        if options.jax:
            python = os.path.abspath(options.jax)
            codes = (
                CALLS.format(module="whorl", place="", wait=""),
                CALLS.format(module="jax", place="jax.device_put", wait=".block_until_ready()"),
            )
            own, peer = (1e6 * min(float(run(python, code, folder, package)[1]) for _ in rounds) for code in codes)
            print(f"| Call a tiny function again | {own:.2f} µs | JAX {peer:.2f} µs | {own / peer:.2f} |")


if __name__ == "__main__":
    main()
