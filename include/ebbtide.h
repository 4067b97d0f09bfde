/* ebbtide: model fitting and Hyperband search that give their memory back.
 *
 * Errors.  A fallible call returns a status. Its last argument may be NULL;
 *   otherwise it receives NULL or, on failure, an error that the caller frees
 *   with ebb_error_free. EBB_PENDING and EBB_DONE are answers and carry no error.
 * Handles.  Each has its own type, and {0} is none. Ids are never reused, so a
 *   stale one gives EBB_INVALID_HANDLE. A free takes the handle's address, zeroes
 *   it, and waits for calls that are using it. Freeing {0} does nothing.
 * Memory.  Inputs are borrowed for the call, unless a function says otherwise.
 *   Outputs go to the caller's buffers.
 * Text.  UTF-8, ended by NUL. A call that returns text takes dst and capacity,
 *   and stores the bytes that it needs, NUL included, in *needed (may be NULL).
 *   If they do not fit it returns EBB_BUFFER_TOO_SMALL; call it again.
 * Structs.  They only grow. Set an input up with its init function; pass the
 *   sizeof of an output.
 * Threads.  Every function is thread-safe.
 * Processes.  After fork() without exec, calls in the child give EBB_FORKED.
 *   Signal handlers installed after the library loads need SA_ONSTACK. The
 *   library cannot be unloaded.
 */
#ifndef EBBTIDE_H
#define EBBTIDE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EBB_ABI_VERSION 1

/* The library's EBB_ABI_VERSION. A higher one keeps all that a lower one has. */
uint32_t ebb_abi_version(void);

/* ---- Errors ------------------------------------------------------------- */

typedef int32_t ebb_status;
enum {
    EBB_OK = 0,
    EBB_PENDING = 1, /* not yet: the job runs, or the next trial depends on running ones */
    EBB_DONE = 2,    /* the study has no more trials */
    EBB_INVALID_ARGUMENT = 3,
    EBB_INVALID_HANDLE = 4,
    EBB_BUFFER_TOO_SMALL = 5,
    EBB_OUT_OF_MEMORY = 6,
    EBB_CANCELLED = 7,
    EBB_FORKED = 8,
    EBB_LOCKED = 9,        /* another search has the directory open */
    EBB_DAMAGED = 10,      /* a study's journal fails its checks */
    EBB_ALL_FAILED = 11,   /* the search gave up; the message has the last trial's error */
    EBB_SYSTEM_ERROR = 12, /* a file or a process failed */
    EBB_INTERNAL = 13      /* a bug in ebbtide */
};

typedef struct ebb_error ebb_error;

/* What went wrong. The text belongs to the error; it is "" for NULL. */
const char *ebb_error_message(const ebb_error *error);

/* Frees *error, if there is one, and sets it to NULL. */
void ebb_error_free(ebb_error **error);

/* ---- The ledger --------------------------------------------------------- */

typedef struct ebb_ledger {
    int64_t live_bytes;   /* held now, by running fits and by models */
    int64_t peak_bytes;   /* the most that live_bytes has been */
    int64_t live_handles; /* models, jobs and studies not yet freed */
    int64_t rss;          /* the whole process's bytes in RAM */
} ebb_ledger;

ebb_status ebb_memory(ebb_ledger *dst, size_t size, ebb_error **error);

/* ---- Jobs: work that runs on the library's threads ---------------------- */

typedef struct ebb_job { uint64_t id; } ebb_job;

/* Waits up to `seconds`, or for good if that is negative. Returns EBB_PENDING
 * while the job runs, and from then on its outcome. */
ebb_status ebb_job_wait(ebb_job job, double seconds, ebb_error **error);

/* Asks the job to stop, and returns at once. Its outcome is then EBB_CANCELLED,
 * unless it had already ended. */
ebb_status ebb_job_cancel(ebb_job job, ebb_error **error);

/* Cancels the job, waits until it has stopped, and frees all that it holds. */
ebb_status ebb_job_free(ebb_job *job, ebb_error **error);

/* ---- Fitting ------------------------------------------------------------ */

enum { EBB_FLOAT64 = 0, EBB_FLOAT32 = 1 };
enum { EBB_ROW_MAJOR = 0, EBB_COL_MAJOR = 1 };

