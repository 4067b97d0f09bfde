"""Plots the memory after each trial of the Keras search, here and under each interpreter that is named."""

import argparse
import sys
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tuners import Run, run

PLOT = Path(__file__).resolve().parent.parent / "docs" / "keras-memory.png"
TUNERS = [("KerasTuner", "#d55e00"), ("ebbtide", "#0072b2")]  # by the number of workers that `run` takes


def plot(environments: list[list[Run]]) -> Figure:
    figure = Figure(figsize=(4.4 * len(environments), 3.1), dpi=110, layout="constrained")
    panels = figure.subplots(1, len(environments), sharey=True, squeeze=False)[0]
    for panel, runs in zip(panels, environments, strict=True):
        for (name, colour), (sizes, *_) in zip(TUNERS, runs, strict=True):
            grown = [(size - sizes[0]) / 1e6 for size in sizes]
            panel.plot(range(1, len(sizes) + 1), grown, color=colour, linewidth=2, label=name)
        panel.set(title=runs[0].versions, xlabel="trial")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("MB kept since the first trial")
    panels[0].legend(frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="*")
    parser.add_argument("--max-epochs", type=int, default=9)
    arguments = parser.parse_args()
    environments = []
    print("| Versions | Tuner | Trials | After the first | After the last | Growth a trial |\n" + "|---" * 6 + "|")
    for python in [*arguments.pythons, sys.executable]:
        environments.append([run(workers, arguments.max_epochs, python) for workers in range(len(TUNERS))])
        for (name, _), this in zip(TUNERS, environments[-1], strict=True):
            sizes = f"{this.sizes[0] / 1e6:.0f} MB | {this.sizes[-1] / 1e6:.0f} MB | {this.growth() / 1e6:.2f} MB"
            print(f"| {this.versions} | {name} | {len(this.sizes)} | {sizes} |", flush=True)
    plot(environments).savefig(PLOT)


if __name__ == "__main__":
    main()
