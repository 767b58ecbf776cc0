/* NVRTC, opened at run time, for the CUDA back end. It needs no GPU. */
#include "daemon/backend/symbols.h"
#include "daemon/jit/compiler.h"

#include <limits.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

#define NVRTC_FUNCTIONS(X)                                                                         \
    X(nvrtcVersion)                                                                                \
    X(nvrtcGetErrorString)                                                                         \
    X(nvrtcCreateProgram)                                                                          \
    X(nvrtcDestroyProgram)                                                                         \
    X(nvrtcCompileProgram)                                                                         \
    X(nvrtcGetProgramLogSize)                                                                      \
    X(nvrtcGetProgramLog)                                                                          \
    X(nvrtcGetCUBINSize)                                                                           \
    X(nvrtcGetCUBIN)

struct nvrtc {
    struct compiler base;
#define DECLARE_FUNCTION(name) __typeof__(name) *(name);
    NVRTC_FUNCTIONS(DECLARE_FUNCTION)
    /* From CUDA 12.8 on. Without it, a compile cannot be cut short. */
    nvrtcResult (*set_flow_callback)(nvrtcProgram, int (*)(void *, void *), void *);
    bool has_minimal_mode;
};

static gpuq_status check(const struct nvrtc *nvrtc, nvrtcResult result, gpuq_error *err)
{
    if (result == NVRTC_SUCCESS)
        return GPUQ_OK;
    return error_set(err, GPUQ_ERR_COMPILE, "NVRTC failed: %s", nvrtc->nvrtcGetErrorString(result));
}

static void nvrtc_choose_flags(const struct jit_request *request, struct flags *flags)
{
    flags_add_number(flags, "-arch=sm_", request->target.arch);
    flags_add_number(flags, "-DTEAM=", request->team);
    flags_add(flags, "-DLANES=1");
    flags_add(flags, "-w");
    flags_add(flags, request->fuse_multiply_add ? "--fmad=true" : "--fmad=false");
}

static int on_flow(void *compilation, void *reserved)
{
    (void)reserved;
    return compilation_must_stop(compilation);
}

static gpuq_status explain(const struct nvrtc *nvrtc, nvrtcProgram program, gpuq_error *err)
{
    size_t size;
    TRY(check(nvrtc, nvrtc->nvrtcGetProgramLogSize(program, &size), err));
    char *log = malloc(size);
    if (!log)
        return error_no_memory(err, "NVRTC's log");
    gpuq_status status = check(nvrtc, nvrtc->nvrtcGetProgramLog(program, log), err);
    if (status == GPUQ_OK)
        status = compilation_failure("NVRTC", log, err);
    free(log);
    return status;
}

static gpuq_status build(const struct nvrtc *nvrtc, nvrtcProgram program,
                         const struct compilation *compilation, struct text *image, gpuq_error *err)
{
    struct flags flags = *compilation->flags;
    if (nvrtc->has_minimal_mode)
        flags_add(&flags, "--minimal"); /* the same code, sooner */
    if (nvrtc->set_flow_callback)
        TRY(check(nvrtc, nvrtc->set_flow_callback(program, on_flow, (void *)compilation), err));
    if (nvrtc->nvrtcCompileProgram(program, (int)flags.count, flags.list) != NVRTC_SUCCESS)
        return compilation_must_stop(compilation)
                   ? error_set(err, GPUQ_ERR_LIMIT, "NVRTC did not finish in time")
                   : explain(nvrtc, program, err);

    size_t size;
    TRY(check(nvrtc, nvrtc->nvrtcGetCUBINSize(program, &size), err));
    char *cubin = text_reserve(image, size);
    if (!cubin)
        return error_no_memory(err, "a compiled kernel");
    TRY(check(nvrtc, nvrtc->nvrtcGetCUBIN(program, cubin), err));
    image->size += size;
    return GPUQ_OK;
}

static gpuq_status nvrtc_compile(const struct compiler *compiler,
                                 const struct compilation *compilation, struct text *image,
                                 gpuq_error *err)
{
    const struct nvrtc *nvrtc = (const struct nvrtc *)compiler;
    nvrtcProgram program;
    TRY(check(
        nvrtc,
        nvrtc->nvrtcCreateProgram(&program, compilation->source->data, "kernel.cu", 0, NULL, NULL),
        err));
    gpuq_status status = build(nvrtc, program, compilation, image, err);
    nvrtcResult destroyed = nvrtc->nvrtcDestroyProgram(&program);
    return status != GPUQ_OK ? status : check(nvrtc, destroyed, err);
}

static void nvrtc_close(struct compiler *compiler)
{
    free(compiler); /* the library stays, as it registers exit handlers */
}

/* The toolkit that gpuqd was built with comes first; it is often not on the loader's path. */
static void *open_library(void)
{
    static const char *const names[] = {GPUQ_CUDA_LIBRARY_DIR "/libnvrtc.so", "libnvrtc.so.13",
                                        "libnvrtc.so.12", "/usr/local/cuda/lib64/libnvrtc.so"};
    void *library = NULL;
    for (size_t i = 0; i < COUNT_OF(names) && !library; i++)
        library = dlopen(names[i], RTLD_NOW | RTLD_LOCAL);
    return library;
}

static gpuq_status start(struct nvrtc *nvrtc, gpuq_error *err)
{
    void *library = open_library();
    if (!library)
        return error_set(err, GPUQ_ERR_UNSUPPORTED,
                         "the head cannot find libnvrtc, which comes with the CUDA toolkit");
#define NVRTC_SYMBOL(name) SYMBOL(nvrtc, name),
    const struct symbol symbols[] = {NVRTC_FUNCTIONS(NVRTC_SYMBOL)};
    TRY(symbols_find(library, "NVRTC", symbols, COUNT_OF(symbols), err));
    *(void **)&nvrtc->set_flow_callback = dlsym(library, "nvrtcSetFlowCallback");

    int major, minor;
    TRY(check(nvrtc, nvrtc->nvrtcVersion(&major, &minor), err));
    nvrtc->has_minimal_mode = major > 12 || minor >= 4;
    (void)snprintf(nvrtc->base.version, sizeof nvrtc->base.version, "NVRTC %d.%d", major, minor);
    return GPUQ_OK;
}

gpuq_status nvrtc_open(struct compiler **out, gpuq_error *err)
{
    struct nvrtc *nvrtc = calloc(1, sizeof *nvrtc);
    if (!nvrtc)
        return error_no_memory(err, "the compiler");
    nvrtc->base = (struct compiler){"", nvrtc_choose_flags, nvrtc_compile, nvrtc_close};
    gpuq_status status = start(nvrtc, err);
    if (status != GPUQ_OK) {
        free(nvrtc);
        return status;
    }
    *out = &nvrtc->base;
    return GPUQ_OK;
}
