"""Plots the memory after each trial of the Keras search, which runs under the interpreter that is named."""

import argparse
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tuners import Run, growth, run

PLOT = Path(__file__).resolve().parent.parent / "docs" / "keras-memory.png"


def report(theirs: Run, ours: Run) -> None:
    figure = Figure(figsize=(6.4, 3.2), dpi=110, layout="constrained")
    panel = figure.subplots()
    print("| Tuner | Trials | After the first | After the last | Growth a trial |\n" + "|---" * 5 + "|")
    for name, colour, this in ("KerasTuner", "#d55e00", theirs), ("ebbtide", "#0072b2", ours):
        sizes = [size / 1e6 for size in this.anonymous]
        slope = growth(this.anonymous) / 1e6
        print(f"| {name} | {len(sizes)} | {sizes[0]:.0f} MB | {sizes[-1]:.0f} MB | {slope:.2f} MB |")
        panel.plot(range(1, len(sizes) + 1), [size - sizes[0] for size in sizes], color=colour, linewidth=2, label=name)
    panel.set(title=f"A Keras search on {ours.versions}", xlabel="trial", ylabel="MB kept since the first trial")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    panel.spines[["top", "right"]].set_visible(False)
    panel.legend(frameon=False)
    figure.savefig(PLOT)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("--max-epochs", type=int, default=9)
    arguments = parser.parse_args()
    report(*(run(workers, arguments.max_epochs, arguments.python) for workers in (0, 1)))
