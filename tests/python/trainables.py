"""Ray Tune trainables, apart from the tests so that a trial need not import pytest."""

import math
import tempfile
from pathlib import Path

from ebbtide.compat import tune


def note(text):
    with open("notes", "a") as file:  # a trial runs in its own directory
        print(text, file=file)


class Forgetful(tune.Trainable):
    def setup(self, config):
        self.steps = 0

    def step(self):
        self.steps += 1
        note(self.steps)
        return {"loss": self.config.get("x", 0) + 1 / self.steps, "steps": self.steps}


class Saving(Forgetful):
    def save_checkpoint(self, checkpoint_dir):
        return {"steps": self.steps}

    def load_checkpoint(self, checkpoint):
        self.steps = checkpoint["steps"]


def forgetful(config):
    for steps in range(1, 100):
        note(steps)
        tune.report({"loss": config["x"] + 1 / steps, "steps": steps})


def saving(config, resumes=True):
    done = 0
    if resumes and (checkpoint := tune.get_checkpoint()):
        with checkpoint.as_directory() as directory:
            done = int(Path(directory, "steps").read_text())
    for steps in range(done + 1, 100):
        note(steps)
        if steps == config.get("fails_at") and (config.get("always") or not done):
            raise KeyError("no luck")
        with tempfile.TemporaryDirectory() as directory:
            Path(directory, "steps").write_text(str(steps))
            metrics = {"loss": config.get("x", 0) + 1 / steps, "steps": steps, "wave": math.sin(steps)}
            tune.report(metrics, checkpoint=tune.Checkpoint.from_directory(directory))


class Enough(tune.Stopper):
    ended = 0

    def __call__(self, trial_id, result):
        self.ended += result["done"]
        return result["steps"] == 2

    def stop_all(self):
        return self.ended >= 3
