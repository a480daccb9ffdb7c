#!/usr/bin/env python3
"""Measures how the cost of Whorl's stages grows when a graph is ten times larger.

    tests/bench/scaling.py build/whorl [--scale 0.5] [WORD]...

Each graph is written here as text in the v1 form, and Whorl converts it to a binary file of each
form. Time is the CPU time of the whole command, the least of a few runs, and memory its peak
resident size, for which it needs GNU time. The exit status is 1 if either grows more than
LIMIT times.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

LIMIT = 15
FLOAT = 'attr { key: "T" value { type: DT_FLOAT } }'


def node(name: str, op: str, *inputs: str, attrs: str = FLOAT) -> str:
    wires = " ".join(f'input: "{source}"' for source in inputs)
    return f'node {{ name: "{name}" op: "{op}" {wires} {attrs} }}\n'


def constant(name: str, value: float, *controls: str) -> str:
    attrs = (
        'attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "value" value '
        f"{{ tensor {{ dtype: DT_FLOAT tensor_shape {{ }} float_val: {value} }} }} }}"
    )
    return node(name, "Const", *controls, attrs=attrs)


def placeholder() -> str:
    attrs = 'attr { key: "dtype" value { type: DT_FLOAT } } '
    attrs += 'attr { key: "shape" value { shape { } } }'
    return node("x", "Placeholder", attrs=attrs) + "versions { producer: 1882 }\n"


def more_nodes(count: int) -> Iterator[str]:
    """One chain of arithmetic."""
    last = "x"
    for index in range(count // 2):
        yield node(f"sin{index}", "Sin", last)
        last = f"sum{index}"
        yield node(last, "AddV2", f"sin{index}", "x")
    yield node("y", "Identity", last)


def more_branches(count: int) -> Iterator[str]:
    """Branches in a row, each of which tests the value of the one before."""
    yield constant("half", 0.5)
    last = "x"
    for index in range(count):
        scope = f"cond{index}"
        yield node(f"{scope}/test", "Less", last, "half")
        yield node(f"{scope}/switch", "Switch", last, f"{scope}/test")
        yield node(f"{scope}/false", "Sin", f"{scope}/switch")
        yield node(f"{scope}/true", "Cos", f"{scope}/switch:1")
        last = f"{scope}/merge"
        yield node(last, "Merge", f"{scope}/false", f"{scope}/true")
    yield node("y", "Identity", last)


def loop_variable(name: str, initial: str, following: str) -> Iterator[str]:
    frame = FLOAT + ' attr { key: "frame_name" value { s: "loop" } }'
    yield node(f"{name}/enter", "Enter", initial, attrs=frame)
    yield node(f"{name}/merge", "Merge", f"{name}/enter", f"{name}/next")
    yield node(f"{name}/switch", "Switch", f"{name}/merge", "go_on")
    yield node(name, "Identity", f"{name}/switch:1")
    yield node(f"{name}/next", "NextIteration", following)
    yield node(f"{name}/exit", "Exit", f"{name}/switch")


def more_variables(count: int) -> Iterator[str]:
    """One loop, each of whose variables takes in its neighbour."""
    yield constant("zero", 0)
    yield constant("trips", 3, "^counter/merge")
    yield constant("one", 1, "^counter")
    yield node("less", "Less", "counter/merge", "trips")
    yield node("go_on", "LoopCond", "less", attrs="")
    yield node("counted", "AddV2", "counter", "one")
    yield from loop_variable("counter", "zero", "counted")
    for index in range(count):
        yield constant(f"offset{index}", index / count)
        yield node(f"start{index}", "AddV2", "x", f"offset{index}")
        yield node(f"step{index}", "Mul", f"v{index}", f"v{(index + 1) % count}")
        yield from loop_variable(f"v{index}", f"start{index}", f"step{index}")
    yield node("y", "AddN", *(f"v{index}/exit" for index in range(count)))


Maker = Callable[[int], Iterator[str]]

GRAPHS: dict[str, tuple[Maker, int]] = {
    "nodes": (more_nodes, 5000),
    "branches": (more_branches, 500),
    "variables": (more_variables, 500),
}

# Checking imports and types a graph, so for the v1 form it is the cost of raising.
STAGES = {
    "load": "run {model} --feed x=0.3 --fetch x",
    "check": "check {model} --fetch y",
    "run": "run {model} --feed x=0.3 --fetch y",
    "grad": "grad {model} --of y --wrt x -o {out}",
    "to-v1": "convert {model} --to v1 -o {out}",
    "to-v2": "convert {model} --to v2 -o {out}",
}


@dataclass
class Cost:
    seconds: float
    megabytes: float


def measure_once(command: list[str], folder: Path) -> Cost:
    # A child of this process would count Python's memory as its own, so GNU time starts it.
    report = folder / "memory"
    timed = ["/usr/bin/time", "-f", "%M", "-o", str(report), *command]
    process = subprocess.Popen(timed, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"this failed: {' '.join(command)}")
    return Cost(usage.ru_utime + usage.ru_stime, int(report.read_text()) / 1024)


def measure(whorl: str, stage: str, model: Path, repeats: int) -> Cost:
    out = model.with_name("out.pb")
    command = [whorl, *(word.format(model=model, out=out) for word in STAGES[stage].split())]
    costs = [measure_once(command, model.parent) for _ in range(repeats)]
    return min(costs, key=lambda cost: cost.seconds)


def write_model(whorl: str, folder: Path, graph: str, count: int, form: str) -> Path:
    text = folder / "source.pbtxt"
    with text.open("w") as file:
        file.write(placeholder())
        file.writelines(GRAPHS[graph][0](count))
    model = folder / f"{graph}{count}.{form}.pb"
    subprocess.run([whorl, "convert", text, "--to", form, "--keep", "y", "-o", model], check=True)
    return model


def compare(options: argparse.Namespace, folder: Path, graph: str, form: str) -> bool:
    """Prints a row for each stage that is wanted, and returns whether all are within the limit."""
    stages = [s for s in STAGES if all(word in (graph, form, s) for word in options.words)]
    count = round(GRAPHS[graph][1] * options.scale)
    sizes = (count, 10 * count) if stages else ()
    models = [write_model(options.whorl, folder, graph, size, form) for size in sizes]
    is_within = True
    for stage in stages:
        small, large = (measure(options.whorl, stage, model, options.repeats) for model in models)
        time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
        is_within &= max(time, memory) <= LIMIT
        print(
            f"| {count} {graph} | {form} | {stage} "
            f"| {small.seconds * 1e3:.0f} | {large.seconds * 1e3:.0f} | {time:.1f} "
            f"| {small.megabytes:.0f} | {large.megabytes:.0f} | {memory:.1f} |",
            flush=True,
        )
    return is_within


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("whorl", help="the command to measure")
    parser.add_argument("words", nargs="*", help="only this graph, form or stage")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the graphs' sizes")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each command")
    options = parser.parse_intermixed_args()
    print("| Graph | Form | Stage | ms | ms at 10x | Growth | MB | MB at 10x | Growth |")
    print("|---|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        verdicts = [compare(options, Path(folder), graph, form) for graph in GRAPHS for form in ("v1", "v2")]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
