"""Times a loop over a million-element dataset with a map and a filter, in TensorFlow and in Whorl.

Usage: python dataset_loop.py WHORL. Exits with 1 unless Whorl is at least 100 times as fast.
"""

from __future__ import annotations

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tensorflow as tf
from steps import Step, bench, output_of

COUNT = 1_000_000
LEAST_SPEED_UP = 100


def total_of(numbers: tf.Tensor) -> tf.Tensor:
    total = tf.constant(0, tf.int64)
    for number in tf.data.Dataset.from_tensor_slices(numbers).map(lambda n: n * n + 1).filter(lambda n: n % 3 == 1):
        total += number
    return total


def main() -> int:
    whorl = str(Path(sys.argv[1]).resolve())
    numbers = np.arange(COUNT, dtype=np.int64)
    function = tf.function(total_of).get_concrete_function(tf.TensorSpec([None], tf.int64, "numbers"))
    function(numbers[:100])
    start = time.perf_counter()
    expected = int(function(numbers))
    theirs = time.perf_counter() - start
    print(f"TensorFlow: {theirs:.2f} s")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "loop.pb").write_bytes(function.graph.as_graph_def().SerializeToString())
        np.save(folder / "numbers.npy", numbers)
        step = Step(folder, "loop.pb", {"numbers": "numbers.npy"}, ["Identity"])
        if int(output_of([whorl, "run", *step.words()], folder).split()[-1]) != expected:
            sys.exit("Whorl's total differs from TensorFlow's")
        interpreted = bench(whorl, step, "--no-native")["median_s"]
        ours = bench(whorl, step)["median_s"]
    print(f"Whorl: {ours * 1e3:.1f} ms, {theirs / ours:.0f} times as fast")
    print(f"Whorl with --no-native: {interpreted * 1e3:.1f} ms, {theirs / interpreted:.0f} times as fast")
    return int(theirs / ours < LEAST_SPEED_UP)


if __name__ == "__main__":
    sys.exit(main())
