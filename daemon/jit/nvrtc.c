/* NVRTC, opened at run time, for the CUDA back end. It needs no GPU.
 *
 * Each compile runs in a process of its own, which is this program again. There it can be ended at
 * any moment, and neither its crashes nor its use of memory reach the jobs that run meanwhile. */
#include "daemon/backend/symbols.h"
#include "daemon/jit/child.h"
#include "daemon/jit/files.h"
#include "daemon/jit/nvrtc_fit.h"
#include "proto/common/log.h"

#include <glob.h>
#include <limits.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NVRTC_FUNCTIONS(X)                                                                         \
    X(nvrtcVersion)                                                                                \
    X(nvrtcGetNumSupportedArchs)                                                                   \
    X(nvrtcGetSupportedArchs)                                                                      \
    X(nvrtcGetErrorString)                                                                         \
    X(nvrtcCreateProgram)                                                                          \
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
    char library[PATH_MAX];
    struct nvrtc_abilities abilities;
};

enum {
    FIRST_WITH_MINIMAL_MODE = 12040
};

/* By default ptxas optimises a kernel and all that it calls as one, which for an interpreter takes
 * five times as long. The option is not in its manual, so a build that fails is tried without it.
 */
static const char SEPARATE_FUNCTIONS[] = "--ptxas-options=--cloning=no";

static const char PTX_FOR[] = "-arch=compute_";

/* Then come the library, its version, the two files and the flags. */
static const char CHILD_WORD[] = "--run-nvrtc";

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
    flags_add_number(flags, output.is_ptx ? PTX_FOR : "-arch=sm_", output.arch);
    flags_add_number(flags, "-DTEAM=", request->team);
    flags_add(flags, "-DLANES=1");
    flags_add(flags, "-w");
    flags_add(flags, "--fmad=false");
    if (request->is_interpreter && !output.is_ptx)
        flags_add(flags, SEPARATE_FUNCTIONS);
}

static gpuq_status nvrtc_compile(const struct compiler *compiler,
                                 const struct compilation *compilation, struct text *image,
                                 gpuq_error *err)
{
    const struct nvrtc *nvrtc = (const struct nvrtc *)compiler;
    const char *const command[] = {
        "/proc/self/exe", CHILD_WORD, nvrtc->library, compiler->version, CHILD_SOURCE,
        CHILD_IMAGE,      NULL};
    return child_compile("NVRTC", command, compilation, image, err);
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

static gpuq_status open_library(struct nvrtc *nvrtc, const char *name, gpuq_error *err)
{
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return error_set(err, GPUQ_ERR_UNSUPPORTED, "%s", dlerror());
#define NVRTC_SYMBOL(name) SYMBOL(nvrtc, name),
    const struct symbol symbols[] = {NVRTC_FUNCTIONS(NVRTC_SYMBOL)};
    TRY(symbols_find(library, name, symbols, COUNT_OF(symbols), err));
    (void)snprintf(nvrtc->library, sizeof nvrtc->library, "%s", name);
    return read_abilities(nvrtc, err);
}

static gpuq_status try_library(struct nvrtc *nvrtc, const char *name,
                               const struct target_list *targets, gpuq_error *err)
{
    TRY(open_library(nvrtc, name, err));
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

/* ---- In a compile's own process, which frees nothing ---- */

static gpuq_status print_log(const struct nvrtc *nvrtc, nvrtcProgram program, gpuq_error *err)
{
    size_t size;
    struct text log = {0};
    TRY(check(nvrtc, nvrtc->nvrtcGetProgramLogSize(program, &size), err));
    if (!text_reserve(&log, size))
        return error_no_memory(err, "NVRTC's log");
    TRY(check(nvrtc, nvrtc->nvrtcGetProgramLog(program, log.data), err));
    (void)fputs(log.data, stderr);
    return GPUQ_OK;
}

static gpuq_status write_image(const struct nvrtc *nvrtc, nvrtcProgram program, bool is_ptx,
                               const char *path, gpuq_error *err)
{
    size_t size; /* of PTX, with the NUL by which the driver finds its end */
    struct text image = {0};
    TRY(check(nvrtc, (is_ptx ? nvrtc->nvrtcGetPTXSize : nvrtc->nvrtcGetCUBINSize)(program, &size),
              err));
    if (!text_reserve(&image, size))
        return error_no_memory(err, "a compiled kernel");
    TRY(check(nvrtc, (is_ptx ? nvrtc->nvrtcGetPTX : nvrtc->nvrtcGetCUBIN)(program, image.data),
              err));
    return file_replace(path, image.data, size, err);
}

static gpuq_status build(const struct nvrtc *nvrtc, const char *source, const char *image_path,
                         char *const *words, gpuq_error *err)
{
    struct flags flags = {0};
    if (nvrtc->abilities.version >= FIRST_WITH_MINIMAL_MODE)
        flags_add(&flags, "--minimal"); /* the same code, sooner */
    bool is_ptx = false;
    for (; *words; words++) {
        is_ptx |= strncmp(*words, PTX_FOR, strlen(PTX_FOR)) == 0;
        flags_add(&flags, *words);
    }
    for (;; flags.count--) {
        nvrtcProgram program;
        TRY(check(nvrtc, nvrtc->nvrtcCreateProgram(&program, source, "kernel.cu", 0, NULL, NULL),
                  err));
        nvrtcResult result = nvrtc->nvrtcCompileProgram(program, (int)flags.count, flags.list);
        if (result == NVRTC_SUCCESS)
            return write_image(nvrtc, program, is_ptx, image_path, err);
        if (!flags.count || strcmp(flags.list[flags.count - 1], SEPARATE_FUNCTIONS) != 0) {
            TRY(print_log(nvrtc, program, err));
            return check(nvrtc, result, err);
        }
    }
}

static gpuq_status compile_files(char *const *words, gpuq_error *err)
{
    static struct nvrtc nvrtc;
    static struct text source;
    TRY(open_library(&nvrtc, words[0], err));
    /* Another's maths might not give the interpreters' bits. */
    if (strcmp(nvrtc.base.version, words[1]) != 0)
        return error_set(err, GPUQ_ERR_COMPILE, "%s has replaced %s, so restart the daemon",
                         nvrtc.base.version, words[1]);
    TRY(small_file_read(words[2], &source, err));
    return build(&nvrtc, source.data, words[3], words + 4, err);
}

void nvrtc_serve_as_child(int argc, char **argv)
{
    if (argc < 6 || strcmp(argv[1], CHILD_WORD) != 0)
        return;
    gpuq_error err;
    bool has_failed = compile_files(argv + 2, &err) != GPUQ_OK;
    if (has_failed)
        (void)fprintf(stderr, "%s\n", err.message);
    _exit(has_failed);
}
