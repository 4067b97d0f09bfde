"""ebbtide's time and peak scratch at ten times the rows, and its scratch beside the size of its input."""

import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import ebbtide
from adapters.for_ebbtide import solve
from entrants import environment
from problem import Problem
from problems import STANDARD, poisson_net, tall_path

TOL = 1e-6  # the same at both sizes
RUNS = 5
GROWTH, GROWTH_LIMIT = 10, 12
ALLOWANCE = 64e6  # bytes of scratch beyond the size of the input
BOUNDED = ("W1", "W2", "W3", "W4", "W5", "W6")
SCALED: dict[str, Callable[[int], Problem]] = {"W4": tall_path, "W6": poisson_net}


@dataclass(frozen=True)
class Cost:
    rows: int
    input_bytes: int
    scratch_bytes: int
    seconds: float


def measure(name: str, rows: int | None) -> Cost:
    problem = SCALED[name](rows) if rows else STANDARD[name][1]()
    time.sleep(0.3)  # for the BLAS threads that made the problem to stop spinning
    seconds = []
    for _ in range(RUNS):
        started = time.perf_counter()
        solve(problem, TOL)
        seconds.append(time.perf_counter() - started)
    return Cost(len(problem.y), problem.nbytes, ebbtide.memory().peak_bytes, min(seconds))


def in_fresh_process(name: str, rows: int | None = None) -> Cost:
    """The ledger's peak covers the whole life of a process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, name, rows).result()


def verdict(holds: bool) -> str:
    return "yes" if holds else "**no**"


def main() -> None:
    variables = environment()
    os.environ.clear()
    os.environ.update(variables)

    print(f"| Problem | Input, MB | Peak scratch, MB | Within the input + {ALLOWANCE / 1e6:.0f} MB |")
    print("|---|---|---|---|")
    costs = {}
    for name in BOUNDED:
        cost = costs[name] = in_fresh_process(name)
        within = verdict(cost.scratch_bytes <= cost.input_bytes + ALLOWANCE)
        print(f"| {name} | {cost.input_bytes / 1e6:.1f} | {cost.scratch_bytes / 1e6:.1f} | {within} |", flush=True)

    print(
        f"\n| Problem | Rows | Seconds at tol {TOL:.0e} | Growth | Peak scratch, MB | Growth | Within {GROWTH_LIMIT} |"
    )
    print("|---|---|---|---|---|---|---|")
    for name in SCALED:
        small, large = costs[name], in_fresh_process(name, GROWTH * costs[name].rows)
        slower, bigger = large.seconds / small.seconds, large.scratch_bytes / small.scratch_bytes
        print(
            f"| {name} | {small.rows:,} to {large.rows:,} | {small.seconds:.3g} to {large.seconds:.3g} | {slower:.1f} "
            f"| {small.scratch_bytes / 1e6:.1f} to {large.scratch_bytes / 1e6:.1f} | {bigger:.1f} "
            f"| {verdict(max(slower, bigger) <= GROWTH_LIMIT)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
