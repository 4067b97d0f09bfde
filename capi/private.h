/* Plumbing for the Python package and for this library's Go half. It is not
 * installed, and carries no promise. */
#ifndef EBBTIDE_PRIVATE_H
#define EBBTIDE_PRIVATE_H

#include "ebbtide.h"

/* ebb_run_start, with trials forked by the command in the JSON list `zygote`,
 * which inherits the descriptor `payload`. */
ebb_status ebb_private_run_start(ebb_study study, const char *options, const char *zygote, int32_t payload,
                                 ebb_job *job, ebb_error **error);

/* EBB_OUT_OF_MEMORY unless this many more bytes are available. */
ebb_status ebb_private_check_room(int64_t bytes, ebb_error **error);

/* Not exported from the library. */
ebb_error *host_new_error(const char *message, size_t length);
const char *host_library_path(void);
char **host_environment(void);

#endif
