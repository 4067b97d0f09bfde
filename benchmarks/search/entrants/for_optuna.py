import functools
import math
import time
from collections.abc import Iterator
from typing import Any

import optuna

from ..run import Run
from ..space import Param, draw
from ..spaces import EPOCHS

optuna.logging.set_verbosity(optuna.logging.ERROR)


def version() -> str:
    return str(optuna.__version__)


def suggest(trial: Any, param: Param) -> Any:
    if param.kind == "choice":
        return trial.suggest_categorical(param.name, param.levels)
    number = trial.suggest_int if param.kind == "int" else trial.suggest_float
    return number(param.name, param.low, param.high, log=param.log)


def proposals(run: Run, scheduler: str) -> Iterator[float]:
    """Searches, and yields the CPU seconds that each configuration took to choose, with the study in memory."""
    hyperband = optuna.pruners.HyperbandPruner(min_resource=1, max_resource=EPOCHS, reduction_factor=3)
    study = optuna.create_study(
        study_name=f"seed {run.seed}",  # the pruner hashes it to choose brackets
        sampler=optuna.samplers.TPESampler(seed=run.seed),
        pruner=optuna.pruners.NopPruner() if scheduler == "none" else hyperband,
    )
    while True:
        started = time.process_time()
        trial = study.ask()
        config = draw(run.task.space, functools.partial(suggest, trial))
        yield time.process_time() - started
        for epoch, loss in enumerate(run.train(config, 0, EPOCHS), 1):
            trial.report(loss, epoch)
            if math.isnan(loss) or (epoch < EPOCHS and trial.should_prune()):
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, loss)


def search(run: Run, method: str) -> None:
    for _ in proposals(run, "hyperband"):
        pass


def empty_trials(count: int, directory: str) -> list[float]:
    """The clock in each trial."""

    def objective(trial: Any) -> float:
        trial.suggest_float("x", 0, 1)
        return time.monotonic()

    study = optuna.create_study(storage=f"sqlite:///{directory}/study.db", sampler=optuna.samplers.RandomSampler())
    study.optimize(objective, n_trials=count)
    return [trial.value for trial in study.trials]
