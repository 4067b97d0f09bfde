/* The base problem, with a column of zeros before its own, as a sparse matrix and through a row reader. */
#include "check.h"

static void gives_the_base_fit(const ebb_problem *problem) {
    ebb_fit_options options = base_options();
    ebb_model model;
    double coef[2] = {NAN, NAN}, intercept = NAN, means[4] = {0};
    ebb_coefficients fit = {coef, &intercept, 2, 1};

    OK(ebb_fit(problem, &options, &model, &error));
    OK(ebb_model_copy(model, EBB_COEF, coef, 2, &error));
    OK(ebb_model_copy(model, EBB_INTERCEPTS, &intercept, 1, &error));
    OK(ebb_model_free(&model, &error));
    CHECK(coef[0] == 0);
    NEAR(coef[1], 1.6);
    NEAR(intercept, 1);
    OK(ebb_predict(problem, &options, &fit, means, 4, &error));
    NEAR(means[3], 7.4);
}

static ebb_problem csr_problem(void) {
    static const int32_t indices[] = {1, 1, 1, 1}, starts[] = {0, 1, 2, 3, 4};
    ebb_problem problem = base_problem();
    problem.cols = 2;
    problem.x_order = EBB_CSR;
    problem.indices = indices;
    problem.indices_len = 4;
    problem.starts = starts;
    problem.starts_len = 5;
    return problem;
}

static void fits_sparse_matrices(void) {
    const float values[] = {4, 1, 1.5f, 2, 1.5f};
    const int64_t unsorted_and_repeated[] = {3, 0, 2, 1, 2}, starts[] = {0, 0, 5};
    ebb_problem problem = csr_problem();
    gives_the_base_fit(&problem);

    problem.x_order = EBB_CSC;
    problem.x_type = EBB_FLOAT32;
    problem.index_type = EBB_INT64;
    problem.x = values;
    problem.indices = unsorted_and_repeated;
    problem.x_len = problem.indices_len = 5;
    problem.starts = starts;
    problem.starts_len = 3;
    gives_the_base_fit(&problem);
}

#define REFUSED(change, text)                                                                  \
    do {                                                                                       \
        ebb_problem p = csr_problem();                                                         \
        change;                                                                                \
        FAILS(ebb_fit(&p, &options, &model, &error), EBB_INVALID_ARGUMENT, text);              \
        FAILS(ebb_predict(&p, &options, &fit, means, 4, &error), EBB_INVALID_ARGUMENT, text);  \
    } while (0)

static void refuses_bad_sparse_matrices(void) {
    const int32_t beyond[] = {1, 1, 2, 1}, negative[] = {1, -1, 1, 1};
    const int32_t falling[] = {0, 3, 2, 3, 4}, overlong[] = {0, 1, 2, 3, 9}, early[] = {-1, 1, 2, 3, 4};
    const double holed[] = {1, 2, NAN, 4}, ones[] = {1, 1};
    ebb_coefficients fit = {ones, ones, 2, 1};
    ebb_fit_options options = base_options();
    ebb_model model;
    double means[4];

    REFUSED(p.indices = NULL, "indices is NULL");
    REFUSED(p.starts = NULL, "starts is NULL");
    REFUSED(p.index_type = 9, "index_type");
    REFUSED(p.indices_len = 3, "3");
    REFUSED(p.starts_len = 4, "4");
    REFUSED(p.indices = beyond, "2");
    REFUSED(p.indices = negative, "-1");
    REFUSED(p.starts = falling, "from entry 3 to 2");
    REFUSED(p.starts = overlong, "9");
    REFUSED(p.starts = early, "-1");
    REFUSED(p.x = holed, "X[2, 1] is NaN");
}

/* The context counts down the calls that succeed. */
static int32_t read_rows(void *context, size_t first, size_t count, double *dst) {
    for (size_t row = 0; row < count; row++) {
        dst[2 * row] = 0;
        dst[2 * row + 1] = (double)(first + row + 1);
    }
    return --*(int *)context < 0 ? 7 : 0;
}

static void fits_through_a_row_reader(void) {
    ebb_problem problem = base_problem();
    ebb_fit_options options = base_options();
    ebb_model model;
    int calls_left = 1000;

    problem.x = NULL;
    problem.x_len = 0;
    problem.cols = 2;
    problem.x_order = EBB_ROW_READER;
    FAILS(ebb_fit(&problem, &options, &model, &error), EBB_INVALID_ARGUMENT, "read_rows is NULL");

    problem.read_rows = read_rows;
    problem.read_context = &calls_left;
    gives_the_base_fit(&problem);

    calls_left = 0;
    FAILS(ebb_fit(&problem, &options, &model, &error), EBB_SYSTEM_ERROR, "7");
    CHECK(calls_left == -1 && ledger().live_bytes == 0);
}

void test_data(void) {
    fits_sparse_matrices();
    refuses_bad_sparse_matrices();
    fits_through_a_row_reader();
}
