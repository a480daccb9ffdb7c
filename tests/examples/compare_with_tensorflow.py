#!/usr/bin/env python3
"""Runs each example's graph in TensorFlow, as saved and in both forms, and compares with Whorl.

    PYTHON_WITH_TENSORFLOW tests/examples/compare_with_tensorflow.py BUILD_FOLDER
"""

import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf


@dataclass
class Step:
    feeds: dict[str, Any] = field(default_factory=dict)
    fetches: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)


RANDOM = np.random.default_rng(1)
BATCH = {"images": RANDOM.random((6, 8, 8, 1), np.float32), "labels": np.arange(6, dtype=np.int32) % 2}
INITIALIZE = Step(targets=["init"])
EXAMPLES = {
    "time_stepping": [Step({"k": np.float64(0.5)}, ["x", "slope", "curvature"])],
    "counter": [Step({"limit": np.int32(limit)}, ["count", "sum"]) for limit in (0, 10)],
    "perplexity": [
        Step({"distances": RANDOM.random((7, 9)) * 5, "wanted": np.float64(4)}, ["precisions", "perplexities"])
    ],
    "encoder": [INITIALIZE, *[Step(BATCH, ["loss", "rate"], ["train"])] * 25],
    "empty_variable": [
        INITIALIZE,
        *(Step({"sample": np.int32(sample)}, targets=["record"]) for sample in (4, 7, 5)),
        Step(fetches=["samples"]),
    ],
}


def run_in_whorl(whorl: Path, graph: Path, steps: list[Step]) -> list[Any]:
    words: list[str] = []
    results = []
    for number, step in enumerate(steps):
        for name, value in step.feeds.items():
            np.save(file := graph.with_name(f"{number}_{name}.npy"), value)
            words += ["--feed", f"{name}={file}"]
        for name in step.fetches:
            results.append(graph.with_name(f"{number}_{name}.npy"))
            words += ["--fetch", f"{name}={results[-1]}"]
        words += [f"--target={name}" for name in step.targets] + ["--then"]
    subprocess.run([str(whorl), "run", str(graph), *words[:-1]], check=True)
    return [np.load(file) for file in results]


def run_in_tensorflow(graph: Path, steps: list[Step]) -> list[Any]:
    results = []
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(tf.GraphDef.FromString(graph.read_bytes()), name="")
        for step in steps:
            feeds = {f"{name}:0": value for name, value in step.feeds.items()}
            results += session.run([[f"{name}:0" for name in step.fetches], step.targets], feeds)[0]
    return results


def compare(build: Path, name: str, steps: list[Step], scratch: Path) -> None:
    saved = scratch / "saved.pb"
    subprocess.run([build / "examples" / name, saved], check=True, stdout=subprocess.DEVNULL)
    expected = run_in_whorl(build / "whorl", saved, steps)
    for form in ("saved", "v1", "v2"):
        graph = scratch / f"{form}.pb"
        if graph != saved:
            subprocess.run([build / "whorl", "convert", saved, "--to", form, "-o", graph], check=True)
        for theirs, ours in zip(run_in_tensorflow(graph, steps), expected, strict=True):
            np.testing.assert_allclose(theirs, ours, rtol=1e-3 if ours.dtype == np.float32 else 1e-8)
        print(f"ok: {name}, {form}: {len(expected)} results")


def main() -> None:
    for name, steps in EXAMPLES.items():
        with tempfile.TemporaryDirectory() as scratch:
            compare(Path(sys.argv[1]).resolve(), name, steps, Path(scratch))


if __name__ == "__main__":
    main()
