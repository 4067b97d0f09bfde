"""Problems and layouts that the tests of fits share."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

DATA = Path(__file__).parent.parent / "data"


def problem(rows, columns, targets=None):
    """Correlated columns, a y that depends on a third of them, and whole weights of which some are 0."""
    rng = np.random.default_rng(rows)
    X = rng.standard_normal((rows, columns)) + rng.standard_normal((rows, 1)) + 3
    shape = () if targets is None else (targets,)
    coef = rng.standard_normal((columns, *shape)) * (rng.random((columns, *shape)) < 0.3)
    return X, X @ coef + rng.standard_normal((rows, *shape)), rng.integers(0, 4, rows).astype(float)


def sample(family, rows=300, columns=6):
    """X, and a y drawn from that family."""
    rng = np.random.default_rng(columns)
    X = rng.standard_normal((rows, columns))
    mean = np.exp(0.5 + 0.5 * X[:, 0] - 0.4 * X[:, 1])
    draws = {
        "gaussian": rng.normal(np.log(mean)),
        "binomial": rng.binomial(1, mean / (1 + mean)),
        "multinomial": (X[:, :3] + rng.gumbel(size=(rows, 3))).argmax(axis=1),
        "poisson": rng.poisson(mean),
        "gamma": rng.gamma(3, mean / 3),
        "tweedie": rng.gamma(2 * rng.poisson(mean), 0.5),
        "negative_binomial": rng.negative_binomial(2, 2 / (2 + mean)),
    }
    return X, draws[family]


FAMILIES = ["gaussian", "binomial", "multinomial", "poisson", "gamma", "tweedie", "negative_binomial"]


class Rows:
    """An X that gives only slices of rows, as a file would."""

    def __init__(self, values):
        self.values, self.shape, self.longest = values, values.shape, 0

    def __getitem__(self, rows):
        self.longest = max(self.longest, len(self.values[rows]))
        return self.values[rows]


LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "CSR": sparse.csr_matrix,
    "CSC": sparse.csc_array,
    "rows": Rows,
}


def cases(path):
    """The reference fits in a file, each with its `table`."""
    found = json.loads((DATA / path).read_text())["cases"]
    tables = {name: read_table((DATA / path).parent / name) for name in {case["dataset"] for case in found}}
    return [case | {"table": tables[case["dataset"]]} for case in found]


def read_table(path):
    return pd.read_csv(DATA / path)


def assert_near(actual, expected, tolerance=1e-6):
    """Relative to the largest expected value."""
    expected = np.asarray(expected, dtype=float)
    assert np.shape(actual) == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())
