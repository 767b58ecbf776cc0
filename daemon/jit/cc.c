/* The system's C compiler, run as a child process, for the CPU back end. */
#include "daemon/backend/interpreters.h"
#include "daemon/jit/child.h"
#include "proto/common/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct cc {
    struct compiler base;
    const char *program;
};

static void cc_choose_flags(const struct compiler *compiler, const struct jit_request *request,
                            struct flags *flags)
{
    (void)compiler;
    const struct target *target = &request->target;
    for (const char *const *flag = cpu_kernel_flags[target->arch]; *flag; flag++)
        flags_add(flags, *flag);
    if (target->vector_math)
        flags_add(flags, "-lmvec");
    flags_add(flags, "-lm");
}

static gpuq_status cc_compile(const struct compiler *compiler,
                              const struct compilation *compilation, struct text *image,
                              gpuq_error *err)
{
    const char *program = ((const struct cc *)compiler)->program;
    const char *const command[] = {program,
                                   CHILD_SOURCE,
                                   "-o",
                                   CHILD_IMAGE,
                                   "-shared",
                                   "-fPIC",
                                   "-nostartfiles",
                                   "-pipe",
                                   "-Werror=implicit-function-declaration",
                                   NULL};
    return child_compile(program, command, compilation, image, err);
}

static void cc_close(struct compiler *compiler)
{
    free(compiler);
}

gpuq_status cc_open(const char *program, struct compiler **out, gpuq_error *err)
{
    const char *command[] = {program, "--version", NULL};
    const atomic_bool never = false;
    struct compilation asking = {.deadline_ns = clock_now_ns() + 30 * NS_PER_S,
                                 .abandoned = &never};
    struct text version = {0};
    struct cc *cc = NULL;
    gpuq_status status = child_ask(command, &asking, &version, err);
    if (status != GPUQ_OK) {
        status = error_set(err, GPUQ_ERR_UNSUPPORTED, "the CPU back end has no C compiler: %s",
                           err->message);
    } else if (!(cc = calloc(1, sizeof *cc))) {
        status = error_no_memory(err, "the compiler");
    } else {
        *cc = (struct cc){{"", cc_choose_flags, cc_compile, cc_close}, program};
        (void)snprintf(cc->base.version, sizeof cc->base.version, "%s",
                       version.data ? version.data : "");
        *out = &cc->base;
    }
    text_free(&version);
    return status;
}
