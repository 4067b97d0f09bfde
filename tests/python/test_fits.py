import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import nnls
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

import ebbtide

GOLDEN = Path(__file__).parent.parent / "data" / "golden"
CASES = json.loads((GOLDEN / "golden.json").read_text())["cases"]

x = np.array([[1.0], [2.0], [3.0], [4.0]])
y = 2 * x[:, 0]


def problem(rows, columns, targets=None):
    rng = np.random.default_rng(rows)
    X = rng.standard_normal((rows, columns)) + rng.standard_normal((rows, 1)) + 3
    shape = () if targets is None else (targets,)
    coef = rng.standard_normal((columns, *shape)) * (rng.random((columns, *shape)) < 0.3)
    return X, X @ coef + rng.standard_normal((rows, *shape)), rng.integers(0, 4, rows).astype(float)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_golden_fit(case, order):
    table = pd.read_csv(GOLDEN / case["dataset"])
    X = np.array(table[case["features"]], dtype=float, order=order)
    shared = {"fit_intercept": case["fit_intercept"], "positive": "lower" in case, "tol": 1e-12}
    models = [ebbtide.ElasticNet(case["alpha"], l1_ratio=case["l1_ratio"], **shared)]
    if case["l1_ratio"] == 0:
        models.append(ebbtide.Ridge(case["alpha"] * len(X), **shared))
    if case["l1_ratio"] == 1 or case["alpha"] == 0:
        models.append(ebbtide.Lasso(case["alpha"], **shared))
    for model in models:
        model.fit(X, table["y"], sample_weight=table.get(case.get("weights")))
        assert_allclose(model.coef_, case["coef"], rtol=1e-8, atol=0)
        assert_allclose(model.intercept_, case["intercept"], rtol=1e-8, atol=0)


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet", "Ridge"])
@pytest.mark.parametrize("shape", [(400, 150), (60, 200)])
@pytest.mark.parametrize(("dtype", "order"), [("float64", "C"), ("float64", "F"), ("float32", "C"), ("float32", "F")])
def test_weighted_fit_matches_scikit_learn(name, shape, dtype, order):
    X, y, w = problem(*shape)
    X = np.array(X, dtype=dtype, order=order)
    X.flags.writeable = False
    ours = getattr(ebbtide, name)(0.3, tol=1e-10).fit(X, y, w)
    theirs = getattr(linear_model, name)(0.3, tol=1e-13, max_iter=10**6).fit(X.astype(float), y, w)
    assert ours.coef_.dtype == dtype
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-5)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


@pytest.mark.parametrize("name", ["Lasso", "Ridge"])
@pytest.mark.parametrize("targets", [None, 1, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_targets_have_scikit_learns_shapes(name, targets, fit_intercept):
    X, y, _ = problem(50, 6, targets)
    alpha = [0.1, 5, 0.1] if (name, targets) == ("Ridge", 3) else 0.1
    options = {"fit_intercept": fit_intercept, "tol": 1e-12, "max_iter": 10**5}
    ours, theirs = (getattr(library, name)(alpha, **options).fit(X, y) for library in (ebbtide, linear_model))
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-7, strict=True)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-7, strict=True)
    assert np.shape(ours.intercept_) == np.shape(theirs.intercept_)


@pytest.mark.parametrize(
    ("X", "y", "weights", "alpha", "coef", "intercept"),
    [
        pytest.param(np.c_[x, [0.1] * 4, [0] * 4], y, None, 0.5, [1.6, 0, 0], 1, id="constant and zero columns"),
        pytest.param(x[:3], [0.1] * 3, None, 0.5, [0], 0.1, id="constant y"),
        pytest.param(x[:1], y[:1], None, 0.5, [0], 2, id="one row"),
        pytest.param(x, y, None, 0, [2], 0, id="alpha 0"),
        pytest.param(x.astype(int), y.astype(int), None, 0.5, [1.6], 1, id="integers"),
        pytest.param(x[::-1], y[::-1], None, 0.5, [1.6], 1, id="reversed"),
        pytest.param(np.c_[x, -x, x][:, :1], np.c_[y, y][:, 0], None, 0.5, [1.6], 1, id="strided"),
        pytest.param(x.astype(">f8"), y.astype(">f8"), None, 0.5, [1.6], 1, id="big-endian"),
        pytest.param(x.tolist(), y.tolist(), 3, 0.5, [1.6], 1, id="lists and one weight"),
        pytest.param(pd.DataFrame(x), pd.Series(y), None, 0.5, [1.6], 1, id="pandas"),
        pytest.param(x + 1e9, y, None, 0.5, [1.6], 1 - 1.6e9, id="large offset"),
        pytest.param(np.float32(x + 1e4), y, None, 0.5, [1.6], 1 - 1.6e4, id="float32 offset"),
        pytest.param(x * 1e100, y * 1e100, None, 0.5e200, [1.6], 1e100, id="huge"),
        pytest.param(x * 1e-100, y * 1e-100, None, 0.5e-200, [1.6], 1e-100, id="tiny"),
        pytest.param(np.r_[[[1e30]], x], np.r_[-1e30, y], [0, 1, 1, 1, 1], 0.5, [1.6], 1, id="outlier of weight 0"),
    ],
)
def test_awkward_input(X, y, weights, alpha, coef, intercept):
    model = ebbtide.Lasso(alpha).fit(X, y, weights)
    assert_allclose(model.coef_, coef, rtol=1e-7)
    assert_allclose(model.intercept_, intercept, rtol=1e-7, atol=0 if intercept else 1e-12)


