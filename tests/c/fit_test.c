/* One fit: its handles, its jobs, and what it refuses. */
#include "check.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void fits_a_lasso(void) {
    ebb_problem problem = base_problem();
    ebb_fit_options options = base_options();
    ebb_model model, stale;
    ebb_fit_result result;
    double coef[2];
    size_t len;

    OK(ebb_fit(&problem, &options, &model, &error));
    OK(ebb_model_copy(model, EBB_COEF, coef, 1, &error));
    OK(ebb_model_result(model, 0, &result, sizeof result, &error));
    CHECK(fabs(coef[0] - 1.6) < 1e-12 && fabs(result.intercept - 1) < 1e-12 && result.converged);
    CHECK(ledger().live_handles == 1 && ledger().live_bytes > 0);

    FAILS(ebb_model_copy(model, EBB_COEF, coef, 2, &error), EBB_INVALID_ARGUMENT, "has 1");
    FAILS(ebb_model_copy(model, EBB_COEF, NULL, 1, &error), EBB_INVALID_ARGUMENT, "dst is NULL");
    FAILS(ebb_model_copy(model, 99, coef, 1, &error), EBB_INVALID_ARGUMENT, "99");
    FAILS(ebb_model_len(model, -1, &len, &error), EBB_INVALID_ARGUMENT, "-1");
    FAILS(ebb_model_len(model, EBB_COEF, NULL, &error), EBB_INVALID_ARGUMENT, "len is NULL");
    CHECK(ebb_model_len(model, EBB_CV_SCORES, &len, &error) == EBB_OK && len == 0);
    FAILS(ebb_model_result(model, 1, &result, sizeof result, &error), EBB_INVALID_ARGUMENT, "fit is 1");
    FAILS(ebb_model_result(model, 0, &result, 8, &error), EBB_INVALID_ARGUMENT, "size 8");
    FAILS(ebb_job_cancel((ebb_job){model.id}, &error), EBB_INVALID_HANDLE, "job");

    stale = model;
    OK(ebb_model_free(&model, &error));
    CHECK(model.id == 0);
    OK(ebb_model_free(&model, &error));
    FAILS(ebb_model_copy(stale, EBB_COEF, coef, 1, &error), EBB_INVALID_HANDLE, "was freed");
    FAILS(ebb_model_free(&stale, &error), EBB_INVALID_HANDLE, "was freed");
    FAILS(ebb_model_free(NULL, &error), EBB_INVALID_ARGUMENT, "NULL");
}

#define REFUSED(change, text)                                                          \
    do {                                                                               \
        ebb_problem p = base_problem();                                                \
        ebb_fit_options o = base_options();                                            \
        change;                                                                        \
        FAILS(ebb_fit(&p, &o, &model, &error), EBB_INVALID_ARGUMENT, text);            \
    } while (0)

static void refuses_bad_fits(void) {
    const double holed[] = {1, 2, NAN, 4};
    ebb_problem problem = base_problem();
    ebb_fit_options options = base_options();
    ebb_model model;

    FAILS(ebb_fit(NULL, &options, &model, &error), EBB_INVALID_ARGUMENT, "problem is NULL");
    FAILS(ebb_fit(&problem, NULL, &model, &error), EBB_INVALID_ARGUMENT, "options is NULL");
    FAILS(ebb_fit(&problem, &options, NULL, &error), EBB_INVALID_ARGUMENT, "model is NULL");
    CHECK(ebb_fit(NULL, NULL, NULL, NULL) == EBB_INVALID_ARGUMENT);
    REFUSED(p.size = 0, "init function");
    REFUSED(p.x = NULL, "x is NULL");
    REFUSED(p.y = NULL, "y is NULL");
    REFUSED(p.weights_len = 4, "weights is NULL");
    REFUSED(p.x = (const char *)p.x + 1, "not aligned");
    REFUSED(p.x = (const void *)64, "not mapped");
    REFUSED(p.x = holed, "X[2, 0] is NaN");
    REFUSED(p.y = holed, "y[2] is NaN");
    REFUSED(p.cols = 2, "takes 8 values, but has 4");
    REFUSED(p.rows = 0, "at least one row");
    REFUSED(p.y_len = 3, "4 rows but y has 3");
    REFUSED(p.targets = 0, "0 targets");
    REFUSED(p.targets = (size_t)1 << 40, "targets");
    REFUSED(p.x_type = 9, "x_type");
    REFUSED(p.x_order = 9, "order");
    REFUSED(p.rows = (size_t)-1, "more than any memory holds");
    REFUSED(p.x_len = p.rows = (size_t)1 << 40, "not mapped");
    REFUSED(o.alpha = NAN, "alpha is NaN");
    REFUSED(o.max_iter = 0, "max_iter");
    REFUSED(p.offset_len = 4, "offset is NULL");
    REFUSED((p.offset = p.y, p.offset_len = 3), "offset has 3");
    REFUSED(o.size = 0, "init function");
    REFUSED(o.family = 99, "family");
    REFUSED(o.link = 99, "link");
    REFUSED(o.link = EBB_LINK_PROBIT, "probit");
    REFUSED(o.stopping = 99, "stopping");
    REFUSED(o.memory_limit = -1, "memory_limit");
    REFUSED(o.lower_len = 1, "lower is NULL");
    REFUSED((o.penalty_factor = p.y, o.penalty_factor_len = 2), "penalty_factor has 2");
    REFUSED((o.start = p.y, o.start_len = 2), "warm start has 2");
    REFUSED((o.start_intercepts = p.y, o.start_intercepts_len = 2), "warm start has 2");
    REFUSED(o.family = EBB_BINOMIAL, "y[0] is 2");
}

