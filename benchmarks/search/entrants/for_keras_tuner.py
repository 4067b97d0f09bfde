import keras_tuner

from ..run import Run
from ..spaces import EPOCHS
from .keras_style import declare


class Oracle(keras_tuner.oracles.HyperbandOracle):
    """The real oracle, less its writing of files, which takes most of its time."""

    def save(self) -> None:
        pass

    def _save_trial(self, trial: object) -> None:
        pass


def version() -> str:
    return str(keras_tuner.__version__)


def search(run: Run, method: str) -> None:
    hp = keras_tuner.HyperParameters()
    for param in run.task.space:
        declare(hp, param)
    seed = 1 + run.seed * 1_000_000  # it counts up from its seed, so neighbours would draw the same numbers
    objective = keras_tuner.Objective("loss", "min")
    oracle = Oracle(objective, max_epochs=EPOCHS, hyperband_iterations=1000, seed=seed, hyperparameters=hp)
    oracle.verbose = 0
    while (trial := oracle.create_trial("tuner")).status == "RUNNING":
        values = trial.hyperparameters.values
        losses = run.train(values, values["tuner/initial_epoch"], values["tuner/epochs"])
        # Its tuner scores a trial by the best epoch. A NaN would keep its bracket from reaching the last rung.
        oracle.update_trial(trial.trial_id, {"loss": min(map(run.tamed, losses))})
        trial.status = "COMPLETED"
        oracle.end_trial(trial)