@pytest.mark.parametrize("columns", [60, 5200])
@pytest.mark.parametrize("scale", [1e8, 3e10])
def test_wide_ridge_with_one_huge_column(columns, scale):
    X, y, _ = problem(30, columns)
    X[:, -1] *= scale
    centred = X - X.mean(axis=0)
    centred[:, -1] /= scale  # so large a column is as good as unpenalized, which has a closed form
    rest = np.linalg.inv(centred[:, :-1] @ centred[:, :-1].T + np.eye(30))
    last = centred[:, -1] @ rest @ (y - y.mean()) / (centred[:, -1] @ rest @ centred[:, -1])
    expected = centred[:, :-1].T @ rest @ (y - y.mean() - last * centred[:, -1])
    model = ebbtide.Ridge(tol=1e-8).fit(X, y)
    assert_allclose(model.coef_[:-1], expected, atol=1e-4)
    assert_allclose(model.coef_[-1] * scale, last, rtol=1e-4)


def test_positive_ridge_with_a_small_alpha_reaches_the_optimum():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20, 500)), rng.normal(size=20)
    expected, _ = nnls(np.r_[X - X.mean(axis=0), 1e-3**0.5 * np.eye(500)], np.r_[y - y.mean(), np.zeros(500)])
    assert_allclose(ebbtide.Ridge(1e-3, positive=True).fit(X, y).coef_, expected, atol=1e-3)


def test_a_repeated_column_shares_its_coefficient():
    assert_allclose(ebbtide.Lasso(0).fit(np.c_[x, x], y).coef_, [1, 1], rtol=1e-4)


@pytest.mark.parametrize("columns", [20, 200])
def test_running_out_of_iterations_warns_and_the_gap_is_a_bound(columns):
    X, y, _ = problem(300, columns)

    def objective(model):
        return np.mean((y - model.predict(X)) ** 2) / 2 + 0.01 * np.abs(model.coef_).sum()

    with pytest.warns(ConvergenceWarning, match="did not converge .* in 2 iterations"):
        short = ebbtide.Lasso(0.01, max_iter=2).fit(X, y)
    best = linear_model.Lasso(0.01, tol=1e-12, max_iter=10**6).fit(X, y)
    assert 0 < objective(short) - objective(best) <= short.dual_gap_


def test_a_warm_start_continues():
    X, y, _ = problem(300, 200)
    model = ebbtide.Lasso(0.1, tol=1e-8, warm_start=True).fit(X, y)
    assert model.n_iter_ > 5
    assert model.fit(X, y).n_iter_ == 0


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (
            ebbtide.Lasso(),
            (pd.DataFrame({"a": y, "income": [1, 2, np.nan, 4]}), y),
            r'X\[2, 1\] is NaN \(column "income"\)',
        ),
        (ebbtide.Ridge(), (x, [1, np.inf, 3, 4]), r"y\[1\] is infinite"),
        (ebbtide.Ridge(), (x, y[:3]), "4 rows but y has 3"),
        (ebbtide.Ridge(), (x, y, [1, np.nan, 1, 1]), r"sample_weight\[1\] is NaN"),
        (ebbtide.Lasso(), (x, y, []), "sample_weight has 0"),
        (ebbtide.Lasso(), (y, y), "Expected 2D array"),
        (ebbtide.Lasso(-1), (x, y), "alpha is -1"),
        (ebbtide.Ridge(-1), (x, y), "alpha is -1"),
        (ebbtide.Lasso("1"), (x, y), "alpha is '1'; it must be a number"),
        (ebbtide.ElasticNet(l1_ratio=2), (x, y), "l1_ratio is 2"),
        (ebbtide.Lasso(max_iter=0), (x, y), "max_iter is 0"),
        (ebbtide.Lasso(n_jobs=0), (x, y), "n_jobs is 0"),
    ],
)
def test_bad_input_names_its_cause_and_fits_nothing(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
    with pytest.raises(NotFittedError):
        model.predict(x)


def test_a_pickle_names_only_the_public_class():
    pickled = pickle.dumps(ebbtide.Lasso(0.5).fit(x, y))
    assert b"_linear" not in pickled
    assert_allclose(pickle.loads(pickled).predict([[10]]), [17])


@parametrize_with_checks([ebbtide.Lasso(), ebbtide.ElasticNet(), ebbtide.Ridge()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