/* Pages that are never touched cost nothing, so the data can be huge. */
static void refuses_a_fit_beyond_memory(void) {
    const size_t count = (size_t)1 << 24, targets = (size_t)1 << 18;
    ebb_problem problem = base_problem();
    ebb_fit_options options = base_options();
    ebb_model model;
    double *zeros = calloc(count, sizeof *zeros);

    options.memory_limit = 1;
    FAILS(ebb_fit(&problem, &options, &model, &error), EBB_OUT_OF_MEMORY, "memory_limit");

    options.memory_limit = 0;
    problem.x = problem.y = zeros;
    problem.rows = 1;
    problem.cols = problem.x_len = count;
    problem.targets = problem.y_len = targets;
    FAILS(ebb_fit(&problem, &options, &model, &error), EBB_OUT_OF_MEMORY, "32.0 TiB more is needed");
    free(zeros);
}

static void waits_for_and_cancels_a_fit(void) {
    enum { side = 3000 };
    ebb_problem problem = base_problem();
    ebb_fit_options options = base_options();
    ebb_job job;
    ebb_model model;
    double *values = malloc(sizeof *values * side * side);

    OK(ebb_fit_start(&problem, &options, &job, &error));
    OK(ebb_job_wait(job, -1, &error));
    OK(ebb_job_model(job, &model, &error));
    OK(ebb_model_free(&model, &error));
    FAILS(ebb_job_model(job, &model, &error), EBB_INVALID_ARGUMENT, "has been taken");
    OK(ebb_job_free(&job, &error));

    for (int i = 0; i < side * side; i++) values[i] = rand() % 1000;
    problem.x = problem.y = values;
    problem.x_len = side * side;
    problem.rows = problem.cols = problem.y_len = side;
    options.alpha = 1e-6;
    options.tol = 1e-14;
    OK(ebb_fit_start(&problem, &options, &job, &error));
    CHECK(ebb_job_wait(job, 0, &error) == EBB_PENDING && !error);
    OK(ebb_job_cancel(job, &error));
    CHECK(ebb_job_wait(job, -1, &error) == EBB_CANCELLED);
    CHECK(ledger().live_bytes == 0);
    OK(ebb_job_free(&job, &error));
    free(values);
}

static void *fit_many_times(void *wrong) {
    ebb_problem problem = base_problem();
    ebb_fit_options options = base_options();
    for (int i = 0; i < 200; i++) {
        ebb_model model;
        double coef = 0;
        ebb_fit(&problem, &options, &model, NULL);
        ebb_model_copy(model, EBB_COEF, &coef, 1, NULL);
        *(int *)wrong += ebb_model_free(&model, NULL) != EBB_OK || fabs(coef - 1.6) > 1e-12;
    }
    return NULL;
}

static void fits_from_threads(void) {
    pthread_t threads[4];
    int wrong[4] = {0};
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, fit_many_times, &wrong[i]);
    for (int i = 0; i < 4; i++) CHECK(pthread_join(threads[i], NULL) == 0 && wrong[i] == 0);
}

static void refuses_a_forked_child(void) {
    ebb_ledger now;
    int status = -1;
    if (fork() == 0) _exit(ebb_memory(&now, sizeof now, &error));
    wait(&status);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == EBB_FORKED);
}

void test_fits(void) {
    fits_a_lasso();
    refuses_bad_fits();
    refuses_a_fit_beyond_memory();
    waits_for_and_cancels_a_fit();
    fits_from_threads();
    refuses_a_forked_child();
}
