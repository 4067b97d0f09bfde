"""Times fits beside scikit-learn's at equal accuracy. Arguments name the problems; the default is all."""

import statistics
import sys
import time
import warnings
from typing import Any

import sklearn
import sklearn.linear_model
from sklearn.exceptions import ConvergenceWarning

import ebbtide
from problems import PROBLEMS, Problem

ACCURACY = 1e-6  # of the objective, relative to the optimum
ROUNDS, FITS_A_ROUND = 5, 3
SETTLE_SECONDS = 0.3  # BLAS threads spin after their work, and would slow whoever ran next


def fitted(library: Any, problem: Problem, **options: Any) -> Any:
    return getattr(library, problem.estimator)(problem.alpha, max_iter=100_000, **options).fit(problem.X, problem.y)


def loosest(library: Any, problem: Problem, optimum: float, **options: Any) -> dict[str, Any] | None:
    """The options with the loosest power-of-ten tolerance that reaches the accuracy."""
    for exponent in range(1, 13):
        options["tol"] = 10.0**-exponent
        if problem.objective(fitted(library, problem, **options)) <= optimum * (1 + ACCURACY):
            return options
    return None


def compare(name: str, problem: Problem) -> str:
    peer = sklearn.linear_model
    optimum = min(problem.objective(fitted(library, problem, tol=1e-10)) for library in (peer, ebbtide))
    entrants = [(ebbtide, loosest(ebbtide, problem, optimum)), (peer, loosest(peer, problem, optimum))]
    if problem.estimator == "Lasso" and problem.X.shape[0] > problem.X.shape[1]:
        entrants.append((peer, loosest(peer, problem, optimum, precompute=True)))
    if entrants[0][1] is None or entrants[1][1] is None:
        return f"| {name} | a solver did not reach the accuracy |"

    timings = []
    for library, options in entrants:
        if options is not None:
            timings.append((library, options, list[float]()))
    for _ in range(ROUNDS):  # taking turns spreads the machine's noise over all
        for library, options, seconds in timings:
            time.sleep(SETTLE_SECONDS)
            for _ in range(FITS_A_ROUND):
                started = time.perf_counter()
                fitted(library, problem, **options)
                seconds.append(time.perf_counter() - started)

    (_, our_options, ours), *peers = timings
    _, their_options, theirs = min(peers, key=lambda timing: min(timing[2]))
    return (
        f"| {name} | {cell(ours, our_options)} | {cell(theirs, their_options)} "
        f"| {min(theirs) / min(ours):.1f} | {statistics.median(theirs) / statistics.median(ours):.1f} |"
    )


def cell(seconds: list[float], options: dict[str, Any]) -> str:
    return f"{1e3 * min(seconds):.1f} ms (tol {options['tol']:.0e}{', Gram' if options.get('precompute') else ''})"


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)  # accuracy is judged by the objective
    print(f"| Problem | ebbtide | scikit-learn {sklearn.__version__} | Ratio of bests | Ratio of medians |")
    print("|---|---|---|---|---|")
    for name in sys.argv[1:] or PROBLEMS:
        print(compare(name, PROBLEMS[name]()), flush=True)


if __name__ == "__main__":
    main()
