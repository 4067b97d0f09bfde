/* GLMs of two groups, whose fitted means are the groups' own. */
#include "check.h"

static const double group[] = {0, 0, 0, 0, 1, 1, 1, 1}, counts[] = {1, 3, 2, 2, 4, 8, 6, 6};

static ebb_problem two_groups(const double *y) {
    ebb_problem problem = base_problem();
    problem.x = group;
    problem.y = y;
    problem.x_len = problem.y_len = problem.rows = 8;
    return problem;
}

static ebb_fit_options unpenalized(int32_t family) {
    ebb_fit_options options = base_options();
    options.family = family;
    options.alpha = 0;
    options.tol = 1e-12;
    options.stopping = EBB_STOP_RELATIVE;
    return options;
}

static double poisson_deviance(double first_mean, double second_mean) {
    double sum = 0;
    for (int i = 0; i < 8; i++) {
        double mean = i < 4 ? first_mean : second_mean;
        sum += 2 * (counts[i] * log(counts[i] / mean) - counts[i] + mean);
    }
    return sum;
}

static void infers_a_poisson_rate(void) {
    ebb_problem problem = two_groups(counts);
    ebb_fit_options options = unpenalized(EBB_POISSON);
    ebb_model model;
    ebb_fit_result result;
    double coef = 0, errors[2] = {0}, p_values[2] = {0}, likelihood = 0;

    options.inference = 1;
    OK(ebb_fit(&problem, &options, &model, &error));
    OK(ebb_model_copy(model, EBB_COEF, &coef, 1, &error));
    OK(ebb_model_copy(model, EBB_STD_ERRORS, errors, 2, &error));
    OK(ebb_model_copy(model, EBB_P_VALUES, p_values, 2, &error));
    result = result_of(model, 0);
    OK(ebb_model_free(&model, &error));

    /* The variance of a log count is one over the count. */
    NEAR(result.intercept, log(2));
    NEAR(coef, log(3));
    NEAR(errors[0], sqrt(1. / 8));
    NEAR(errors[1], sqrt(1. / 8 + 1. / 24));
    NEAR(p_values[1], erfc(log(3) * sqrt(3)));
    NEAR(result.deviance, poisson_deviance(2, 6));
    NEAR(result.null_deviance, poisson_deviance(4, 4));
    for (int i = 0; i < 8; i++) likelihood += counts[i] * log(i < 4 ? 2 : 6) - (i < 4 ? 2 : 6) - lgamma(counts[i] + 1);
    NEAR(result.log_likelihood, likelihood);
    NEAR(result.aic, 4 - 2 * likelihood);
    CHECK(result.converged && result.kkt <= 1e-12 && result.dispersion == 1 && result.residual_df == 6);
    CHECK(isnan(result.gap) && isnan(result.theta) && result.rank == -1);
}

static void predicts_and_scores(void) {
    const double coef = log(3), intercept = log(2), offset[] = {0, 0, 0, 0, -coef, -coef, -coef, -coef};
    ebb_coefficients fit = {&coef, &intercept, 1, 1};
    ebb_problem problem = two_groups(counts);
    ebb_fit_options options = unpenalized(EBB_POISSON);
    double means[8] = {0}, deviance = 0;

    OK(ebb_predict(&problem, &options, &fit, means, 8, &error));
    NEAR(means[0], 2);
    NEAR(means[7], 6);
    problem.offset = offset;
    problem.offset_len = 8;
    OK(ebb_deviance(&problem, &options, &fit, &deviance, &error));
    NEAR(deviance, poisson_deviance(2, 2));

    problem.y = NULL;
    problem.y_len = 0;
    OK(ebb_predict(&problem, &options, &fit, means, 8, &error));
    NEAR(means[7], 2);
    FAILS(ebb_deviance(&problem, &options, &fit, &deviance, &error), EBB_INVALID_ARGUMENT, "y ");

    problem = two_groups(counts);
    FAILS(ebb_predict(NULL, &options, &fit, means, 8, &error), EBB_INVALID_ARGUMENT, "problem is NULL");
    FAILS(ebb_predict(&problem, NULL, &fit, means, 8, &error), EBB_INVALID_ARGUMENT, "options is NULL");
    FAILS(ebb_predict(&problem, &options, NULL, means, 8, &error), EBB_INVALID_ARGUMENT, "fit is NULL");
    FAILS(ebb_predict(&problem, &options, &fit, NULL, 8, &error), EBB_INVALID_ARGUMENT, "dst is NULL");
    FAILS(ebb_predict(&problem, &options, &fit, means, 7, &error), EBB_INVALID_ARGUMENT, "7");
    FAILS(ebb_deviance(&problem, &options, &fit, NULL, &error), EBB_INVALID_ARGUMENT, "deviance is NULL");
    options.family = EBB_NEGATIVE_BINOMIAL;
    FAILS(ebb_deviance(&problem, &options, &fit, &deviance, &error), EBB_INVALID_ARGUMENT, "theta");
    options.family = EBB_POISSON;
    fit.coef = counts;
    fit.coef_len = 2;
    FAILS(ebb_predict(&problem, &options, &fit, means, 8, &error), EBB_INVALID_ARGUMENT, "2");
    fit.coef = NULL;
    FAILS(ebb_predict(&problem, &options, &fit, means, 8, &error), EBB_INVALID_ARGUMENT, "coef is NULL");
}

static void fits_three_classes(void) {
    const double classes[] = {0, 0, 1, 2, 0, 1, 2, 2};
    ebb_problem problem = two_groups(classes);
    ebb_fit_options options = unpenalized(EBB_MULTINOMIAL);
    ebb_model model;
    double coef[3] = {0}, intercepts[3] = {0}, shares[8][3] = {{0}};
    ebb_coefficients fit = {coef, intercepts, 3, 3};

    OK(ebb_fit(&problem, &options, &model, &error));
    OK(ebb_model_copy(model, EBB_COEF, coef, 3, &error));
    OK(ebb_model_copy(model, EBB_INTERCEPTS, intercepts, 3, &error));
    OK(ebb_model_free(&model, &error));
    OK(ebb_predict(&problem, &options, &fit, (double *)shares, 8 * 3, &error));
    NEAR(shares[0][0], 0.5);
    NEAR(shares[7][0], 0.25);
    NEAR(shares[7][2], 0.5);
}

static void flags_separable_classes(void) {
    ebb_problem problem = two_groups(group);
    ebb_fit_options options = unpenalized(EBB_BINOMIAL);
    ebb_model model;

    OK(ebb_fit(&problem, &options, &model, &error));
    CHECK(result_of(model, 0).separable == 1);
    OK(ebb_model_free(&model, &error));
}

static void keeps_within_a_bound(void) {
    const double upper = log(2);
    ebb_problem problem = two_groups(counts);
    ebb_fit_options options = unpenalized(EBB_POISSON);
    ebb_model model;

    options.upper = &upper;
    options.upper_len = 1;
    OK(ebb_fit(&problem, &options, &model, &error));
    NEAR(result_of(model, 0).deviance, poisson_deviance(8. / 3, 16. / 3));
    OK(ebb_model_free(&model, &error));
}

void test_glms(void) {
    infers_a_poisson_rate();
    predicts_and_scores();
    fits_three_classes();
    flags_separable_classes();
    keeps_within_a_bound();
}
