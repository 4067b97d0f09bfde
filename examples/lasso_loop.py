"""A loop written for h2o4gpu, whose every fit kept 2 MB, with only its import changed."""

import argparse

import numpy as np

import ebbtide
from ebbtide.compat import h2o4gpu  # was: import h2o4gpu

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--fits", type=int, default=700)
parser.add_argument("--rows", type=int, default=2000)
parser.add_argument("--columns", type=int, default=1000)
arguments = parser.parse_args()

rng = np.random.default_rng(0)
found = []
for fit in range(1, arguments.fits + 1):
    X = rng.uniform(-100, 100, (arguments.rows, arguments.columns))
    truth = rng.standard_normal(arguments.columns) * (rng.random(arguments.columns) > rng.uniform(0.2, 0.8))
    y = X @ truth + rng.standard_normal()

    result = h2o4gpu.Lasso().fit(X, y)
    coefficients = result.X[0][:-1]  # the intercept is last
    found.append(np.mean(coefficients[truth == 0] == 0))

    if fit % 50 == 0 or fit == arguments.fits:
        memory = ebbtide.memory()
        print(f"after {fit} fits: process {memory.rss / 1e6:.1f} MB, of which ebbtide holds {memory.live_bytes} bytes")
print(f"{np.mean(found):.1%} of the true zeros came out exactly zero")
