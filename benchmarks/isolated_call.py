"""Times a warm, empty isolated call beside a fresh interpreter, both with TensorFlow imported."""

import argparse
import importlib
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import ebbtide


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def compare(module: str, rounds: int, calls: int) -> None:
    importlib.import_module(module)
    empty = ebbtide.isolated(lambda: None)
    assert ebbtide.isolated(lambda: module in sys.modules)()
    fresh = [sys.executable, "-c", f"import os, {module}; os._exit(0)"]  # spared its slow teardown, as a call is
    ours, theirs = [], []
    for _ in range(rounds):
        theirs.append(seconds(lambda: subprocess.run(fresh, check=True, capture_output=True)))
        ours += [seconds(empty) for _ in range(calls)]  # back to back, so no fork hides in a pause
    call, interpreter = statistics.fmean(ours), min(theirs)
    print("| Imported | A fresh interpreter | A warm empty call | Ratio |\n|---|---|---|---|")
    print(f"| {module} | {interpreter:.2f} s | {1000 * call:.1f} ms | 1/{interpreter / call:.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--module", default="tensorflow")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--calls", type=int, default=50, help="in each round")
    options = parser.parse_args()
    compare(options.module, options.rounds, options.calls)
