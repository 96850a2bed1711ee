"""Print the tables of docs/benchmarks.md."""

import argparse

from benchmarks import (
    classroom,
    cliffs,
    commands,
    data,
    estimators,
    explorer,
    formulas,
    kernels,
    linear,
    machines,
    peers,
    sizes,
    teaching,
)

PARTS = {
    "kernels": kernels,
    "cliffs": cliffs,
    "peers": peers,
    "estimators": estimators,
    "linear": linear,
    "teaching": teaching,
    "commands": commands,
    "classroom": classroom,
    "machines": machines,
    "formulas": formulas,
    "explorer": explorer,
    "sizes": sizes,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("folder", nargs="?", help="CSV files with the label last; else generated")
    parser.add_argument("--only", choices=PARTS, action="append")
    options = parser.parse_args()
    tasks = data.tasks(options.folder)
    for name in options.only or PARTS:
        PARTS[name].report(tasks)
