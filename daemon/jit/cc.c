/* The system's C compiler, run as a child process, for the CPU back end. */
#include "daemon/backend/interpreters.h"
#include "daemon/jit/child.h"
#include "daemon/jit/files.h"
#include "proto/common/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PATH_BYTES = PATH_MAX + 16
};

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

static gpuq_status compile_in(const struct workspace *workspace, const struct cc *cc,
                              const struct compilation *compilation, struct text *image,
                              gpuq_error *err)
{
    char source[PATH_BYTES], object[PATH_BYTES];
    (void)snprintf(source, sizeof source, "%s/kernel.c", workspace->folder);
    (void)snprintf(object, sizeof object, "%s/kernel.so", workspace->folder);
    TRY(file_replace(source, compilation->source->data, compilation->source->size, err));

    enum {
        FIXED_WORDS = 9
    };
    const char *command[FIXED_WORDS + COUNT_OF(compilation->flags->list) + 1] = {
        cc->program,     source,    "-o",
        object,          "-shared", "-fPIC",
        "-nostartfiles", "-pipe",   "-Werror=implicit-function-declaration"};
    memcpy(command + FIXED_WORDS, compilation->flags->list,
           compilation->flags->count * sizeof *command);
    struct text output = {0};
    gpuq_status status = child_run(command, workspace, compilation, &output, err);
    text_free(&output);
    if (status == GPUQ_OK && small_file_read(object, image, err) != GPUQ_OK)
        return error_set(err, GPUQ_ERR_COMPILE, "%s left no kernel: %s", cc->program, err->message);
    return status;
}

static gpuq_status cc_compile(const struct compiler *compiler,
                              const struct compilation *compilation, struct text *image,
                              gpuq_error *err)
{
    struct workspace workspace;
    gpuq_status status = workspace_open(&workspace, err);
    if (status == GPUQ_OK)
        status = compile_in(&workspace, (const struct cc *)compiler, compilation, image, err);
    workspace_close(&workspace);
    return status;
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
    gpuq_status status = child_run(command, NULL, &asking, &version, err);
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
