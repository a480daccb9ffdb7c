"""The time and the memory of a whole process that loads a model and runs it once.

TensorFlow's side is run_once.c on libtensorflow, so that starting Python does not count against it.
"""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
from steps import Row, Step

HERE = Path(__file__).resolve().parent
ATTEMPTS = 5


class StartUp:
    def __init__(self, whorl: str, scratch: Path) -> None:
        self.whorl = whorl
        self.stopwatch = str(scratch / "stopwatch")
        self.client = str(scratch / "run_once")
        libraries = Path(tf.sysconfig.get_lib(), "libtensorflow_cc.so.2").resolve().parent
        linking = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-Wl,--allow-shlib-undefined"]
        linking += ["-l:libtensorflow_cc.so.2", "-l:libtensorflow_framework.so.2"]
        headers = f"-I{tf.sysconfig.get_include()}"
        subprocess.run(["cc", "-O2", HERE / "stopwatch.c", "-o", self.stopwatch], check=True)
        subprocess.run(["cc", "-O2", headers, HERE / "run_once.c", "-o", self.client, *linking], check=True)

    def time_process(self, who: str, command: list[str], folder: Path) -> Row:
        """The best of a few attempts, or nothing if the command fails."""
        attempts = []
        for _ in range(ATTEMPTS):
            done = subprocess.run([self.stopwatch, *command], cwd=folder, capture_output=True, text=True, check=False)
            if done.returncode:
                print(f"no start-up time for {who} in {folder.name}: {done.stderr[-200:].strip()}", file=sys.stderr)
                return {}
            attempts.append([float(word) for word in done.stdout.split()])
        milliseconds, megabytes = min(attempts)
        return {f"{who}_ms": milliseconds, f"{who}_mb": megabytes}

    def client_command(self, step: Step) -> list[str]:
        command = [self.client, step.model]
        for name, file in step.feeds.items():
            array = np.load(step.folder / file)
            dtype = str(tf.as_dtype(array.dtype).as_datatype_enum)
            command += ["--feed", name, file, dtype, ",".join(map(str, array.shape))]
        return command + [word for name in step.fetches for word in ("--fetch", name)]

    def measure(self, step: Step) -> Row:
        """TensorFlow's figures are there only for a binary GraphDef that is fed numbers."""
        row = self.time_process("whorl", [self.whorl, "run", *step.words()], step.folder)
        row |= self.time_process("tf", self.client_command(step), step.folder) if not step.options else {}
        if "tf_ms" in row and "whorl_ms" in row:
            row["x_tf"] = row["tf_ms"] / row["whorl_ms"]
        return row
