"""What Whorl's threads cost when other processes keep every core busy."""

from __future__ import annotations

import os
import subprocess
import sys

from steps import Row, Step, bench


def measure(whorl: str, step: Step) -> Row:
    """Compares medians, since the fastest run is the one that nothing disturbed."""
    spin = [sys.executable, "-c", "import itertools\nfor _ in itertools.count(): pass"]
    rivals = [subprocess.Popen(spin) for _ in os.sched_getaffinity(0)]
    try:
        default = bench(whorl, step)["median_s"]
        serial = bench(whorl, step, "--threads", "1")["median_s"]
    finally:
        for rival in rivals:
            rival.kill()
            rival.wait()
    return {"default_ms": 1e3 * default, "serial_ms": 1e3 * serial, "times_as_long": default / serial}
