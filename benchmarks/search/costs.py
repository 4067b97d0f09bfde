"""What a search itself costs, beside Optuna: a proposal, and an empty trial."""

import argparse
import importlib
import itertools
import statistics
import sys
import tempfile

from . import processes, tasks
from .entrants import ENTRANTS, Entrant
from .report import markdown
from .run import Run

OURS, OPTUNA = ENTRANTS["asha"], ENTRANTS["optuna"]
SPAN = 50  # a figure is the mean over so many trials on either side, so that work done now and then counts too


def around(costs: list[float], trial: int) -> float:
    assert len(costs) >= trial + SPAN, "some trials failed"
    return statistics.fmean(costs[trial - SPAN : trial + SPAN])


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:.2f} ms"


def proposal_costs(module: str, scheduler: str, count: int) -> list[float]:
    adapter = importlib.import_module(f".entrants.{module}", __package__)
    run = Run(tasks.load("hartmann6"), seed=0, budget=sys.maxsize)
    return list(itertools.islice(adapter.proposals(run, scheduler), count))


def proposals(early: int, late: int) -> str:
    def measure(entrant: Entrant, scheduler: str, last: int) -> list[float]:
        arguments = {"module": entrant.module, "scheduler": scheduler, "count": last + SPAN}
        return list(processes.call(entrant.python, "costs:proposal_costs", **arguments))

    rows = [
        ["A proposal, CPU time", f"Optuna, at {early:,}", f"ebbtide, at {early:,}", "Ratio", f"ebbtide, at {late:,}"]
    ]
    for name, scheduler in [("with halving", "asha"), ("every configuration fully trained", "none")]:
        theirs, ours = around(measure(OPTUNA, scheduler, early), early), measure(OURS, scheduler, late)
        first, last = around(ours, early), around(ours, late)
        rows.append([name, milliseconds(theirs), milliseconds(first), f"{first / theirs:.2f}", milliseconds(last)])
    return markdown(rows)


def empty_trials(early: int, late: int) -> str:
    def measure(entrant: Entrant, last: int) -> list[float]:
        processes.BUILD.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=processes.BUILD) as directory:
            function = f"entrants.{entrant.module}:empty_trials"
            clocks = processes.call(entrant.python, function, count=last + SPAN + 1, directory=directory)
        return [after - before for before, after in itertools.pairwise(clocks)]

    before, ours, after = measure(OPTUNA, early), measure(OURS, late), measure(OPTUNA, early)
    theirs, first, last = min(around(before, early), around(after, early)), around(ours, early), around(ours, late)
    head = ["", f"Optuna on SQLite, at {early:,}", f"ebbtide, at {early:,}", "Ratio", f"ebbtide, at {late:,}"]
    row = ["An empty trial", milliseconds(theirs), milliseconds(first), f"{first / theirs:.2f}", milliseconds(last)]
    return markdown([head, row])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m search.costs", description=__doc__)
    parser.add_argument("--only", choices=["proposals", "trials"])
    parser.add_argument("--late", type=int, default=10_000, help="the trial at which ebbtide is measured again")
    options = parser.parse_args()
    if options.only != "trials":
        print(proposals(min(1000, options.late), options.late), end="\n\n", flush=True)
    if options.only != "proposals":
        print(empty_trials(min(100, options.late), options.late))
