"""A KerasTuner search over a transformer. Only the import of `kt` differs from the original."""

import argparse
from typing import Any

import keras
import numpy as np

from ebbtide.compat import keras_tuner as kt


class Forecaster:
    def __init__(self, most_blocks: int) -> None:
        self.most_blocks = most_blocks

    def build_model(self, hp: Any) -> Any:
        head_size = hp.Int("head_size", min_value=8, max_value=32, step=8)
        heads = hp.Int("heads", min_value=1, max_value=4, step=1)
        width = hp.Int("width", min_value=16, max_value=64, step=16)
        blocks = hp.Int("blocks", min_value=1, max_value=self.most_blocks, step=1)
        dropout = hp.Float("dropout", min_value=0, max_value=0.5, step=0.1)
        head_dropout = hp.Float("head_dropout", min_value=0, max_value=0.5, step=0.1)
        rate = hp.Float("rate", min_value=1e-4, max_value=1e-2, sampling="LOG")

        x = inputs = keras.Input((16, 4))
        for _ in range(blocks):
            attended = keras.layers.MultiHeadAttention(heads, head_size, dropout=dropout)(x, x)
            x = keras.layers.LayerNormalization()(x + attended)
            x = x + keras.layers.Dense(4)(keras.layers.Dense(width, "relu")(x))
        x = keras.layers.Dropout(head_dropout)(keras.layers.GlobalAveragePooling1D()(x))
        model = keras.Model(inputs, keras.layers.Dense(1)(x))
        model.compile(keras.optimizers.Adam(rate), "mse", metrics=["mae"])
        return model

    def tune(self, tuner_class: Any, max_epochs: int, directory: str, **options: Any) -> Any:
        X = np.random.default_rng(0).standard_normal((320, 16, 4)).astype("float32")
        y = X[:, :, 0].mean(axis=1)
        tuner = tuner_class(
            self.build_model,
            objective="val_mae",
            max_epochs=max_epochs,
            factor=3,
            directory=directory,
            project_name="forecaster",
            executions_per_trial=1,
            **options,
        )
        stop = keras.callbacks.EarlyStopping("val_mae", patience=5)
        tuner.search(X[:256], y[:256], epochs=max_epochs, validation_data=(X[256:], y[256:]), callbacks=[stop])
        return tuner


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--max-epochs", type=int, default=9)
    parser.add_argument("--most-blocks", type=int, default=2)
    parser.add_argument("--directory", default="runs")
    arguments = parser.parse_args()
    result = Forecaster(arguments.most_blocks).tune(kt.Hyperband, arguments.max_epochs, arguments.directory)
    result.results_summary(1)
    result.get_best_models()[0].summary()
