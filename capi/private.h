/* Plumbing for the Python package and for this library's Go half. It is not
 * installed, and carries no promise. */
#ifndef EBBTIDE_PRIVATE_H
#define EBBTIDE_PRIVATE_H

#include "ebbtide.h"

/* ebb_run_start, with trials forked by the command in the JSON list `zygote`,
 * which inherits the descriptor `payload`. With `notify`, the run waits at each
 * trial's start and end until its notice has been handled. */
ebb_status ebb_private_run_start(ebb_study study, const char *options, const char *zygote, int32_t payload,
                                 int32_t notify, ebb_job *job, ebb_error **error);

/* Waits up to `seconds` for such a run's notice: {"began": trial}, {"ended": record} or null. */
ebb_status ebb_private_notice(ebb_job job, double seconds, char *dst, size_t capacity, size_t *needed, ebb_error **error);
ebb_status ebb_private_notice_handled(ebb_job job, ebb_error **error);

/* Checks the options of a run, and starts nothing. */
ebb_status ebb_private_check_run(const char *options, ebb_error **error);

/* Checks a declaration outside any study, and gives it back with its default. */
ebb_status ebb_private_normalize(const char *param, char *dst, size_t capacity, size_t *needed, ebb_error **error);

/* EBB_OUT_OF_MEMORY unless this many more bytes are available. */
ebb_status ebb_private_check_room(int64_t bytes, ebb_error **error);

/* Reads a size as people type it, given as a JSON number or string. */
ebb_status ebb_private_size(const char *size, int64_t *bytes, ebb_error **error);

/* Says where the helper programs are, which a copy loaded from memory cannot tell. */
ebb_status ebb_private_set_directory(const char *directory, ebb_error **error);

/* Runs every kernel, and stores their largest relative difference from the CPU's results. */
ebb_status ebb_private_gpu_check(ebb_gpu gpu, double *worst, ebb_error **error);

/* Not exported from the library. */
ebb_error *host_new_error(const char *message, size_t length);
const char *host_library_path(void);
char **host_environment(void);
int32_t host_read_rows(ebb_row_reader read, uintptr_t context, size_t first, size_t count, double *dst);

#endif
