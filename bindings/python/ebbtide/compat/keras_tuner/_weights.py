"""Saves and restores a Keras model with its optimizer's state."""

import json
import os
from pathlib import Path
from typing import Any

# The names that KerasTuner uses, so that its checkpoints load as ours do.
BEST, BUILD_CONFIG = "checkpoint.weights.h5", "build_config.json"


def save(model: Any, path: Path) -> None:
    unfinished = path.with_name("run-unfinished.weights.h5")
    model.save_weights(unfinished)
    os.replace(unfinished, path)


def save_build_config(model: Any, directory: Path) -> None:
    (directory / BUILD_CONFIG).write_text(json.dumps(model.get_build_config()))


def restore(model: Any, path: Path) -> None:
    if not model.built:
        model.build_from_config(json.loads(path.with_name(BUILD_CONFIG).read_text()))
    # Keras passes over the state of an optimizer that has no variables yet.
    optimizer = getattr(model, "optimizer", None)
    if optimizer is not None and not optimizer.built:
        optimizer.build(model.trainable_variables)
    model.load_weights(path)
