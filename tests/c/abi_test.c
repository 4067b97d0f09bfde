/* The C ABI, used with no Python. Run with the argument "trial", this program is one isolated trial. */
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ebbtide.h"

static int passed, failed;
static ebb_error *error;
static const char *self;

static void check(int holds, const char *what, int line) {
    if (holds) {
        passed++;
    } else {
        failed++;
        printf("FAILED line %d: %s [%s]\n", line, what, ebb_error_message(error));
    }
    ebb_error_free(&error);
}

#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) CHECK((call) == EBB_OK)
#define FAILS(call, status, text) CHECK((call) == (status) && strstr(ebb_error_message(error), text))

static const double x[] = {1, 2, 3, 4}, y[] = {2, 4, 6, 8};
static const char rate[] = "{\"name\": \"rate\", \"type\": \"float\", \"min\": -1, \"max\": 1}";

static ebb_problem base_problem(void) {
    ebb_problem problem;
    ebb_problem_init(&problem, sizeof problem);
    problem.x = x;
    problem.y = y;
    problem.x_len = problem.y_len = problem.rows = 4;
    problem.cols = 1;
    return problem;
}

static ebb_fit_options base_options(void) {
    ebb_fit_options options;
    ebb_fit_options_init(&options, sizeof options);
    options.alpha = 0.5;
    return options;
}

static ebb_ledger ledger(void) {
    ebb_ledger now = {-1, -1, -1, -1};
    ebb_memory(&now, sizeof now, NULL);
    return now;
}

static void fits_a_lasso(void) {
    ebb_problem problem = base_problem();
    ebb_fit_options options = base_options();
    ebb_model model, stale;
    ebb_fit_result result;
    double coef[2];

    OK(ebb_fit(&problem, &options, &model, &error));
    OK(ebb_model_coef(model, coef, 1, &error));
    OK(ebb_model_result(model, 0, &result, sizeof result, &error));
    CHECK(fabs(coef[0] - 1.6) < 1e-12 && fabs(result.intercept - 1) < 1e-12 && result.converged);
    CHECK(ledger().live_handles == 1 && ledger().live_bytes > 0);

    FAILS(ebb_model_coef(model, coef, 2, &error), EBB_INVALID_ARGUMENT, "has 1 coefficients");
    FAILS(ebb_model_coef(model, NULL, 1, &error), EBB_INVALID_ARGUMENT, "dst is NULL");
    FAILS(ebb_model_result(model, 1, &result, sizeof result, &error), EBB_INVALID_ARGUMENT, "target is 1");
    FAILS(ebb_model_result(model, 0, &result, 8, &error), EBB_INVALID_ARGUMENT, "size 8");
    FAILS(ebb_job_cancel((ebb_job){model.id}, &error), EBB_INVALID_HANDLE, "job");

    stale = model;
    OK(ebb_model_free(&model, &error));
    CHECK(model.id == 0);
    OK(ebb_model_free(&model, &error));
    FAILS(ebb_model_coef(stale, coef, 1, &error), EBB_INVALID_HANDLE, "was freed");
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
    REFUSED(p.x = (const char *)x + 1, "not aligned");
    REFUSED(p.x = (const void *)64, "not mapped");
    REFUSED(p.x = holed, "X[2, 0] is NaN");
    REFUSED(p.y = holed, "y[2] is NaN");
    REFUSED(p.cols = 2, "takes 8 values, but has 4");
    REFUSED(p.rows = 0, "at least one row");
    REFUSED(p.y_len = 3, "4 rows but y has 3");
    REFUSED(p.targets = 0, "no target");
    REFUSED(p.targets = (size_t)1 << 40, "targets");
    REFUSED(p.x_type = 9, "x_type");
    REFUSED(p.x_order = 9, "order");
    REFUSED(p.rows = (size_t)-1, "more than any memory holds");
    REFUSED(p.x_len = p.rows = (size_t)1 << 40, "not mapped");
    REFUSED(o.alpha = NAN, "alpha is NaN");
    REFUSED(o.max_iter = 0, "max_iter");
}

