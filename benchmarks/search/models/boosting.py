"""scikit-learn's gradient boosting, with a tree for an epoch."""

import functools

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import GradientBoostingClassifier

from ..space import Config
from ..spaces import EPOCHS
from .descent import Array


@functools.cache
def cancer() -> tuple[Array, Array]:
    x, y = load_breast_cancer(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    return x[order].astype(np.float32), y[order]


def cancer_boosting(configs: list[Config], rng: np.random.Generator) -> Array:
    """Cross-entropy on 319 biopsies, after training on 250."""
    x, y = cancer()
    curves = []
    for config in configs:
        model = GradientBoostingClassifier(
            n_estimators=EPOCHS,
            loss=config["loss"],
            learning_rate=config["rate"],
            max_depth=config["depth"],
            min_samples_leaf=config["leaf"],
            max_features=config["features"],
            subsample=config["subsample"],
            random_state=int(rng.integers(2**31)),
        ).fit(x[:250], y[:250])
        scores = np.array(list(model.staged_decision_function(x[250:]))).reshape(EPOCHS, -1)
        log_odds = 2 * scores if config["loss"] == "exponential" else scores
        curves.append(np.logaddexp(0, np.where(y[250:], -log_odds, log_odds)).mean(axis=1))
    return np.array(curves)
