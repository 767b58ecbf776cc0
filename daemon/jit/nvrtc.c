/* NVRTC, opened at run time, for the CUDA back end. It needs no GPU. */
#include "daemon/backend/symbols.h"
#include "daemon/jit/compiler.h"
#include "daemon/jit/nvrtc_fit.h"
#include "proto/common/log.h"

#include <glob.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NVRTC_FUNCTIONS(X)                                                                         \
    X(nvrtcVersion)                                                                                \
    X(nvrtcGetNumSupportedArchs)                                                                   \
    X(nvrtcGetSupportedArchs)                                                                      \
    X(nvrtcGetErrorString)                                                                         \
    X(nvrtcCreateProgram)                                                                          \
    X(nvrtcDestroyProgram)                                                                         \
    X(nvrtcCompileProgram)                                                                         \
    X(nvrtcGetProgramLogSize)                                                                      \
    X(nvrtcGetProgramLog)                                                                          \
    X(nvrtcGetPTXSize)                                                                             \
    X(nvrtcGetPTX)                                                                                 \
    X(nvrtcGetCUBINSize)                                                                           \
    X(nvrtcGetCUBIN)

struct nvrtc {
    struct compiler base;
#define DECLARE_FUNCTION(name) __typeof__(name) *(name);
    NVRTC_FUNCTIONS(DECLARE_FUNCTION)
    /* From CUDA 12.8 on. Without it, a compile cannot be cut short. */
    nvrtcResult (*set_flow_callback)(nvrtcProgram, int (*)(void *, void *), void *);
    struct nvrtc_abilities abilities;
};

enum {
    FIRST_WITH_MINIMAL_MODE = 12040
};

/* By default ptxas optimises a kernel and all that it calls as one, which for an interpreter takes
 * five times as long. The option is not in its manual, so a build that fails is tried without it.
 */
static const char SEPARATE_FUNCTIONS[] = "--ptxas-options=--cloning=no";

static gpuq_status check(const struct nvrtc *nvrtc, nvrtcResult result, gpuq_error *err)
{
    if (result == NVRTC_SUCCESS)
        return GPUQ_OK;
    return error_set(err, GPUQ_ERR_COMPILE, "NVRTC failed: %s", nvrtc->nvrtcGetErrorString(result));
}

static struct nvrtc_output output_for(const struct nvrtc *nvrtc, const struct target *target)
{
    struct nvrtc_output output = {0};
    (void)nvrtc_fit(&nvrtc->abilities, target, &output, NULL); /* nvrtc_open has seen to that */
    return output;
}

static void nvrtc_choose_flags(const struct compiler *compiler, const struct jit_request *request,
                               struct flags *flags)
{
    struct nvrtc_output output = output_for((const struct nvrtc *)compiler, &request->target);
    flags_add_number(flags, output.is_ptx ? "-arch=compute_" : "-arch=sm_", output.arch);
    flags_add_number(flags, "-DTEAM=", request->team);
    flags_add(flags, "-DLANES=1");
    flags_add(flags, "-w");
    flags_add(flags, "--fmad=false");
    if (request->is_interpreter && !output.is_ptx)
        flags_add(flags, SEPARATE_FUNCTIONS);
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
    if (nvrtc->abilities.version >= FIRST_WITH_MINIMAL_MODE)
        flags_add(&flags, "--minimal"); /* the same code, sooner */
    if (nvrtc->set_flow_callback)
        TRY(check(nvrtc, nvrtc->set_flow_callback(program, on_flow, (void *)compilation), err));
    if (nvrtc->nvrtcCompileProgram(program, (int)flags.count, flags.list) != NVRTC_SUCCESS)
        return compilation_must_stop(compilation)
                   ? error_set(err, GPUQ_ERR_LIMIT, "NVRTC did not finish in time")
                   : explain(nvrtc, program, err);

    bool is_ptx = output_for(nvrtc, compilation->target).is_ptx;
    size_t size; /* of PTX, with the NUL by which the driver finds its end */
    TRY(check(nvrtc, (is_ptx ? nvrtc->nvrtcGetPTXSize : nvrtc->nvrtcGetCUBINSize)(program, &size),
              err));
    char *code = text_reserve(image, size);
    if (!code)
        return error_no_memory(err, "a compiled kernel");
    TRY(check(nvrtc, (is_ptx ? nvrtc->nvrtcGetPTX : nvrtc->nvrtcGetCUBIN)(program, code), err));
    image->size += size;
    return GPUQ_OK;
}

static gpuq_status compile_once(const struct nvrtc *nvrtc, const struct compilation *compilation,
                                struct text *image, gpuq_error *err)
{
    nvrtcProgram program;
    TRY(check(
        nvrtc,
        nvrtc->nvrtcCreateProgram(&program, compilation->source->data, "kernel.cu", 0, NULL, NULL),
        err));
    gpuq_status status = build(nvrtc, program, compilation, image, err);
    nvrtcResult destroyed = nvrtc->nvrtcDestroyProgram(&program);
    return status != GPUQ_OK ? status : check(nvrtc, destroyed, err);
}

static gpuq_status nvrtc_compile(const struct compiler *compiler,
                                 const struct compilation *compilation, struct text *image,
                                 gpuq_error *err)
{
    const struct nvrtc *nvrtc = (const struct nvrtc *)compiler;
    gpuq_status status = compile_once(nvrtc, compilation, image, err);
    struct flags plain = *compilation->flags;
    if (status != GPUQ_ERR_COMPILE || plain.list[--plain.count] != SEPARATE_FUNCTIONS)
        return status;
    struct compilation again = *compilation;
    again.flags = &plain;
    return compile_once(nvrtc, &again, image, err);
}

