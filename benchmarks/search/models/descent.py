"""Gradient descent on a stack of models at once: the first axis of every array is the configuration."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..space import Config

Array = NDArray[Any]


def column(configs: list[Config], name: str) -> Array:
    """A parameter's values, shaped to scale a stack of matrices; 0 where it is inactive."""
    return np.array([config.get(name, 0) for config in configs], np.float32)[:, None, None]


class Descent:
    """SGD with momentum, or Adam with its usual constants. The configurations must agree on which."""

    def __init__(self, configs: list[Config], weights: list[Array]) -> None:
        self._is_adam = configs[0].get("optimizer") == "adam"
        self._rate, self._momentum = column(configs, "rate"), column(configs, "momentum")
        self._state = [(weight, np.zeros_like(weight), np.zeros_like(weight)) for weight in weights]
        self._steps = 0

    def step(self, gradients: list[Array], slowdown: float | Array = 1.0) -> None:
        self._steps += 1
        rate = self._rate * slowdown
        if self._is_adam:
            rate *= (1 - 0.999**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        for (weight, velocity, square), gradient in zip(self._state, gradients, strict=True):
            if self._is_adam:
                velocity += 0.1 * (gradient - velocity)
                square += 0.001 * (gradient * gradient - square)
                weight -= rate * velocity / (np.sqrt(square) + 1e-8)
            else:
                velocity *= self._momentum
                velocity += gradient
                weight -= rate * velocity
