"""Times fits beside other libraries' at equal accuracy. Prints a table, and progress on standard error."""

import argparse
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from accuracy import optimum_of
from entrants import BUILD, ENTRANTS, Entrant
from problems import PROBLEMS
from race import Race
from table import cell, describe, markdown


def race_on(name: str, entrants: list[Entrant]) -> Race:
    started = time.perf_counter()
    problem = PROBLEMS[name][1]()
    BUILD.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=BUILD) as directory:
        folder = Path(directory)
        problem.save(folder)
        race = Race(folder, partial(optimum_of(name, problem, folder).is_reached, problem), entrants, problem.folds)
        race.run()
    print(f"{name}, after {time.perf_counter() - started:.0f} s:", file=sys.stderr)
    for attempt in race.attempts:
        print(f"  {cell(attempt):>10}  {describe(attempt)}", file=sys.stderr)
    return race


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", help=f"any of {', '.join(PROBLEMS)}; the default is all")
    parser.add_argument("--solvers", nargs="+", choices=ENTRANTS, default=list(ENTRANTS))
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.problems if name not in PROBLEMS]:
        parser.error(f"no problem named {unknown[0]}; choose from {', '.join(PROBLEMS)}")

    entrants = []
    for entrant in (entrant for solver in dict.fromkeys(arguments.solvers) for entrant in ENTRANTS[solver]):
        if entrant.is_installed:
            entrants.append(entrant)
        else:
            print(f"{entrant.name} is left out: `make bench` installs it", file=sys.stderr)

    try:
        with threadpool_limits(1):  # the judge's BLAS must not spin while a solver runs
            races = {name: race_on(name, entrants) for name in arguments.problems or PROBLEMS}
    finally:
        for group in ENTRANTS.values():
            for entrant in group:
                entrant.stop()
    print(markdown(races, entrants))


if __name__ == "__main__":
    main()
