"""The races as a Markdown table."""

import statistics

from accuracy import ACCURACY, CV_ACCURACY
from adapters import THREADS
from entrants import Entrant
from problems import PROBLEMS, STANDARD
from race import OUTPACED, Attempt, Race, State

LEGEND = f"""\
Seconds on {THREADS} threads to come within {ACCURACY:.0e} of the optimal objective at every alpha: each solver's
fastest method, at its loosest power-of-ten tolerance, and the best of at least three runs. Cross-validation
must also choose the right alpha, and have every mean error within {CV_ACCURACY:.0e}. A ratio is the fastest
peer's time over ebbtide's. "> x": no accurate fit within x seconds, which is the time cap or at least
{OUTPACED} times the fastest peer. "n/a": the solver lacks the model."""


def cell(attempt: Attempt | None) -> str:
    if attempt is None:
        return "n/a"
    if attempt.state is State.ACCURATE:
        return f"{attempt.seconds:.3g}"
    return f"> {attempt.seconds:.2g}" if attempt.state is State.TOO_SLOW else attempt.state.name.lower()


def describe(attempt: Attempt) -> str:
    return f"{attempt.entrant.name} ({attempt.method}; tol {attempt.tol:.0e})"


def ratio(race: Race, entrant: Entrant) -> float | None:
    ours, theirs = race.best(entrant), race.fastest_peer()
    return theirs.seconds / ours.seconds if ours and theirs and ours.state is State.ACCURATE else None


def markdown(races: dict[str, Race], entrants: list[Entrant]) -> str:
    ours = [entrant for entrant in entrants if not entrant.is_peer]
    rows = [
        ["Problem"]
        + [f"{entrant.name} {entrant.version}" if entrant.is_peer else entrant.name for entrant in entrants]
        + ["Fastest peer"]
        + [f"Ratio, {entrant.name}" for entrant in ours]
    ]
    rows.append(["---"] * len(rows[0]))
    for name, race in races.items():
        fastest, ratios = race.fastest_peer(), [ratio(race, entrant) for entrant in ours]
        rows.append(
            [f"{name}: {PROBLEMS[name][0]}"]
            + [cell(race.best(entrant)) for entrant in entrants]
            + [describe(fastest) if fastest else "-"]
            + [f"{value:.2f}" if value else "-" for value in ratios]
        )
    if ours and races.keys() >= STANDARD.keys():
        means = [geometric_mean([ratio(races[name], entrant) for name in STANDARD]) for entrant in ours]
        rows.append(["Geometric mean, W1 to W7"] + [""] * (len(entrants) + 1) + means)
    return "\n".join(f"| {' | '.join(row)} |" for row in rows) + "\n\n" + LEGEND


def geometric_mean(ratios: list[float | None]) -> str:
    known = [value for value in ratios if value]
    return f"{statistics.geometric_mean(known):.2f}" if len(known) == len(ratios) else "-"
