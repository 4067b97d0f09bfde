"""The tables, in Markdown."""

import math

from .entrants import ENTRANTS
from .regrets import BUDGETS, Regret, Regrets


def markdown(rows: list[list[str]]) -> str:
    head, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *body])


def cell(regret: Regret | None, seeds: int) -> str:
    """In thousandths, with the number of seeds if some are missing."""
    if regret is None:
        return "-"
    digits = 0 if regret.mean >= 0.1 else 1
    error = "" if math.isnan(regret.error) else f" ± {1000 * regret.error:.{digits}f}"
    return f"{1000 * regret.mean:.{digits}f}{error}" + (f" [{regret.seeds}]" if regret.seeds < seeds else "")


def table(regrets: Regrets, budgets: list[int]) -> str:
    rows = [["Epochs", "Entrant", *regrets.tasks]]
    for epochs in budgets:
        for entrant in regrets.entrants:
            found = [regrets.at(entrant, task, epochs) for task in regrets.tasks]
            if any(found):
                rows.append([f"{epochs:,}", ENTRANTS[entrant].label, *(cell(one, regrets.seeds) for one in found)])
    return markdown(rows)


def verdicts(regrets: Regrets) -> str:
    """Each target of ASHA's, on each task. A verdict needs every seed of both sides."""
    least, double, fourfold = BUDGETS

    def verdict(task: str, epochs: int, peer: str, peer_epochs: int) -> str:
        ours, theirs = regrets.at("asha", task, epochs), regrets.at(peer, task, peer_epochs)
        if not ours or not theirs or min(ours.seeds, theirs.seeds) < regrets.seeds:
            return "not run"
        if ours.mean <= theirs.mean:
            return "yes"
        return "within 1 s.e." if epochs < peer_epochs and ours.reaches(theirs) else "**no**"

    targets = [(least, "optuna", double), (least, "random", fourfold), *((n, "random", n) for n in BUDGETS)]
    rows = [["ASHA at", "is as good as", *regrets.tasks]]
    for epochs, peer, peer_epochs in targets:
        cells = [verdict(task, epochs, peer, peer_epochs) for task in regrets.tasks]
        rows.append([f"{epochs:,}", f"{ENTRANTS[peer].label} at {peer_epochs:,}", *cells])
    return markdown(rows)
