"""Drives a scheduler as its own `Tuner` would with one worker. Syne Tune has no conditions, so sees every parameter."""

import copy
import datetime
import logging
from typing import Any

import numpy as np
import syne_tune
from syne_tune import config_space
from syne_tune.backend.trial_status import Trial
from syne_tune.optimizer import legacy_baselines

from ..run import Run
from ..space import Param
from ..spaces import EPOCHS

logging.disable(logging.WARNING)

RESUMING: dict[str, Any] = {"type": "promotion"}
# By default the models are tuned anew for every proposal, and a run takes many minutes.
GAUSSIAN_PROCESS = RESUMING | {"search_options": {"opt_skip_init_length": 30, "opt_skip_period": 10}}
OPTIONS: dict[str, dict[str, Any]] = {
    "ASHA": RESUMING,
    "BOHB": RESUMING,
    "DEHB": {},
    "ASHACQR": RESUMING | {"search_options": {"update_frequency": 5}},
    "MOBSTER": GAUSSIAN_PROCESS,
    "HyperTune": GAUSSIAN_PROCESS | {"brackets": 4},
}


def version() -> str:
    return str(syne_tune.__version__)


def domain(param: Param) -> Any:
    if param.kind == "choice":
        return config_space.choice(list(param.levels))
    if param.kind == "int":
        return (config_space.lograndint if param.log else config_space.randint)(param.low, param.high)
    return (config_space.loguniform if param.log else config_space.uniform)(param.low, param.high)


def create_scheduler(run: Run, method: str) -> Any:
    np.random.seed(run.seed)  # some of its models draw from the global generator
    return getattr(legacy_baselines, method)(
        {param.name: domain(param) for param in run.task.space} | {"epochs": EPOCHS},
        metric="loss",
        mode="min",
        resource_attr="epoch",
        max_resource_attr="epochs",
        random_seed=run.seed,
        **copy.deepcopy(OPTIONS[method]),
    )


def search(run: Run, method: str) -> None:
    scheduler = create_scheduler(run, method)
    trials: list[Any] = []
    epochs_done: dict[int, int] = {}
    while suggestion := scheduler.suggest(len(trials)):
        if suggestion.spawn_new_trial_id:
            trial = Trial(len(trials), suggestion.config, datetime.datetime.now())
            trials.append(trial)
            scheduler.on_trial_add(trial)
        else:
            trial = trials[suggestion.checkpoint_trial_id]
            trial.config = suggestion.config or trial.config
        start = epochs_done.get(trial.trial_id, 0)
        for epoch, loss in enumerate(run.train(trial.config, start, EPOCHS), start + 1):
            epochs_done[trial.trial_id] = epoch
            if scheduler.on_trial_result(trial, {"loss": run.tamed(loss), "epoch": epoch}) != "CONTINUE":
                scheduler.on_trial_remove(trial)
                break
