/* Running a compiler, so that nothing of it outlasts its compile or this process. These fail with
 * GPUQ_ERR_LIMIT if the compilation has to stop. */
#ifndef GPUQ_JIT_CHILD_H
#define GPUQ_JIT_CHILD_H

#include "daemon/jit/compiler.h"

/* Words of a command, which stand for the paths of these two files. */
extern const char CHILD_SOURCE[], CHILD_IMAGE[];

/* The command ends in NULL, and gets the compilation's flags added. `name` is for messages. */
gpuq_status child_compile(const char *name, const char *const *command,
                          const struct compilation *compilation, struct text *image,
                          gpuq_error *err);

/* For a command that is over at once: appends what it prints. */
gpuq_status child_ask(const char *const *command, const struct compilation *compilation,
                      struct text *output, gpuq_error *err);

#endif
