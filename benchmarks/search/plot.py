"""Mean regret against epochs, a panel for each task."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from .entrants import ENTRANTS
from .regrets import BUDGETS, Regrets
from .spaces import HELD_OUT

STYLES = {
    "asha": ("#0072b2", "-"),
    "hyperband": ("#56b4e9", "-"),
    "random": ("#555555", "--"),
    "keras-tuner": ("#cc79a7", "--"),
    "optuna": ("#d55e00", "--"),
}
SYNE_TUNE = ("#009e73", ":")
FIRST_EPOCH = 100


def best_of_syne_tune(regrets: Regrets, task: str) -> str | None:
    """At the least budget, and among the methods that have a standard error there."""
    found = {name: regrets.at(name, task, BUDGETS[0]) for name in regrets.entrants if name not in STYLES}
    means = {name: regret.mean for name, regret in found.items() if regret and regret.seeds > 1}
    return min(means, key=lambda name: means[name], default=None)


def plot(regrets: Regrets, most_epochs: int, path: Path) -> None:
    columns = min(3, len(regrets.tasks))
    rows = math.ceil(len(regrets.tasks) / columns)
    figure = Figure(figsize=(4 * columns, 3.2 * rows + 0.5), layout="constrained")
    steps = sorted({*np.geomspace(min(FIRST_EPOCH, most_epochs / 2), most_epochs, 80).round().astype(int), *BUDGETS})
    legend = {}
    for number, task in enumerate(regrets.tasks, 1):
        axes = figure.add_subplot(rows, columns, number, xscale="log", yscale="log")
        axes.set_title(task + " (held out)" * (task == HELD_OUT))
        syne_tune = best_of_syne_tune(regrets, task)
        for entrant in (name for name in regrets.entrants if name in STYLES or name == syne_tune):
            found = [(epochs, regret) for epochs in steps if (regret := regrets.at(entrant, task, epochs))]
            if not found:
                continue
            # A line ends where its seeds become fewer, as its mean would jump there.
            found = [(epochs, regret) for epochs, regret in found if regret.seeds == found[0][1].seeds]
            epochs, mean, error = np.array([(epochs, regret.mean, regret.error) for epochs, regret in found]).T
            colour, dashes = STYLES.get(entrant, SYNE_TUNE)
            (line,) = axes.plot(epochs, mean, dashes, color=colour, linewidth=2.2 if entrant == "asha" else 1.5)
            axes.fill_between(epochs, np.maximum(mean - error, mean / 3), mean + error, color=colour, alpha=0.15, lw=0)
            legend[ENTRANTS[entrant].label if entrant in STYLES else "Syne Tune's best"] = line
            if entrant == syne_tune:
                note = f"{ENTRANTS[entrant].label}, {found[0][1].seeds} seeds"
                axes.text(0.02, 0.03, note, color=colour, fontsize=9, transform=axes.transAxes)
        ticks = [epochs for epochs in (FIRST_EPOCH, BUDGETS[0] // 2, *BUDGETS) if epochs <= most_epochs]
        axes.set_xticks(ticks, [f"{epochs:,}" for epochs in ticks])
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.yaxis.set_major_formatter("{x:g}")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.25)
    figure.supxlabel("epochs spent")
    figure.supylabel("mean regret ± standard error")
    figure.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=columns, frameon=False)
    figure.savefig(path, dpi=100)
