"""Runs the searches that are not yet on record, and prints the mean regret of every entrant on every task."""

import argparse
from pathlib import Path

from . import processes, report
from .entrants import ENTRANTS
from .records import Records
from .regrets import BUDGETS, Regrets
from .spaces import HELD_OUT
from .tasks import TASKS


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m search", description=__doc__)
    tuning = [task for task in TASKS if task != HELD_OUT]
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=tuning, help=f"all but {HELD_OUT}")
    parser.add_argument("--held-out", action="store_true", help=f"add {HELD_OUT}, which is for a final run alone")
    parser.add_argument("--entrants", nargs="+", choices=ENTRANTS, default=list(ENTRANTS))
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--epochs", type=int, default=BUDGETS[-1])
    parser.add_argument(
        "--seconds", type=float, default=600, help="after which an entrant starts no run; 0 only reports"
    )
    parser.add_argument("--records", type=Path, default=processes.BUILD / "search", help="the folder of finished runs")
    parser.add_argument("--plot", type=Path, help="an image file to write")
    return parser.parse_args()


def main() -> None:
    arguments = parse()
    tasks = [task for task in TASKS if task in arguments.tasks or (arguments.held_out and task == HELD_OUT)]
    for entrant in arguments.entrants if arguments.seconds > 0 else []:
        job = {"folder": str(arguments.records.resolve()), "entrant": entrant, "task_names": tasks}
        job |= {name: getattr(arguments, name) for name in ("seeds", "epochs", "seconds")}
        processes.call(ENTRANTS[entrant].python, "worker:fill", **job)

    regrets = Regrets(Records(arguments.records), arguments.entrants, tasks, arguments.seeds)
    budgets = sorted({arguments.epochs, *(epochs for epochs in BUDGETS if epochs < arguments.epochs)})
    print(f"Mean regret ± standard error, in thousandths, over {arguments.seeds} seeds or as many as are in brackets.")
    print(report.table(regrets, budgets), report.verdicts(regrets), sep="\n\n", end="\n\n")
    print("; ".join(f"{name}: {regrets.version(name) or 'not run'}" for name in regrets.entrants))
    if arguments.plot:
        from .plot import plot

        plot(regrets, arguments.epochs, arguments.plot)


if __name__ == "__main__":
    main()
