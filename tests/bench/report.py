"""Times Whorl beside TensorFlow, XLA and hand-written C, and prints the tables in Markdown."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

import busy
import compare
import published
from start_up import StartUp
from steps import Row, Step
from workloads import WORKLOADS

Table = dict[str, Row]


def three_digits(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"


def print_table(title: str, rows: Table) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print(f"\n| {title} | {' | '.join(columns)} |")
    print("|---" * (len(columns) + 1) + "|")
    for name, row in rows.items():
        cells = (three_digits(row[column]) if column in row else "-" for column in columns)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def print_hardware() -> None:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    print(f"{len(os.sched_getaffinity(0))} cores of {next(models, 'an unknown processor')}")


def measure_workloads(whorl: str, names: list[str], folder: Path, tables: dict[str, Table]) -> dict[str, Step]:
    steps = {}
    for name in names:
        print(f"timing {name}", file=sys.stderr)
        (folder / name).mkdir(parents=True, exist_ok=True)
        times, steps[name] = compare.measure(whorl, name, folder / name)
        tables.setdefault("ms", {})[name] = {key: 1e3 * seconds for key, seconds in times.items()}
        tables.setdefault("times faster", {})[name] = compare.ratios(times)
        tables.setdefault("on busy cores", {})[name] = busy.measure(whorl, steps[name])
    return steps


def measure_models(whorl: str, models: Path, tables: dict[str, Table]) -> dict[str, Step]:
    steps = published.find_steps(models)
    if not steps:
        sys.exit(f"no folder in {models} has a case.json")
    rows = tables["published models"] = {}
    for name, step in steps.items():
        print(f"timing {name}", file=sys.stderr)
        rows[name] = published.measure(whorl, step)
    ratios = [row["x_tf"] for row in rows.values()]
    rows["geometric mean"] = {"x_tf": statistics.geometric_mean(ratios)}
    rows["least"] = {"x_tf": min(ratios)}
    return steps


def absolute(path: str) -> str:
    return os.path.abspath(path)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=f"default: all of {', '.join(WORKLOADS)}")
    parser.add_argument("--whorl", type=absolute, required=True, help="the whorl command")
    parser.add_argument("--models", type=Path, help="also time the models in this folder; see published.py")
    parser.add_argument("--only-models", action="store_true", help="time no workloads")
    parser.add_argument("--keep", type=Path, help="keep each workload's graphs and inputs here, for profiling")
    parser.add_argument("--json", type=Path, help="also write the tables here")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in WORKLOADS:
            parser.error(f"there is no workload '{name}'")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    names = [] if arguments.only_models else arguments.names or list(WORKLOADS)
    tables: dict[str, Table] = {}
    with tempfile.TemporaryDirectory() as scratch:
        start_up = StartUp(arguments.whorl, Path(scratch))
        steps = measure_workloads(arguments.whorl, names, Path(arguments.keep or scratch).resolve(), tables)
        if arguments.models:
            steps |= measure_models(arguments.whorl, arguments.models.resolve(), tables)
        print("timing whole processes", file=sys.stderr)
        tables["start-up"] = {name: start_up.measure(step) for name, step in steps.items()}
    print_hardware()
    for title, rows in tables.items():
        print_table(title, rows)
    if arguments.json:
        arguments.json.write_text(json.dumps(tables, indent=1) + "\n")


if __name__ == "__main__":
    main()
