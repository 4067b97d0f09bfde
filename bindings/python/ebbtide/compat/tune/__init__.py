"""Ray Tune's API, with a process for each trial and no Ray: `from ebbtide.compat import air, tune`."""

from .._names import absent as _absent
from . import schedulers, search, stopper, tuner
from ._checkpoint import Checkpoint
from ._configs import CheckpointConfig, FailureConfig, RunConfig, TuneConfig
from ._domains import (
    choice,
    grid_search,
    lograndint,
    loguniform,
    qlograndint,
    qloguniform,
    qrandint,
    qrandn,
    quniform,
    randint,
    randn,
    sample_from,
    uniform,
)
from ._errors import TuneError
from ._result_grid import Result, ResultGrid
from ._session import get_checkpoint, get_context, report
from ._trainable import Trainable
from ._tuner import Tuner
from ._wrappers import with_parameters, with_resources
from .stopper import Stopper

__all__ = [
    "Checkpoint",
    "CheckpointConfig",
    "FailureConfig",
    "Result",
    "ResultGrid",
    "RunConfig",
    "Stopper",
    "Trainable",
    "TuneConfig",
    "TuneError",
    "Tuner",
    "choice",
    "get_checkpoint",
    "get_context",
    "grid_search",
    "lograndint",
    "loguniform",
    "qlograndint",
    "qloguniform",
    "qrandint",
    "qrandn",
    "quniform",
    "randint",
    "randn",
    "report",
    "sample_from",
    "schedulers",
    "search",
    "stopper",
    "tuner",
    "uniform",
    "with_parameters",
    "with_resources",
]

_ABSENT = {
    "run": "use Tuner(trainable, param_space=config).fit()",
    "run_experiments": "use a Tuner for each",
    "Experiment": "use Tuner",
    "ExperimentAnalysis": "use Tuner.restore(path, trainable).get_results()",
    "register_trainable": "pass the trainable itself to Tuner",
    "PlacementGroupFactory": 'pass a dict such as {"cpu": 2, "gpu": 1} to with_resources',
    "Callback": "read the ResultGrid, or each trial's result.json",
    "CLIReporter": "leave it out, and a progress bar shows",
    "JupyterNotebookReporter": "leave it out, and a progress bar shows",
    "checkpoint_dir": "use report(metrics, checkpoint=Checkpoint.from_directory(path))",
    "SyncConfig": "results are written straight to storage_path",
}


def __getattr__(name: str) -> object:
    hint = f"ebbtide does not offer that part of Ray Tune: {_ABSENT[name]}" if name in _ABSENT else None
    raise _absent(__name__, name, hint)
