"""The searchers. A module has `version()`, and `search(run, method)`, which goes on until the run stops it."""

import sys
from dataclasses import dataclass

from ..processes import PEERS_PYTHON


@dataclass(frozen=True)
class Entrant:
    label: str
    module: str
    method: str = ""
    python: str = sys.executable


def _syne_tune(label: str, method: str) -> Entrant:
    return Entrant(f"Syne Tune {label}", "for_syne_tune", method, PEERS_PYTHON)


ENTRANTS = {
    "asha": Entrant("ebbtide, ASHA", "for_ebbtide", "asha auto"),
    "hyperband": Entrant("ebbtide, Hyperband", "for_ebbtide", "hyperband auto"),
    "random": Entrant("random Hyperband", "for_ebbtide", "hyperband random"),
    "keras-tuner": Entrant("KerasTuner Hyperband", "for_keras_tuner"),
    "optuna": Entrant("Optuna TPE + Hyperband", "for_optuna", python=PEERS_PYTHON),
    "syne-asha": _syne_tune("ASHA", "ASHA"),
    "syne-bohb": _syne_tune("BOHB", "BOHB"),
    "syne-dehb": _syne_tune("DEHB", "DEHB"),
    "syne-cqr": _syne_tune("ASHA-CQR", "ASHACQR"),
    "syne-mobster": _syne_tune("MOBSTER", "MOBSTER"),
    "syne-hypertune": _syne_tune("Hyper-Tune", "HyperTune"),
}
