#include "daemon/jit/compiler.h"

#include "daemon/backend/interpreters.h"
#include "proto/common/clock.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

gpuq_status compiler_open(const struct jit_options *options, const struct target_list *targets,
                          struct compiler **out, gpuq_error *err)
{
    const struct target *first = targets->items;
    if (first->kind == BACKEND_CPU &&
        (!cpu_kernel_flags[first->arch] || first->vector_math != cpu_vector_math))
        return error_set(err, GPUQ_ERR_DEVICE,
                         "the head's gpuqd was built for another processor or C library than the "
                         "workers'");
    if (first->kind == BACKEND_CPU)
        return cc_open(options->compiler && *options->compiler ? options->compiler : "cc", out,
                       err);
#ifdef GPUQ_WITH_CUDA
    return nvrtc_open(options->nvrtc, targets, out, err);
#else
    return error_set(err, GPUQ_ERR_UNSUPPORTED, "gpuqd was built without the CUDA toolkit");
#endif
}

void jit_serve_as_child(int argc, char **argv)
{
#ifdef GPUQ_WITH_CUDA
    nvrtc_serve_as_child(argc, argv);
#else
    (void)argc, (void)argv;
#endif
}

void flags_add(struct flags *flags, const char *flag)
{
    assert(flags->count < COUNT_OF(flags->list));
    flags->list[flags->count++] = flag;
}

void flags_add_number(struct flags *flags, const char *prefix, unsigned number)
{
    assert(flags->count < COUNT_OF(flags->storage));
    char *flag = flags->storage[flags->count];
    (void)snprintf(flag, sizeof flags->storage[0], "%s%u", prefix, number);
    flags_add(flags, flag);
}

bool compilation_must_stop(const struct compilation *compilation)
{
    return *compilation->abandoned || clock_now_ns() > compilation->deadline_ns;
}

gpuq_status compilation_failure(const char *compiler, const char *output, gpuq_error *err)
{
    const char *line = output ? strstr(output, "error") : NULL;
    if (!line)
        line = output && *output ? output : "it gave no reason";
    else
        while (line > output && line[-1] != '\n')
            line--;
    return error_set(err, GPUQ_ERR_COMPILE, "%s could not compile the kernel: %.*s", compiler,
                     (int)strcspn(line, "\n"), line);
}
