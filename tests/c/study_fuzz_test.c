/* Seeded calls on studies, in any order and with arguments that are often wrong. Each must succeed or refuse plainly,
 * and write nothing past its buffer. EBBTIDE_TEST_FULL makes many more. */
#include "check.h"

#define ANY(list) (list)[below(sizeof(list) / sizeof *(list))]

enum { CANARY = 0x5a, MOST_BYTES = sizeof(ebb_trial) + 64 };

static unsigned seed;
static size_t below(size_t limit) { return (size_t)rand_r(&seed) % limit; }

/* None names a directory, so each study is a temporary one. */
static const char *const options[] = {
    "{\"max_epochs\": 3, \"seed\": 1}", "{\"max_epochs\": 4, \"seed\": 1, \"scheduler\": \"asha_stopping\", \"factor\": 2}",
    "{\"max_epochs\": 1, \"seed\": 1, \"scheduler\": \"none\", \"sampler\": \"grid\", \"retries\": 1}",
    "{\"max_epochs\": 9, \"seed\": 1, \"scheduler\": \"asha\", \"initial\": [{\"x\": 1}], \"keep_checkpoints\": 0}",
};
static const char *const params[] = {
    "{\"name\": \"x\", \"type\": \"float\", \"min\": -1, \"max\": 1}", "{\"name\": \"x\", \"type\": \"int\", \"min\": 1, \"max\": 2}",
    "{\"name\": \"kind\", \"type\": \"choice\", \"values\": [\"a\", \"a longer text\"]}",
    "{\"name\": \"on\", \"type\": \"boolean\", \"conditions\": [{\"name\": \"kind\", \"values\": [\"a\"]}]}",
};
/* With no such agent, none starts a process. */
static const char *const runs[] = {
    "{\"agent\": \"/dev/null/agent\", \"command\": [\"true\"], \"workers\": 2, \"memory_limit\": \"1GB\", \"trial_timeout\": 5}",
    "{\"agent\": \"/dev/null/agent\", \"command\": [\"true\"], \"gpus\": 0.5, \"cpus\": 2, \"max_workers\": 3, \"env\": [\"A=1\"]}",
    "{\"agent\": \"/dev/null/agent\", \"command\": [\"true\"], \"gpus\": 2, \"gpu_memory\": \"auto\"}",
};
static const char *const names[] = {"x", "kind", "on", "", "\xff\xfe", "/dev/null/study", NULL};
static const int64_t numbers[] = {0, 0, 1, 1, 2, 3, -1, 1000, INT64_MAX, INT64_MIN};
static const double values[] = {0, 1, -2.5, 1e308, NAN, INFINITY};

/* Now and then NULL, cut short, or with a digit changed. */
static const char *spoiled(const char *json) {
    static const char *const awkward[] = {"-1", "0", "1e999", "99999999999999999999", "0.5", "null", "\"\"", "[]"};
    static char text[512];
    size_t at = below(strlen(json));
    if (below(3)) return json;
    if (!below(6)) return NULL;
    if (below(4)) at += strcspn(json + at, "0123456789");
    snprintf(text, sizeof text, "%.*s%s%s", (int)at, json, ANY(awkward), json + at + (json[at] != 0));
    return text;
}

static ebb_status run_as_job(ebb_study study) {
    ebb_job job = {0};
    ebb_status status = ebb_run_start(study, spoiled(ANY(runs)), below(8) ? &job : NULL, &error);
    if (status == EBB_OK) status = ebb_job_wait(job, INFINITY, &error);
    ebb_job_free(&job, NULL);
    return status;
}

static ebb_status any_call(ebb_study study, void *dst, size_t size) {
    ebb_progress progress = {0};
    ebb_status found = ebb_study_progress(study, &progress, sizeof progress, NULL);
    int64_t trial = found == EBB_OK && below(2) ? progress.finished : ANY(numbers); /* which is apt to be running */
    double value = ANY(values), *number = below(8) ? &value : NULL;
    size_t needed, *needs = below(2) ? &needed : NULL;
    if (!below(20)) study.id = below(2) ? 0 : study.id + 1000;
    switch (below(16)) {
    case 0: return ebb_study_declare(study, trial, spoiled(ANY(params)), dst, size, needs, &error);
    case 1: return ebb_study_declare_number(study, trial, spoiled(ANY(params)), number, &error);
    case 2: return ebb_study_report(study, trial, value, &error);
    case 3: return ebb_study_fail(study, trial, ANY(names), &error);
    case 4: return ebb_study_progress(study, dst, size, &error);
    case 5: return ebb_study_best(study, dst, size, &error);
    case 6: return ebb_study_param(study, trial, ANY(names), dst, size, needs, &error);
    case 7: return ebb_study_param_number(study, trial, ANY(names), number, &error);
    case 8: return ebb_study_snapshot(study, dst, size, needs, &error);
    case 9: return ebb_study_load(ANY(names), dst, size, needs, &error);
    case 10: return ebb_run(study, spoiled(ANY(runs)), &error);
    case 11: return run_as_job(study);
    case 12: return ebb_study_tell(study, trial, number, &error);
    default: return ebb_study_ask(study, dst, size, &error);
    }
}

static int is_plain(ebb_status status) {
    int fails = status > EBB_DONE, plain = status != EBB_INTERNAL && fails == (error && *ebb_error_message(error));
    if (!plain) printf("status %d: %s\n", (int)status, error ? ebb_error_message(error) : "no error");
    ebb_error_free(&error);
    return plain;
}

void test_fuzzed_studies(void) {
    static const size_t sizes[] = {0, 1, 5, sizeof(ebb_progress), sizeof(ebb_trial) - 1, sizeof(ebb_trial), sizeof(ebb_trial), sizeof(ebb_trial)};
    unsigned char *buffer = malloc(MOST_BYTES);
    unsigned rounds = getenv("EBBTIDE_TEST_FULL") ? 3000 : 60, wrong = 0, taken = 0;
    for (unsigned round = 0; round < rounds; round++) {
        ebb_study study = {0};
        seed = round;
        wrong += !is_plain(ebb_study_open(spoiled(ANY(options)), below(20) ? &study : NULL, &error));
        for (int call = 0; call < (study.id ? 100 : 10); call++) {
            size_t size = ANY(sizes);
            ebb_status status;
            memset(buffer, CANARY, MOST_BYTES);
            status = any_call(study, below(10) ? buffer : NULL, size);
            taken += status == EBB_OK;
            wrong += !is_plain(status) || buffer[size] != CANARY || memcmp(buffer + size, buffer + size + 1, MOST_BYTES - size - 1);
        }
        wrong += !is_plain(ebb_study_free(&study, &error));
    }
    free(buffer);
    CHECK(wrong == 0 && ledger().live_handles == 0);
    CHECK(taken > rounds * 5); /* they are not all refused */
}
