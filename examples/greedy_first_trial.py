"""A Ray Tune script whose trials share one GPU. Only the import of `air` and `tune` differs from the original.

Under Ray the first trial takes the whole card, and the others wait for it.
"""

import argparse
from typing import Any

import numpy as np
import tensorflow as tf

from ebbtide.compat import air, tune


class Regressor(tune.Trainable):
    def setup(self, config: dict[str, Any]) -> None:
        for gpu in tf.config.list_physical_devices("GPU"):  # no longer needed, and harmless
            tf.config.experimental.set_memory_growth(gpu, True)
        self.X = np.random.default_rng(0).standard_normal((256, 8)).astype("float32")
        self.y = np.sin(self.X[:, :1]) + self.X[:, 1:2]
        layers = [tf.keras.layers.Dense(config["units"], "relu"), tf.keras.layers.Dense(1)]
        self.model = tf.keras.Sequential([tf.keras.Input((8,)), *layers])
        self.model.compile(tf.keras.optimizers.Adam(config["rate"]), "mse")

    def step(self) -> dict[str, float]:
        return {"loss": self.model.fit(self.X, self.y, verbose=0).history["loss"][-1]}


def search(trainable: Any, gpu: float, trials: int, iterations: int, directory: str) -> tune.ResultGrid:
    tuner = tune.Tuner(
        tune.with_resources(trainable, resources={"cpu": 1, "gpu": gpu}),
        param_space={"units": tune.choice([16, 32, 64]), "rate": tune.loguniform(1e-3, 1e-1)},
        tune_config=tune.TuneConfig(metric="loss", mode="min", num_samples=trials),
        run_config=air.RunConfig(storage_path=directory, stop={"training_iteration": iterations}),
    )
    return tuner.fit()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", type=float, default=1, help="0 on a machine that has none")
    parser.add_argument("--trials", type=int, default=8)
    parser.add_argument("--iterations", type=int, default=10)
    parser.add_argument("--directory", default="runs")
    best = search(Regressor, **vars(parser.parse_args())).get_best_result()
    print(best.config, best.metrics["loss"])