static void nvrtc_close(struct compiler *compiler)
{
    free(compiler); /* the library stays, as it registers exit handlers */
}

static gpuq_status read_abilities(struct nvrtc *nvrtc, gpuq_error *err)
{
    struct nvrtc_abilities *abilities = &nvrtc->abilities;
    int major, minor;
    TRY(check(nvrtc, nvrtc->nvrtcVersion(&major, &minor), err));
    abilities->version = (uint32_t)(1000 * major + 10 * minor);
    (void)snprintf(nvrtc->base.version, sizeof nvrtc->base.version, "NVRTC %d.%d", major, minor);
    TRY(check(nvrtc, nvrtc->nvrtcGetNumSupportedArchs(&abilities->arch_count), err));
    if (abilities->arch_count > (int)COUNT_OF(abilities->archs))
        return error_set(err, GPUQ_ERR_DEVICE, "%s lists too many architectures",
                         nvrtc->base.version);
    return check(nvrtc, nvrtc->nvrtcGetSupportedArchs(abilities->archs), err);
}

static gpuq_status try_library(struct nvrtc *nvrtc, const char *name,
                               const struct target_list *targets, gpuq_error *err)
{
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return error_set(err, GPUQ_ERR_UNSUPPORTED, "%s", dlerror());
#define NVRTC_SYMBOL(name) SYMBOL(nvrtc, name),
    const struct symbol symbols[] = {NVRTC_FUNCTIONS(NVRTC_SYMBOL)};
    TRY(symbols_find(library, name, symbols, COUNT_OF(symbols), err));
    *(void **)&nvrtc->set_flow_callback = dlsym(library, "nvrtcSetFlowCallback");
    TRY(read_abilities(nvrtc, err));

    struct nvrtc_output output;
    for (unsigned i = 0; i < targets->count; i++)
        TRY(nvrtc_fit(&nvrtc->abilities, &targets->items[i], &output, err));
    for (const struct target *gpu = targets->items; gpu < targets->items + targets->count; gpu++)
        if (output_for(nvrtc, gpu).is_ptx)
            log_warning("%s is older than a GPU of compute capability %u.%u, whose driver will "
                        "compile each kernel from PTX",
                        nvrtc->base.version, gpu->arch / 10, gpu->arch % 10);
    return GPUQ_OK;
}

/* Takes the first that serves, or fails as the first that is there. Toolkits are often not on the
 * loader's path. */
static gpuq_status search(struct nvrtc *nvrtc, const struct target_list *targets, gpuq_error *err)
{
    static const char *const patterns[] = {
        "libnvrtc.so.13", "libnvrtc.so.12", (GPUQ_CUDA_LIBRARY_DIR "/libnvrtc.so"),
        "/usr/local/cuda/lib64/libnvrtc.so", "/usr/local/cuda-*/lib64/libnvrtc.so.[0-9][0-9]"};
    gpuq_status status = error_set(err, GPUQ_ERR_UNSUPPORTED,
                                   "the head cannot find libnvrtc, which comes with the CUDA "
                                   "toolkit; `nvrtc` in the config can name it");
    for (size_t i = 0; i < COUNT_OF(patterns) && status != GPUQ_OK; i++) {
        glob_t names = {0};
        bool is_listed = strchr(patterns[i], '*') && glob(patterns[i], 0, NULL, &names) == 0;
        for (size_t left = is_listed ? names.gl_pathc : 1; left-- && status != GPUQ_OK;) {
            gpuq_error reason;
            gpuq_status outcome = try_library(nvrtc, is_listed ? names.gl_pathv[left] : patterns[i],
                                              targets, &reason);
            if (outcome == GPUQ_OK)
                status = GPUQ_OK;
            else if (status == GPUQ_ERR_UNSUPPORTED && outcome != GPUQ_ERR_UNSUPPORTED)
                status = error_set(err, outcome, "%s", reason.message);
        }
        globfree(&names);
    }
    return status;
}

static gpuq_status start(struct nvrtc *nvrtc, const char *library,
                         const struct target_list *targets, gpuq_error *err)
{
    if (!library || !*library)
        return search(nvrtc, targets, err);
    gpuq_error reason;
    gpuq_status status = try_library(nvrtc, library, targets, &reason);
    if (status == GPUQ_ERR_UNSUPPORTED)
        return error_set(err, GPUQ_ERR_INVALID, "`nvrtc` cannot be loaded: %s", reason.message);
    return status == GPUQ_OK ? GPUQ_OK : error_set(err, status, "%s", reason.message);
}

gpuq_status nvrtc_open(const char *library, const struct target_list *targets,
                       struct compiler **out, gpuq_error *err)
{
    struct nvrtc *nvrtc = calloc(1, sizeof *nvrtc);
    if (!nvrtc)
        return error_no_memory(err, "the compiler");
    nvrtc->base = (struct compiler){"", nvrtc_choose_flags, nvrtc_compile, nvrtc_close};
    gpuq_status status = start(nvrtc, library, targets, err);
    if (status != GPUQ_OK) {
        free(nvrtc);
        return status;
    }
    *out = &nvrtc->base;
    return GPUQ_OK;
}
