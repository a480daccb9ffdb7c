#!/usr/bin/env python3
"""Times `whorl train` on an LSTM of the size of lstm_train, in one process and in two, each of one thread.

It needs TensorFlow to write the model, and mpirun. A step's time is the difference between a long run and a
short one, so that starting up does not count.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

STEPS, INPUTS, UNITS, BATCH = 100, 128, 256, 32
SHORT, LONG = 4, 44  # In batches.
MPIRUN = "mpirun --allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo"


def write_model(folder: str) -> None:
    random = np.random.default_rng(0)
    np.save(f"{folder}/x.npy", random.normal(size=(SHORT * BATCH, STEPS, INPUTS)).astype("f"))
    with tf.Graph().as_default() as graph:
        x = tf.placeholder("float32", [None, STEPS, INPUTS], "x")
        w = tf.Variable(random.normal(0, 0.05, (INPUTS + UNITS, 4 * UNITS)).astype("f")).read_value()
        b = tf.Variable(np.zeros(4 * UNITS, "f")).read_value()

        def cell(state: tuple[tf.Tensor, tf.Tensor], row: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            i, f, g, o = tf.split(tf.concat([row, state[0]], 1) @ w + b, 4, axis=1)
            c = tf.sigmoid(f) * state[1] + tf.sigmoid(i) * tf.tanh(g)
            return tf.sigmoid(o) * tf.tanh(c), c

        zero = tf.zeros([tf.shape(x)[0], UNITS])
        tf.reduce_mean(tf.square(tf.scan(cell, tf.transpose(x, [1, 0, 2]), (zero, zero))[0]), name="loss")
    tf.train.write_graph(graph, folder, "lstm.pb", as_text=False)


def seconds(whorl: Path, folder: str, processes: int, batch: int, batches: int) -> float:
    words = f"train lstm.pb --each x=x.npy --loss loss --threads 1 --save net --batch {batch}"
    epochs = batches * batch // (SHORT * BATCH)
    command = [*MPIRUN.split(), "-n", str(processes), str(whorl), *words.split(), "--epochs", str(epochs)]
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--whorl", type=Path, default=Path("build/whorl"), help="the whorl command")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("| Processes | Rows in a batch | Time for a step | Rows a second, against one process |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        write_model(folder)
        rates = []
        for processes, batch in (1, BATCH), (2, BATCH), (2, 2 * BATCH):
            short, long = (
                min(seconds(options.whorl.resolve(), folder, processes, batch, count) for _ in range(options.rounds))
                for count in (SHORT, LONG)
            )
            step = (long - short) / (LONG - SHORT)
            rates.append(batch / step)
            print(f"| {processes} | {batch} | {1e3 * step:.1f} ms | {rates[-1] / rates[0]:.2f} |")


if __name__ == "__main__":
    main()