/* The data of a fit, which is never changed. Lengths count values, not bytes. */
typedef struct ebb_problem {
    size_t size;
    const void *x;
    size_t x_len;
    size_t rows, cols;
    size_t stride;   /* from one row (or column) to the next; 0 for no gap */
    int32_t x_type;  /* EBB_FLOAT64 */
    int32_t x_order; /* EBB_ROW_MAJOR */
    const double *y; /* `rows` values for each target, one target after another */
    size_t y_len;
    size_t targets;        /* 1 */
    const double *weights; /* one per row, or NULL */
    size_t weights_len;
} ebb_problem;

/* A fit minimizes
 *   sum_i w_i (y_i - intercept - x_i.b)^2 / (2 sum_i w_i)
 *     + alpha * (l1_ratio * |b|_1 + (1 - l1_ratio)/2 * |b|_2^2).
 * It ends when no coefficient would move by over tol times the largest, and the
 * duality gap is at most tol times the variance of y. */
typedef struct ebb_fit_options {
    size_t size;
    double alpha;          /* 1 */
    double l1_ratio;       /* 1, the Lasso; 0 is ridge regression */
    double tol;            /* 1e-4 */
    int64_t max_iter;      /* 1000 sweeps */
    int64_t threads;       /* 0, for every core */
    int32_t fit_intercept; /* 1 */
    int32_t positive;      /* 0; 1 allows no negative coefficient */
    const double *start;   /* a warm start, laid out as by ebb_model_coef, or NULL */
    size_t start_len;
} ebb_fit_options;

/* Set the defaults shown above. Call as ebb_problem_init(&problem, sizeof problem). */
void ebb_problem_init(ebb_problem *problem, size_t size);
void ebb_fit_options_init(ebb_fit_options *options, size_t size);

typedef struct ebb_model { uint64_t id; } ebb_model;

/* Fits, and gives a model that the caller frees. All scratch memory is back with
 * the OS on return. Running out of iterations is no error: see `converged`. */
ebb_status ebb_fit(const ebb_problem *problem, const ebb_fit_options *options, ebb_model *model, ebb_error **error);

/* Starts the same fit as a job, which the caller frees. The two structs are
 * copied, but the arrays they point to are borrowed until the job has ended. */
ebb_status ebb_fit_start(const ebb_problem *problem, const ebb_fit_options *options, ebb_job *job, ebb_error **error);

/* Waits for a fit, and hands its model to the caller, once. */
ebb_status ebb_job_model(ebb_job job, ebb_model *model, ebb_error **error);

/* Copies the coefficients, one target after another. len must be targets * cols. */
ebb_status ebb_model_coef(ebb_model model, double *dst, size_t len, ebb_error **error);

typedef struct ebb_fit_result {
    double intercept;
    double gap; /* bounds how far the objective is above its minimum */
    int64_t iterations;
    int64_t converged; /* 0 if the fit ended short of tol */
} ebb_fit_result;

/* Copies the rest of the result for one target, counted from 0. */
ebb_status ebb_model_result(ebb_model model, size_t target, ebb_fit_result *dst, size_t size, ebb_error **error);

ebb_status ebb_model_free(ebb_model *model, ebb_error **error);

/* ---- Studies ------------------------------------------------------------ */

typedef struct ebb_study { uint64_t id; } ebb_study;

/* Starts a study, or resumes the one in its directory. The caller frees it.
 * options is a JSON object in which only max_epochs is required:
 *   {"max_epochs": 27, "min_epochs": 1, "factor": 3, "direction": "min",
 *    "scheduler": "hyperband", "sampler": "auto", "seed": 0, "iterations": 1,
 *    "max_trials": 50, "epoch_budget": 1000, "timeout": 3600,
 *    "retries": 0, "max_errors_in_a_row": 3, "keep_checkpoints": 5,
 *    "directory": "runs/net", "overwrite": false}
 * With no directory, a temporary one lasts until the study is freed. */
ebb_status ebb_study_open(const char *options, ebb_study *study, ebb_error **error);

#define EBB_PATH_MAX 4096

