"""GLM, GLMCV and glm_path."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn import linear_model, metrics, model_selection
from sklearn.exceptions import ConvergenceWarning

import ebbtide
from fitting import FAMILIES, assert_near, cases, sample

POWERS = {"gaussian": 0, "poisson": 1, "tweedie": 1.5, "gamma": 2}


@pytest.mark.filterwarnings("ignore:The inner solver of NewtonCholeskySolver")
@pytest.mark.parametrize("power", [0, 1, 1.2, 2, 3])
def test_tweedie_matches_scikit_learn(power):
    X, y = sample("gamma")
    w = np.arange(len(y)) % 4
    shared = {"power": power, "link": "log", "alpha": 0.05, "tol": 1e-12}
    ours = ebbtide.GLM("Tweedie", l1_ratio=0, **shared).fit(X, y, w)
    theirs = linear_model.TweedieRegressor(solver="newton-cholesky", **shared).fit(X, y, w)
    assert_near(ours.coef_, theirs.coef_)
    assert_near(ours.predict(X), theirs.predict(X))
    assert ours.score(X[:99], y[:99], w[:99]) == pytest.approx(theirs.score(X[:99], y[:99], w[:99]), abs=1e-6)


@pytest.mark.parametrize(
    ("family", "link", "inverse"),
    [
        ("gaussian", "auto", np.positive),
        ("binomial", "auto", special.expit),
        ("binomial", "Probit", special.ndtr),
        ("negative_binomial", "auto", np.exp),
        ("gamma", "inverse", np.reciprocal),
    ],
)
def test_predict_is_the_mean_with_the_offset(family, link, inverse):
    X, y = sample(family)
    offset = np.linspace(0, 0.05, len(y))
    model = ebbtide.GLM(family, link=link, alpha=0.01).fit(X, y, offset=offset)
    model.set_params(family="poisson", link="identity")  # which changes the next fit, and not this one
    assert_allclose(model.predict(X, offset), inverse(X @ model.coef_ + model.intercept_ + offset), rtol=1e-10)


@pytest.mark.parametrize("labels", [[False, True], ["no", "yes"], [-1, 1], [1, 2]], ids=str)
def test_the_binomial_takes_any_two_labels(labels):
    X, y = sample("binomial")
    named = np.array(labels)[y]
    model = ebbtide.GLM("binomial", tol=1e-10).fit(X, named)
    theirs = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(X, named)
    assert_array_equal(model.classes_, labels, strict=True)
    assert_near(model.predict_proba(X), theirs.predict_proba(X))
    assert_near(model.predict(X), theirs.predict_proba(X)[:, 1])
    assert model.score(X, named) == pytest.approx(metrics.d2_log_loss_score(named, theirs.predict_proba(X)))


def test_a_proportion_with_its_count_equals_the_trials():
    X, _ = sample("binomial", 40, 3)
    wins = np.random.default_rng(0).binomial(5, special.expit(X[:, 0]))
    trials = (np.arange(5) < wins[:, None]).ravel()
    ours = ebbtide.GLM("binomial", tol=1e-10).fit(X, (wins / 5).astype(object), 5)
    theirs = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(X.repeat(5, 0), trials)
    assert_near(ours.coef_, theirs.coef_[0])


def test_the_multinomial_predicts_labels_and_scores_rows_that_lack_a_class():
    X, y = sample("multinomial")
    y = np.array(["c", "a", "b"])[y]
    ours = ebbtide.GLM("multinomial", alpha=1 / len(y), l1_ratio=0, tol=1e-10).fit(X, y)
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_near(ours.coef_, theirs.coef_)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    for rows in y != "", y != "b":
        expected = metrics.d2_log_loss_score(y[rows], theirs.predict_proba(X[rows]), labels=theirs.classes_)
        assert ours.score(X[rows], y[rows]) == pytest.approx(expected, abs=1e-6)
    offset = np.arange(900).reshape(300, 3) % 7 / 7
    assert_near(ours.predict_proba(X, offset), special.softmax(theirs.decision_function(X) + offset, axis=1))
    with pytest.raises(ValueError, match=r"y\[1\] is 'd', a class that the fit did not see"):
        ours.score(X[:2], ["a", "d"])


def test_the_score_with_an_offset_is_the_share_of_rs_deviance():
    (case,) = (
        case for case in cases("references/references.json") if case["name"] == "negbin_theta_given_weights_offset"
    )
    table = case["table"]
    arguments = table[case["features"]], table["y"], table["w"], table["off"]
    model = ebbtide.GLM("negative_binomial", theta=case["theta"], tol=1e-10).fit(*arguments)
    assert model.score(*arguments) == pytest.approx(1 - case["deviance"] / case["null_deviance"])


@pytest.mark.parametrize("family", FAMILIES)
def test_rows_with_nothing_to_explain_score_zero(family):
    X, y = sample(family)
    assert ebbtide.GLM(family).fit(X, y).score(X[:3], np.full(3, y.min())) == 0


@pytest.mark.parametrize("power", [1.1, 1.5, 1.9])
def test_tweedies_log_likelihood_is_that_of_a_poisson_number_of_gamma_amounts(power):
    X, y = sample("tweedie", 100)
    model = ebbtide.GLM("tweedie", power=power, tol=1e-10).fit(X, y)
    mean, dispersion = model.predict(X), model.deviance_ / len(y)  # the dispersion that R's AIC takes
    rate = mean ** (2 - power) / (dispersion * (2 - power))
    shape, scale = (2 - power) / (power - 1), dispersion * (power - 1) * mean ** (power - 1)
    counts, some = np.arange(1, 400)[:, None], y > 0
    terms = stats.poisson.logpmf(counts, rate[some]) + stats.gamma.logpdf(y[some], counts * shape, scale=scale[some])
    assert model.log_likelihood_ == pytest.approx(special.logsumexp(terms, axis=0).sum() - rate[~some].sum(), rel=1e-9)


@pytest.mark.parametrize(("options", "reason"), [({"alpha": 0.1}, "penalty"), ({"lower_bounds": 0}, "bounds")])
def test_a_fit_with_no_standard_errors_says_why(options, reason):
    X, y = sample("poisson")
    model = ebbtide.GLM("poisson").fit(X, y)
    assert model.std_errors_.shape == (7,)
    model.set_params(**options).fit(X, y)
    for name in "std_errors_", "p_values_", "aic_":
        with pytest.raises(AttributeError, match=f"has no {name}: .*{reason}"):
            getattr(model, name)
    assert reason in model.summary().splitlines()[-1]


def test_the_summary_shows_rs_figures():
    (case,) = (case for case in cases("references/references.json") if case["name"] == "gaussian_inference")
    summary = ebbtide.GLM().fit(case["table"][case["features"]], case["table"]["y"]).summary()
    rows = {line.split()[0]: line.split()[1:] for line in summary.splitlines() if line}
    assert repr(summary) == summary
    assert rows["coef"] == ["std", "error", "t", "P>|t|"]
    coef, error, p = case["coef"][1], case["std_err"][2], case["p_values"][2]
    assert_allclose(np.array(rows["sex"], dtype=float), [coef, error, coef / error, p], rtol=5e-3)
    assert f"AIC {case['aic']:.8g}" in summary


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("options", [{}, {"alpha": 0.05}, {"fit_intercept": False}], ids=str)
def test_the_summary_has_a_line_for_each_coefficient_whatever_its_name(family, options):
    X, y = sample(family, columns=3)
    model = ebbtide.GLM(family, **options).fit(pd.DataFrame(X, columns=["<b>", "two\nlines", "c"]), y)
    header, *lines = model.summary().split("\n\n")[1].splitlines()
    assert len(lines) == model.coef_.size + model.fit_intercept * np.size(model.intercept_)
    assert {len(line) for line in lines} == {len(header)}
    assert header.endswith(
        "coef" if model.alpha else "P>|t|" if family in ("gaussian", "gamma", "tweedie") else "P>|z|"
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_a_warm_start_continues(family):
    X, y = sample(family)
    theta = 2 if family == "negative_binomial" else None
    model = ebbtide.GLM(family, theta=theta, alpha=0.01, tol=1e-9, warm_start=True).fit(X, y)
    assert model.fit(X, y).n_iter_ <= 1
    assert model.fit(X[:, :4], y).coef_.shape[-1] == 4


def test_running_out_of_newton_steps_warns():
    with pytest.warns(ConvergenceWarning, match="GLM did not converge .* the KKT residual is"):
        model = ebbtide.GLM("poisson", max_iter=1, tol=1e-12).fit(*sample("poisson"))
    assert model.kkt_residual_ > 1e-12
    assert "did not converge" in model.summary()


@pytest.mark.parametrize("family", POWERS)
def test_every_point_of_a_path_meets_the_optimality_conditions(family):
    X, y = sample(family)
    w, offset = np.arange(len(y)) % 3, np.linspace(-0.2, 0.2, len(y))
    path = ebbtide.glm_path(X, y, family=family, alphas=12, l1_ratio=0.7, tol=1e-12, sample_weight=w, offset=offset)
    assert not path.coefs[0].any()
    assert_allclose(path.alphas[-1] / path.alphas[0], 1e-3)
    for k, (alpha, coef) in enumerate(zip(path.alphas, path.coefs, strict=True)):
        eta = X @ coef + path.intercepts[k] + offset
        mean = eta if family == "gaussian" else np.exp(eta)
        residual = w * (y - mean) * (1 if family == "gaussian" else mean ** (1 - POWERS[family])) / w.sum()
        pull = (X.T @ residual - 0.3 * alpha * coef) / (0.7 * alpha)
        assert_allclose(pull[coef != 0], np.sign(coef[coef != 0]), atol=1e-4)
        assert np.abs(pull).max() == pytest.approx(1, abs=1e-4)
        deviance = w.sum() * metrics.mean_tweedie_deviance(y, mean, sample_weight=w, power=POWERS[family])
        assert path.deviances[k] == pytest.approx(deviance)
    assert np.isnan(path.dual_gaps).all() == (family != "gaussian")


def test_a_multinomial_path_has_an_axis_for_the_classes_and_names_its_features():
    X, y = sample("multinomial", columns=4)
    alphas = [0.01, 0.1]
    path = ebbtide.glm_path(pd.DataFrame(X, columns=list("abcd")), y, family="multinomial", alphas=alphas, l1_ratio=0)
    assert (path.coefs.shape, path.intercepts.shape, path.feature_names) == ((2, 3, 4), (2, 3), list("abcd"))
    assert_near(path.coefs[1], linear_model.LogisticRegression(C=100 / len(y), tol=1e-10).fit(X, y).coef_, 1e-4)
    with pytest.raises(dataclasses.FrozenInstanceError):
        path.alphas = alphas


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_cross_validation_of_classes_is_stratified_and_scores_the_deviance(family):
    X, y = sample(family)
    X, y = X[np.argsort(y)], np.sort(y)
    alphas = [1, 0.03, 1e-3]
    ours = ebbtide.GLMCV(family, alphas=alphas, l1_ratio=0, cv=3, tol=1e-10).fit(X, y)
    model = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12)
    scores = model_selection.validation_curve(
        model, X, y, param_name="C", param_range=1 / (200 * np.array(alphas)), cv=3, scoring="neg_log_loss"
    )[1]
    assert_near(ours.deviance_path_, -2 * scores)
    assert ours.alpha_ == alphas[scores.mean(axis=1).argmax()]


def test_cross_validation_over_l1_ratios_matches_scikit_learn():
    X, y = sample("gaussian")
    shared = {"l1_ratio": [0.3, 1], "alphas": 9, "cv": 4, "tol": 1e-12}
    ours, theirs = ebbtide.GLMCV(**shared).fit(X, y), linear_model.ElasticNetCV(**shared).fit(X, y)
    assert_near(ours.deviance_path_, theirs.mse_path_)
    for name in "alphas_", "alpha_", "l1_ratio_", "coef_":
        assert_near(getattr(ours, name), getattr(theirs, name))


def test_cross_validation_keeps_each_rows_weight_and_offset():
    X, y = sample("poisson")
    w, exposure = 1 + np.arange(300) % 3, np.linspace(0.5, 2, 300)
    ours = ebbtide.GLMCV("poisson", alphas=[0.1], l1_ratio=0, cv=2, tol=1e-10).fit(X, y, w, np.log(exposure))
    # A rate weighted by its exposure has the likelihood of a count with that offset.
    rate, weight, train, test = y / exposure, w * exposure, slice(150, None), slice(150)
    theirs = linear_model.PoissonRegressor(alpha=0.1 * w[train].sum() / weight[train].sum(), tol=1e-12)
    means = theirs.fit(X[train], rate[train], weight[train]).predict(X[test]) * exposure[test]
    assert ours.deviance_path_[0, 0] == pytest.approx(
        metrics.mean_poisson_deviance(y[test], means, sample_weight=w[test])
    )
