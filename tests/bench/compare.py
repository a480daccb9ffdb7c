"""Times one workload in Whorl and in its peers, and checks that all give the same answers."""

from __future__ import annotations

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import peers
from steps import Row, Step, bench, output_of, repeated
from workloads import WORKLOADS, Workload

# Either side of each switch wins on some workloads.
SETTINGS = {
    "tf": ["TF_ENABLE_ONEDNN_OPTS=0", "TF_ENABLE_ONEDNN_OPTS=1"],
    "xla": [f"XLA_FLAGS=--xla_cpu_use_thunk_runtime={side}" for side in ("true", "false")],
}


def time_peers(name: str, work: Workload, folder: Path) -> Row:
    """Leaves the inputs, the graphs and the right answers in `folder`."""
    for key, value in work.inputs.items():
        np.save(folder / f"{key}.npy", value)
    times: Row = {}
    for peer in ["tf", "xla"] if work.xla else ["tf"]:
        for setting in SETTINGS[peer]:
            command = ["env", setting, sys.executable, peers.__file__, peer, name, str(folder)]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode:
                sys.exit(f"{peer} failed on {name}: {done.stderr[-400:]}")
            for key, seconds in json.loads(done.stdout).items():
                times[key] = min(seconds, times.get(key, seconds))
    if work.floor:
        times["c"] = peers.time_floor(work, folder)
    return times


def prepare_step(whorl: str, work: Workload, form: str, folder: Path) -> Step:
    """Whorl reads the forward graph and takes the gradient itself."""
    count = len(peers.saved_answers(folder))
    feeds = {name: f"{name}.npy" for name in work.inputs}
    if not work.wrt:
        return Step(folder, f"{form}.pb", feeds, [f"out{k}" for k in range(count)])
    model = f"{form}_gradient.pb"
    request = ["--of", "out0", *repeated("--wrt", work.wrt), "--name", "d"]
    output_of([whorl, "grad", f"{form}.pb", *request, "-o", model], folder)
    return Step(folder, model, feeds, [f"d/{k}" for k in range(count)])


def time_whorl(whorl: str, step: Step, *options: str) -> float:
    files = [step.folder / f"result{k}.npy" for k in range(len(step.fetches))]
    for file in files:
        file.unlink(missing_ok=True)
    saving = replace(step, fetches=[f"{name}={file.name}" for name, file in zip(step.fetches, files, strict=True)])
    output_of([whorl, "run", *saving.words(), *options], step.folder)
    peers.check_answers("Whorl", [np.load(file) for file in files], step.folder)
    return bench(whorl, step, *options)["min_s"]


def measure(whorl: str, name: str, folder: Path) -> tuple[Row, Step]:
    """All the times, in seconds, and the step that Whorl ran in TensorFlow 2's form."""
    work = WORKLOADS[name]()
    times = time_peers(name, work, folder)
    step = prepare_step(whorl, work, "v2", folder)
    times["whorl_v1"] = time_whorl(whorl, prepare_step(whorl, work, "v1", folder))
    times["whorl_v2"] = time_whorl(whorl, step)
    times["whorl_serial"] = time_whorl(whorl, step, "--threads", "1")
    times["whorl_no_native"] = time_whorl(whorl, step, "--no-native")
    return times, step


def ratios(times: Row) -> Row:
    """How many times faster Whorl is. Its slower input form meets TensorFlow's faster one."""
    slower = max(times["whorl_v1"], times["whorl_v2"])
    pairs = {
        "x_tf": (min(times["tf_v1"], times["tf_v2"]), slower),
        "x_xla": (times.get("xla"), slower),
        "x_threads": (times["whorl_serial"], times["whorl_v2"]),
        "no_native_x_xla": (times.get("xla"), times["whorl_no_native"]),
        "x_c": (times.get("c"), slower),
    }
    return {key: theirs / ours for key, (theirs, ours) in pairs.items() if theirs}