/* Pages that are never touched cost nothing, so the data can be huge. */
static void refuses_a_fit_beyond_memory(void) {
    const size_t count = (size_t)1 << 21;
    ebb_problem problem = base_problem();
    ebb_fit_options options = base_options();
    ebb_model model;
    double *zeros = calloc(count, sizeof *zeros);

    problem.x = problem.y = zeros;
    problem.rows = 1;
    problem.cols = problem.x_len = problem.targets = problem.y_len = count;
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
        ebb_model_coef(model, &coef, 1, NULL);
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

static void drives_a_study(void) {
    ebb_study study;
    ebb_trial trial;
    ebb_progress progress;
    double value, best = INFINITY;
    size_t needed;
    char text[16], *snapshot;
    int resumed = 0, refused = 0;

    OK(ebb_study_open("{\"max_epochs\": 9, \"seed\": 0}", &study, &error));
    while (ebb_study_ask(study, &trial, sizeof trial, NULL) == EBB_OK) {
        refused += ebb_study_declare_number(study, trial.number, rate, &value, NULL) != EBB_OK;
        resumed += trial.start_epoch > 0 && access(trial.resume_from, R_OK) == 0;
        fclose(fopen(trial.checkpoint, "w"));
        refused += ebb_study_report(study, trial.number, value * value, NULL) != EBB_OK;
        refused += ebb_study_tell(study, trial.number, NULL, NULL) != EBB_OK;
        if (trial.end_epoch == 9) best = fmin(best, value * value);
    }
    CHECK(ebb_study_ask(study, &trial, sizeof trial, &error) == EBB_DONE && !error);
    OK(ebb_study_progress(study, &progress, sizeof progress, &error));
    CHECK(refused == 0 && resumed == 3 + 1 + 1 && progress.finished == 13 + 6 + 3 && progress.best == best);

    FAILS(ebb_study_snapshot(study, text, sizeof text, &needed, &error), EBB_BUFFER_TOO_SMALL, "needs");
    snapshot = malloc(needed);
    OK(ebb_study_snapshot(study, snapshot, needed, NULL, &error));
    CHECK(strlen(snapshot) + 1 == needed && strstr(snapshot, "\"best\":{"));
    free(snapshot);
    OK(ebb_study_free(&study, &error));
}

static void refuses_bad_study_calls(void) {
    const char *word = "{\"name\": \"word\", \"type\": \"fixed\", \"values\": [\"adam\"]}";
    ebb_study study;
    ebb_trial trial, next;
    double value;
    char text[16];

    FAILS(ebb_study_open(NULL, &study, &error), EBB_INVALID_ARGUMENT, "options is NULL");
    FAILS(ebb_study_open("{", &study, &error), EBB_INVALID_ARGUMENT, "bad JSON");
    FAILS(ebb_study_open("{\"max_epoch\": 9}", &study, &error), EBB_INVALID_ARGUMENT, "max_epoch");
    FAILS(ebb_study_ask(study, &trial, sizeof trial, &error), EBB_INVALID_HANDLE, "study 0");
    FAILS(ebb_study_load("/dev/null/none", text, sizeof text, NULL, &error), EBB_SYSTEM_ERROR, "not a directory");

    OK(ebb_study_open("{\"max_epochs\": 3, \"max_trials\": 1}", &study, &error));
    FAILS(ebb_study_ask(study, NULL, sizeof trial, &error), EBB_INVALID_ARGUMENT, "dst is NULL");
    OK(ebb_study_ask(study, &trial, sizeof trial, &error));
    CHECK(ebb_study_ask(study, &next, sizeof next, &error) == EBB_PENDING);
    CHECK(ebb_study_declare(study, trial.number, word, text, sizeof text, NULL, &error) == EBB_OK && !strcmp(text, "\"adam\""));
    FAILS(ebb_study_declare_number(study, trial.number, word, &value, &error), EBB_INVALID_ARGUMENT, "is text");
    FAILS(ebb_study_declare_number(study, trial.number, NULL, &value, &error), EBB_INVALID_ARGUMENT, "param is NULL");
    FAILS(ebb_study_tell(study, 99, NULL, &error), EBB_INVALID_ARGUMENT, "trial 99 is not running");
    OK(ebb_study_fail(study, trial.number, "it diverged", &error));
    FAILS(ebb_study_ask(study, &next, sizeof next, &error), EBB_ALL_FAILED, "it diverged");
    FAILS(ebb_run(study, "{\"command\": [\"/no/such/program\"]}", &error), EBB_INVALID_ARGUMENT, "no such program");
    OK(ebb_study_free(&study, &error));
}

static int be_a_trial(void) {
    FILE *channel = fdopen(3, "r");
    char line[5 * EBB_PATH_MAX];
    double value;
    if (!fgets(line, sizeof line, channel)) return 1;
    dprintf(3, "{\"declare\": %s}\n", rate);
    if (fscanf(channel, "{\"value\":%lf}", &value) != 1) return 2;
    dprintf(3, "{\"report\": %.17g}\n", value * value);
    return 0;
}

static void runs_trials_as_processes(void) {
    ebb_study study;
    ebb_progress progress;
    char options[EBB_PATH_MAX];

    snprintf(options, sizeof options, "{\"command\": [\"%s\", \"trial\"], \"workers\": 2}", self);
    OK(ebb_study_open("{\"max_epochs\": 9, \"seed\": 0}", &study, &error));
    OK(ebb_run(study, options, &error));
    OK(ebb_study_progress(study, &progress, sizeof progress, &error));
    CHECK(progress.finished == 22 && progress.best < 0.1);
    OK(ebb_study_free(&study, &error));
}

static void freeing_a_study_cancels_its_run(void) {
    ebb_study study;
    ebb_job job;

    OK(ebb_study_open("{\"max_epochs\": 9}", &study, &error));
    OK(ebb_run_start(study, "{\"command\": [\"sleep\", \"600\"]}", &job, &error));
    CHECK(ebb_job_wait(job, 0.2, &error) == EBB_PENDING);
    OK(ebb_study_free(&study, &error));
    CHECK(ebb_job_wait(job, -1, &error) == EBB_CANCELLED);
    OK(ebb_job_free(&job, &error));
    CHECK(waitpid(-1, NULL, WNOHANG) == -1);
}

int main(int argc, char **argv) {
    if (argc > 1) return be_a_trial();
    self = argv[0];
    alarm(120);

    CHECK(ebb_abi_version() == EBB_ABI_VERSION);
    fits_a_lasso();
    refuses_bad_fits();
    refuses_a_fit_beyond_memory();
    waits_for_and_cancels_a_fit();
    fits_from_threads();
    refuses_a_forked_child();
    drives_a_study();
    refuses_bad_study_calls();
    runs_trials_as_processes();
    freeing_a_study_cancels_its_run();
    CHECK(ledger().live_bytes == 0 && ledger().live_handles == 0);

    printf("%d passed, %d failed\n", passed, failed);
    return failed > 0;
}
