"""Writes tests/data/references: each case is fitted in R and in Python, and frozen only if the two agree.

Needs glum and statsmodels, and an R with glmnet, jsonlite, MASS, nnet, statmod and tweedie.
The one argument is the path of Rscript, if that is not on PATH.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import glum
import numpy as np
import pandas as pd
import statsmodels.api as sm
from numpy.typing import NDArray

Record = dict[str, Any]

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "data" / "references"
AGREEMENT = 1e-7  # relative to the largest value of each quantity
COMPARED = ("std_err", "p_values", "dispersion", "deviance", "null_deviance", "aic", "theta")

OBJECTIVE = (
    "sum_i w_i*d(y_i,mu_i)/(2*sum w) + alpha*sum_j (l1_ratio*|s_j*b_j| + (1-l1_ratio)/2*(s_j*b_j)^2); "
    "d = unit deviance, mu = inverse_link(intercept + x.b + offset); intercept unpenalized. s_j = 1, or with "
    "standardize sqrt(sum_i w_i*(x_ij - weighted mean_j)^2/sum w); coef is always on the scale of the data. "
    "Negative binomial: variance mu + mu^2/theta."
)
NOTES = {
    "dataset": "relative to this file; weights and offset name its columns",
    "weights": "frequencies: an unpenalized reference is the fit to rows repeated by weight",
    "std_err": "intercept first, as are p_values; from the expected information, with theta held fixed",
    "p_values": "Student's t on df_residual where the dispersion is estimated (Pearson's), and otherwise normal",
    "null_deviance": "of the intercept with the offset, at the model's theta",
    "aic": "R's: gaussian and gamma take deviance/n as the dispersion and count it as a parameter, as does tweedie "
    "(by tweedie::AICtweedie, since glm gives NA); theta counts only if estimated",
    "estimate_theta": "theta is a result (maximum likelihood), not an input",
    "categorical": "these features expand in place into their sorted levels, as coef_names lists; "
    "drop_first leaves out the first",
    "multinomial": "a row of coef, intercept, std_err and p_values for each class but the first, "
    "as differences to the first",
    "rel_diffs": "between the two solvers, relative to the largest value of each quantity",
}


def write_claims() -> None:
    """Synthetic counts with two columns of strings, whose first rows do not hold the first levels."""
    rng = np.random.default_rng(4)
    rows = 400
    regions = {"west": 0.4, "north": -0.3, "east": 0.0, "south": 0.02, "centre": 0.1}
    vehicles = {"van": 0.5, "car": 0.0, "truck": -0.4}
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "region": rng.choice(list(regions), rows),
            "mileage": rng.gamma(4, 0.25, rows).round(3),
            "vehicle": rng.choice(list(vehicles), rows, p=[0.3, 0.5, 0.2]),
        }
    )
    eta = 1 - 0.01 * table["age"] + 0.3 * table["mileage"] + table["region"].map(regions)
    table["y"] = rng.poisson(np.exp(eta + table["vehicle"].map(vehicles)))
    table["w"] = rng.integers(0, 5, rows)
    table["off"] = rng.uniform(-0.5, 0.5, rows).round(4)
    table.to_csv(FOLDER / "claims.csv", index=False)


def case(name: str, dataset: str, family: str, link: str, **options: Any) -> Record:
    features = [column for column in pd.read_csv(FOLDER / dataset) if column not in ("y", "w", "off")]
    defaults = {"alpha": 0.0, "l1_ratio": 0.0, "fit_intercept": True, "features": features}
    return {"name": name, "dataset": dataset, "target": "y", "family": family, "link": link} | defaults | options


def cases() -> list[Record]:
    diabetes, visits = "../golden/diabetes.csv", "../golden/randhie.csv"
    both: Record = {"weights": "w", "offset": "off"}
    counts = visits, "negative_binomial", "log"
    claims = "claims.csv", "poisson", "log"
    strings: Record = {"categorical": ["region", "vehicle"]}
    scaled: Record = {"standardize": True}
    listed = [
        case("negbin_theta_given", *counts, theta=1.5),
        case("negbin_theta_given_weights_offset", *counts, theta=1.5, **both),
        case("negbin_enet", *counts, theta=1.5, alpha=0.03, l1_ratio=0.5),
        case("negbin_enet_weights_offset", *counts, theta=0.7, alpha=0.02, l1_ratio=0.8, **both),
        case("negbin_theta_estimated", *counts, estimate_theta=True),
        case("negbin_theta_estimated_weights_offset", *counts, estimate_theta=True, **both),
        case("standardized_gaussian_lasso", diabetes, "gaussian", "identity", alpha=2.0, l1_ratio=1.0, **scaled),
        case(
            "standardized_binomial_enet",
            *("../golden/breast_cancer.csv", "binomial", "logit"),
            alpha=0.02,
            l1_ratio=0.5,
            **scaled,
        ),
        case("standardized_poisson_weights_offset", visits, "poisson", "log", alpha=0.1, l1_ratio=0.7, **scaled | both),
        case("categorical_poisson_mle", *claims, drop_first=True, **strings),
        case("categorical_poisson_mle_weights_offset", *claims, drop_first=True, **strings | both),
        case("categorical_poisson_enet", *claims, alpha=0.04, l1_ratio=0.5, drop_first=False, **strings),
    ]
    # With all their features, the two classifications are separable.
    tumours = ["mean_radius", "mean_texture", "mean_smoothness", "mean_symmetry", "mean_fractal_dimension"]
    wines = ["alcohol", "malic_acid", "ash", "magnesium"]
    for plain in [
        case("gaussian_inference", diabetes, "gaussian", "identity"),
        case("binomial_inference", "../golden/breast_cancer_z.csv", "binomial", "logit", features=tumours),
        case("poisson_inference", visits, "poisson", "log"),
        case("gamma_log_inference", diabetes, "gamma", "log"),
        case("gamma_inverse_inference", diabetes, "gamma", "inverse"),
        case("tweedie15_inference", visits, "tweedie", "log", power=1.5),
        case("multinomial_inference", "../golden/wine_z.csv", "multinomial", "softmax", features=wines),
    ]:
        listed += [plain, plain | {"name": plain["name"] + "_weights", "weights": "w"}]
    return listed


def expanded(case: Record, table: Any) -> Any:
    """The features as numbers, each column of strings replaced in place by its indicators."""
    columns = [
        pd.get_dummies(table[name], prefix=name, prefix_sep="=", drop_first=case["drop_first"])
        if name in case.get("categorical", ())
        else table[name]
        for name in case["features"]
    ]
    return pd.concat(columns, axis=1).astype(float)


def weights_of(case: Record, table: Any) -> NDArray[Any]:
    return np.asarray(table[case["weights"]], float) if "weights" in case else np.ones(len(table))


def offset_of(case: Record, table: Any) -> NDArray[Any]:
    return np.asarray(table[case["offset"]]) if "offset" in case else np.zeros(len(table))


def penalty_scales(case: Record, table: Any) -> NDArray[Any]:
    X = expanded(case, table).to_numpy()
    if not case.get("standardize"):
        return np.ones(X.shape[1])
    return np.asarray(np.sqrt(np.diag(np.cov(X.T, aweights=weights_of(case, table), ddof=0))))


def family_of(case: Record) -> Any:
    families, links = sm.families, sm.families.links
    if case["family"] == "negative_binomial":
        return families.NegativeBinomial(alpha=1 / case["theta"])
    if case["family"] == "tweedie":
        return families.Tweedie(var_power=case["power"])
    if case["family"] == "gamma":
        return families.Gamma(links.Log() if case["link"] == "log" else links.InversePower())
    return getattr(families, case["family"].capitalize())()


def by_glum(case: Record, table: Any) -> Record:
    scales = penalty_scales(case, table)
    if "categorical" in case:
        X = table[case["features"]].astype(dict.fromkeys(case["categorical"], "category"))
    else:
        X = table[case["features"]].to_numpy(float) / scales
    model = glum.GeneralizedLinearRegressor(
        family=glum.NegativeBinomialDistribution(1 / case["theta"]) if "theta" in case else case["family"],
        link=case["link"],
        alpha=case["alpha"],
        l1_ratio=case["l1_ratio"],
        gradient_tol=1e-13,
        max_iter=1000,
    ).fit(X, table["y"], sample_weight=weights_of(case, table), offset=offset_of(case, table))
    return {"solver": f"glum {glum.__version__}", "intercept": model.intercept_, "coef": model.coef_ / scales}


def by_statsmodels(case: Record, table: Any) -> Record:
    table = table.loc[table.index.repeat(weights_of(case, table).astype(int))]
    X, y = sm.add_constant(expanded(case, table).to_numpy()), table["y"].to_numpy()
    offset = offset_of(case, table)
    found: Record = {"solver": f"statsmodels {sm.__version__}"}
    if case["family"] == "multinomial":
        fit = sm.MNLogit(y, X).fit(method="newton", tol=1e-13, maxiter=200, disp=False)
        found |= {"intercept": fit.params[0], "coef": fit.params[1:].T, "std_err": fit.bse.T, "p_values": fit.pvalues.T}
        null = 2 * -sum(count * np.log(count / len(y)) for count in np.bincount(y))
        return found | {"deviance": -2 * fit.llf, "null_deviance": null, "aic": fit.aic}

    if case.get("estimate_theta"):
        joint = sm.NegativeBinomial(y, X, offset=offset)
        rough = joint.fit(maxiter=500, disp=False).params
        found["theta"] = 1 / joint.fit(rough, method="newton", tol=1e-13, disp=False).params[-1]
    estimates_dispersion = case["family"] in ("gaussian", "gamma", "tweedie")
    model = sm.GLM(y, X, family_of(case | found), offset=offset)
    fit = model.fit(tol=1e-14, tol_criterion="params", maxiter=200, use_t=estimates_dispersion)
    found |= {"intercept": fit.params[0], "coef": fit.params[1:], "std_err": fit.bse, "p_values": fit.pvalues}
    found |= {"dispersion": fit.scale, "deviance": fit.deviance, "null_deviance": fit.null_deviance}
    if estimates_dispersion:
        found["aic"] = 2 * (X.shape[1] + 1 - model.family.loglike(y, fit.mu, scale=fit.deviance / len(y)))
    else:
        found["aic"] = fit.aic + 2 * ("theta" in found)
    return found


def optimality(case: Record, table: Any) -> Record:
    """The objective at the frozen fit, and its largest violation of the optimality conditions."""
    if case["family"] == "multinomial":
        return {"objective": case["deviance"] / (2 * weights_of(case, table).sum())}
    X, y, family = expanded(case, table).to_numpy(), table["y"].to_numpy(), family_of(case)
    shares, scales = weights_of(case, table) / weights_of(case, table).sum(), penalty_scales(case, table)
    mu = family.link.inverse(case["intercept"] + X @ case["coef"] + offset_of(case, table))
    scaled = case["coef"] * scales
    l1, l2 = case["alpha"] * case["l1_ratio"], case["alpha"] * (1 - case["l1_ratio"])
    slopes = shares * (mu - y) / (family.variance(mu) * family.link.deriv(mu))
    gradient = slopes @ X / scales + l2 * scaled
    violations = np.where(scaled == 0, np.maximum(abs(gradient) - l1, 0), abs(gradient + l1 * np.sign(scaled)))
    return {
        "objective": family.deviance(y, mu, shares) / 2 + l1 * abs(scaled).sum() + l2 / 2 * scaled @ scaled,
        "kkt_residual": max(violations.max(), abs(slopes.sum())),
    }


def frozen(case: Record, in_r: Record) -> Record:
    table = pd.read_csv(FOLDER / case["dataset"])
    in_python = by_glum(case, table) if case["alpha"] else by_statsmodels(case, table)
    # nnet's quasi-Newton method stops short of the last digits, and glum expands categories by itself.
    python_leads = case["family"] == "multinomial" or (case["alpha"] and "categorical" in case)
    first, second = (in_python, in_r) if python_leads else (in_r, in_python)

    differences = {}
    for key in ("intercept", "coef", *COMPARED):
        if key in first and key in second:
            differences[key] = np.abs(np.subtract(first[key], second[key])).max() / np.abs(first[key]).max()
    if not max(differences.values()) <= AGREEMENT:
        sys.exit(f"{case['name']}: {first['solver']} and {second['solver']} disagree: {differences}")

    record = case | {key: value for key, value in first.items() if key != "solver"}
    if "categorical" in case:
        record["coef_names"] = list(expanded(case, table))
    credits = {"produced_by": first["solver"], "cross_checked_with": second["solver"], "rel_diffs": differences}
    return record | optimality(record, table) | credits


def main() -> None:
    write_claims()
    listed = cases()
    rscript = sys.argv[1] if len(sys.argv) > 1 else "Rscript"
    command = [rscript, str(Path(__file__).with_suffix(".R")), str(FOLDER)]
    in_r = json.loads(subprocess.check_output(command, input=json.dumps(listed) + "\n", text=True))
    lines = [json.dumps(frozen(*pair), default=np.ndarray.tolist) for pair in zip(listed, in_r, strict=True)]
    heading = json.dumps({"objective": OBJECTIVE, "notes": NOTES}, indent=1).removesuffix("\n}")
    (FOLDER / "references.json").write_text(heading + ',\n "cases": [\n  ' + ",\n  ".join(lines) + "\n ]\n}\n")


if __name__ == "__main__":
    main()
