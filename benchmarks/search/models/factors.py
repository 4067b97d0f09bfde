"""Matrix completion, as a recommender does it: two thin factors, fitted to some of a photograph's pixels."""

import functools

import numpy as np
from sklearn.datasets import load_sample_image

from ..space import Config
from ..spaces import EPOCHS
from .descent import Array, Descent, column

ROWS, COLUMNS, BATCHES = 53, 80, 4


@functools.cache
def china() -> tuple[Array, Array]:
    """The standardized grey of blocks of 8 x 8 pixels, and which half of them is for training."""
    grey = load_sample_image("china.jpg")[: 8 * ROWS].reshape(ROWS, 8, COLUMNS, 8, 3).mean(axis=(1, 3, 4))
    return ((grey - grey.mean()) / grey.std()).astype(np.float32), np.random.default_rng(0).random(grey.shape) < 0.5


def china_factors(configs: list[Config], rng: np.random.Generator) -> Array:
    """Squared error on the other half."""
    grey, seen = china()
    shape, scale, strength = configs[0], column(configs, "initial_scale"), column(configs, "strength")
    left = scale * rng.standard_normal((len(configs), ROWS, shape["rank"]), np.float32)
    right = scale * rng.standard_normal((len(configs), shape["rank"], COLUMNS), np.float32)
    descent = Descent(configs, [left, right])
    shrink = np.sign if shape["penalty"] == "l1" else np.positive
    per_row = np.float32(BATCHES * ROWS / seen.sum())  # makes a row's slope the mean over its batch
    losses = []
    for _ in range(EPOCHS):
        batches = rng.integers(BATCHES, size=grey.shape)
        for batch in range(BATCHES):
            slope = (left @ right - grey) * (per_row * (seen & (batches == batch)))
            of_left, of_right = slope @ right.swapaxes(1, 2), left.swapaxes(1, 2) @ slope
            descent.step([of_left + strength * shrink(left), of_right + strength * shrink(right)])
        losses.append(np.square(left @ right - grey).reshape(len(configs), -1) @ (~seen / (~seen).sum()).ravel())
    return np.transpose(losses)
