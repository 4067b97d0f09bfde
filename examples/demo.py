"""The main job: a loop of Lasso fits, then a Hyperband search, with the memory before and after each."""

import argparse
import time

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from tqdm import trange

import ebbtide


def show_memory(moment: str) -> None:
    memory = ebbtide.memory()
    print(f"  memory {moment}: process {memory.rss / 1e6:.1f} MB, of which ebbtide holds {memory.live_bytes} bytes")


def lasso_loop(fits: int) -> None:
    print(f"Lasso loop: {fits} problems of 2,000 x 1,000")
    rng = np.random.default_rng(0)
    seconds, found, warm = 0.0, [], ebbtide.memory()
    show_memory("before")
    for fit in trange(fits, unit="fit", desc="fits", mininterval=1):
        X = rng.uniform(-100, 100, (2000, 1000))
        truth = rng.standard_normal(1000) * (rng.random(1000) > rng.uniform(0.2, 0.8))
        y = np.einsum("ij,j", X, truth) + rng.standard_normal()  # `X @ truth` leaves BLAS threads spinning

        started = time.perf_counter()
        model = ebbtide.Lasso().fit(X, y)
        seconds += time.perf_counter() - started

        found.append(np.mean(model.coef_[truth == 0] == 0))
        if fit == min(20, fits) - 1:
            warm = ebbtide.memory()
    print(f"  {1e3 * seconds / fits:.1f} ms a fit; {np.mean(found):.0%} of the true zeros came out exactly zero")
    print(f"  memory after {min(20, fits)} fits: process {warm.rss / 1e6:.1f} MB")
    show_memory(f"after {fits} fits")


def digits_search(max_epochs: int) -> None:
    print(f"Hyperband search: an MLP on the digits, up to {max_epochs} epochs")
    X, y = load_digits(return_X_y=True)
    X_train, X_valid, y_train, y_valid = train_test_split(X / 16, y, random_state=0)

    def train(trial: ebbtide.Trial) -> None:
        units = trial.hp.Int("units", 16, 256, step=2, sampling="log")
        layers = trial.hp.Int("layers", 1, 3)
        rate = trial.hp.Float("rate", 1e-4, 1e-1, sampling="log")
        model = trial.load() or MLPClassifier([units] * layers, learning_rate_init=rate)
        for _ in trial.epochs():
            model.partial_fit(X_train, y_train, classes=range(10))
            trial.report(model.score(X_valid, y_valid))
        trial.save(model)

    show_memory("before")
    study = ebbtide.search(train, max_epochs=max_epochs, direction="max", seed=0)
    show_memory(f"after {len(study.trials)} trials")

    best = study.best_trial
    assert best is not None
    print(f"  best: {best.params}")
    print(f"  its saved model has a validation accuracy of {best.load().score(X_valid, y_valid):.3f}")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--fits", type=int, default=700)
parser.add_argument("--max-epochs", type=int, default=27)
arguments = parser.parse_args()
lasso_loop(arguments.fits)
digits_search(arguments.max_epochs)
