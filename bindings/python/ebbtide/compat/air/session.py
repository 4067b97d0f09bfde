"""`ray.air.session`: what a training function calls."""

from ..tune import get_checkpoint, get_context, report

__all__ = ["get_checkpoint", "get_experiment_name", "get_trial_dir", "get_trial_id", "get_trial_name", "report"]

get_experiment_name = get_context().get_experiment_name
get_trial_dir = get_context().get_trial_dir
get_trial_id = get_context().get_trial_id
get_trial_name = get_context().get_trial_name