/* One configuration, to be trained from start_epoch up to end_epoch. */
typedef struct ebb_trial {
    int64_t number;
    int64_t config_id;
    int64_t start_epoch; /* 0 unless there is a checkpoint to resume from */
    int64_t end_epoch;
    int64_t seed;                   /* below 2^32 */
    char directory[EBB_PATH_MAX];   /* for the configuration's files, across its rungs */
    char checkpoint[EBB_PATH_MAX];  /* save here, and the next rung resumes from it */
    char resume_from[EBB_PATH_MAX]; /* or "" */
} ebb_trial;

/* Starts the next trial. Never blocks: it returns EBB_PENDING if running trials
 * must be told first, and EBB_DONE at the end. */
ebb_status ebb_study_ask(ebb_study study, ebb_trial *dst, size_t size, ebb_error **error);

/* Declares a parameter, and gives a running trial's value for it as JSON, which
 * is null if its conditions do not hold. Asking again gives the same value.
 *   {"name": "rate", "type": "float", "min": 1e-4, "max": 0.1, "sampling": "log"}
 *   {"name": "units", "type": "int", "min": 32, "max": 256, "step": 32}
 *   {"name": "kind", "type": "choice", "values": ["sgd", "adam"]}
 *   {"name": "batch", "type": "fixed", "values": [64]}
 *   {"name": "nesterov", "type": "boolean", "conditions": [{"name": "kind", "values": ["sgd"]}]} */
ebb_status ebb_study_declare(ebb_study study, int64_t trial, const char *param,
                             char *dst, size_t capacity, size_t *needed, ebb_error **error);

/* The same for a value that is not text. A boolean is 0 or 1, and null is NaN. */
ebb_status ebb_study_declare_number(ebb_study study, int64_t trial, const char *param, double *value, ebb_error **error);

/* Adds a value, usually one per epoch, to a running trial's history. */
ebb_status ebb_study_report(ebb_study study, int64_t trial, double value, ebb_error **error);

/* Ends a trial with *value or, if that is NULL, its last report. One that is not
 * finite fails the trial. The result is on the disk on return. */
ebb_status ebb_study_tell(ebb_study study, int64_t trial, const double *value, ebb_error **error);

/* Ends a trial as failed. The search goes on. */
ebb_status ebb_study_fail(ebb_study study, int64_t trial, const char *cause, ebb_error **error);

typedef struct ebb_progress {
    int64_t finished, running;
    int64_t failed;  /* those of finished that did not complete */
    int64_t planned; /* an upper bound on finished, or 0 if none is known */
    double best;     /* the best value at the highest rung so far, or NaN */
} ebb_progress;

ebb_status ebb_study_progress(ebb_study study, ebb_progress *dst, size_t size, ebb_error **error);

/* Gives {"directory", "options", "space", "trials", "best"} as JSON; see docs/c-and-go.md. */
ebb_status ebb_study_snapshot(ebb_study study, char *dst, size_t capacity, size_t *needed, ebb_error **error);

/* The same for the study in a directory, even while another process runs it. */
ebb_status ebb_study_load(const char *directory, char *dst, size_t capacity, size_t *needed, ebb_error **error);

/* Cancels any run of the study, records its running trials as interrupted, and
 * releases its directory. */
ebb_status ebb_study_free(ebb_study *study, ebb_error **error);

/* ---- Running trials ----------------------------------------------------- */

/* Runs a study to its end, each trial as a process of its own under
 * ebbtide-agent, and returns when all those processes have gone. Do not ask the
 * study for trials meanwhile. In options only command is required:
 *   {"command": ["./train", "--quiet"], "workers": 4, "env": ["KEY=value"],
 *    "memory_limit": "2GB", "trial_timeout": 600, "agent": "/path/to/ebbtide-agent"}
 * A trial talks JSON lines on descriptor 3; see docs/c-and-go.md. */
ebb_status ebb_run(ebb_study study, const char *options, ebb_error **error);

/* Starts the same as a job, which the caller frees. Cancelling kills the running
 * trials; they run again when the study goes on. */
ebb_status ebb_run_start(ebb_study study, const char *options, ebb_job *job, ebb_error **error);

#ifdef __cplusplus
}
#endif

#endif
