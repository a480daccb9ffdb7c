"""One step of a model, and the whorl command that runs or times it."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

Row = dict[str, float]


def repeated(option: str, values: Iterable[str]) -> list[str]:
    return [word for value in values for word in (option, value)]


@dataclass
class Step:
    folder: Path  # Files are named from here.
    model: str
    feeds: dict[str, str]  # From a tensor's name to a .npy file.
    fetches: list[str]
    options: list[str] = field(default_factory=list)  # Such as --signature and its value.

    def words(self) -> list[str]:
        feeds = repeated("--feed", (f"{name}={file}" for name, file in self.feeds.items()))
        return [self.model, *self.options, *feeds, *repeated("--fetch", self.fetches)]


def output_of(command: list[str], folder: Path) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def bench(whorl: str, step: Step, *options: str) -> Row:
    """What `whorl bench` measures, such as `min_s` and `median_s`."""
    times: Row = json.loads(output_of([whorl, "bench", *step.words(), *options, "--json"], step.folder))
    return times
