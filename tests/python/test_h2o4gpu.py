"""The h2o4gpu drop-in, against what h2o4gpu's objectives are in scikit-learn's terms."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.base import clone

from ebbtide.compat import h2o4gpu
from fitting import assert_near, problem, sample

X, y, _ = problem(120, 8)
EXACT = {"tol": 1e-12, "max_iter": 10**5}


def row(model):
    return np.append(model.coef_, model.intercept_)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(h2o4gpu.Lasso(0.1), linear_model.Lasso(0.2, **EXACT)), (h2o4gpu.Ridge(5), linear_model.Ridge(5))],
    ids=["Lasso", "Ridge"],
)
def test_alpha_has_h2o4gpus_scale_and_the_results_its_shapes(ours, theirs):
    ours, theirs = pickle.loads(pickle.dumps(clone(ours).fit(X, y))), theirs.fit(X, y)
    assert_near(ours.X, [row(theirs)], 1e-4)
    assert_array_equal(ours.X[0] == 0, row(theirs) == 0)
    assert ours.coef_ is ours.X
    assert_near(ours.predict(X), [theirs.predict(X)], 1e-4)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-5)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (h2o4gpu.Lasso(0.1, positive=True), linear_model.Lasso(0.1, positive=True, **EXACT)),
        (h2o4gpu.Lasso(0.1, backend="sklearn"), linear_model.Lasso(0.1, **EXACT)),
        (h2o4gpu.ElasticNet(0.1), linear_model.ElasticNet(0.1, **EXACT)),
        (h2o4gpu.Ridge(5, solver="svd"), linear_model.Ridge(5)),
    ],
    ids=["positive", "backend", "ElasticNet", "solver"],
)
def test_where_h2o4gpu_used_scikit_learn_the_scale_and_shapes_are_scikit_learns(ours, theirs):
    ours.fit(X, y), theirs.fit(X, y)
    assert_near(ours.coef_, theirs.coef_, 1e-4)
    assert_near(ours.predict(X), theirs.predict(X), 1e-4)


@pytest.mark.parametrize("name", ["Lasso", "Ridge", "ElasticNet"])
def test_normalize_scales_columns_to_length_one(name):
    lengths = np.linalg.norm(X - X.mean(axis=0), axis=0)
    theirs = getattr(linear_model, name)(0.01, **EXACT).fit(X / lengths, y)
    assert_near(getattr(h2o4gpu, name)(0.01, normalize=True, tol=1e-10).fit(X, y).coef_, theirs.coef_ / lengths, 1e-4)


def test_a_vector_is_one_column_and_no_intercept_leaves_its_place_out():
    assert_allclose(h2o4gpu.Lasso(0.25).fit(np.arange(1, 5), [2, 4, 6, 8]).X, [[1.6, 1]])
    assert h2o4gpu.Lasso(fit_intercept=False).fit(X, y).X.shape == (1, 8)


def test_elastic_net_picks_a_penalty_for_each_share_of_l1():
    assert h2o4gpu.ElasticNet().fit(X, y).predict(X).shape == (5, 120)
    ours = h2o4gpu.ElasticNet(alphas=[0.5, 1], lambda_max=120, lambda_min_ratio=1e-3, n_lambdas=10, tol=1e-10).fit(X, y)
    for k, share in enumerate([0.5, 1]):
        theirs = linear_model.ElasticNetCV(l1_ratio=share, alphas=np.geomspace(1, 1e-3, 10), **EXACT).fit(X, y)
        assert ours.lambdas_best[k, 0] == pytest.approx(120 * theirs.alpha_)
        assert_near(ours.X[k], row(theirs), 1e-4)


def test_both_logistic_regressions_keep_the_scale_of_c():
    X, y = sample("binomial")
    theirs = linear_model.LogisticRegression(C=0.1, l1_ratio=1, solver="saga", **EXACT).fit(X, y)
    ours = h2o4gpu.LogisticRegression("l1", C=0.1).fit(X, y)
    assert_near(ours.X, [row(theirs)], 1e-4)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    net = h2o4gpu.ElasticNet(family="logistic", alphas=[1], lambdas=[10], n_folds=1).fit(X, y)
    assert_near(net.X, [row(theirs)], 1e-4)
    assert net.score(X, y) == theirs.score(X, y)
    with pytest.raises(ValueError, match='multi_class="multinomial"'):
        ours.fit(*sample("multinomial"))
