/* NVRTC, by way of the script `compile`. */
#include "tests/standin/standin.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_ARCHS = 32,
    MAX_OPTIONS = 16
};

struct _nvrtcProgram { /* NOLINT: the name is nvrtc.h's */
    int streams[3];    /* the script's: the source, the shared object and the log */
    struct image_header header;
};

nvrtcResult nvrtcVersion(int *major, int *minor)
{
    int version = (int)setting_number("nvrtc_version");
    *major = version / 1000;
    *minor = version % 1000 / 10;
    return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult result)
{
    (void)result;
    return "the stand-in says so";
}

nvrtcResult nvrtcGetNumSupportedArchs(int *numArchs)
{
    long archs[MAX_ARCHS];
    *numArchs = (int)setting_numbers("nvrtc_archs", archs, MAX_ARCHS);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *supportedArchs)
{
    long archs[MAX_ARCHS];
    for (unsigned i = setting_numbers("nvrtc_archs", archs, MAX_ARCHS); i--;)
        supportedArchs[i] = (int)archs[i];
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *prog, const char *src, const char *name,
                               int numHeaders, const char *const *headers,
                               const char *const *includeNames)
{
    (void)numHeaders, (void)headers, (void)includeNames;
    if (!(*prog = calloc(1, sizeof **prog)))
        return NVRTC_ERROR_OUT_OF_MEMORY;
    for (int i = 0; i < 3; i++)
        if (((*prog)->streams[i] = memfd_create(name, MFD_CLOEXEC)) < 0)
            abort();
    if (pwrite((*prog)->streams[STDIN_FILENO], src, strlen(src), 0) != (ssize_t)strlen(src))
        abort();
    return NVRTC_SUCCESS;
}

static bool is_supported(long arch)
{
    long archs[MAX_ARCHS];
    for (unsigned i = setting_numbers("nvrtc_archs", archs, MAX_ARCHS); i--;)
        if (archs[i] == arch)
            return true;
    return false;
}

static bool run_script(nvrtcProgram program, const char **command)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; i++)
        posix_spawn_file_actions_adddup2(&actions, program->streams[i], i);
    pid_t child;
    int ending;
    bool has_run = posix_spawn(&child, *command, &actions, NULL, (char **)command, environ) == 0 &&
                   waitpid(child, &ending, 0) == child;
    posix_spawn_file_actions_destroy(&actions);
    return has_run && ending == 0;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int numOptions, const char *const *options)
{
    const char *command[MAX_OPTIONS + 2] = {STANDIN_COMPILE}, **next = command + 1;
    for (int i = 0; i < numOptions && i < MAX_OPTIONS; i++) {
        if (strncmp(options[i], "-D", 2) == 0)
            *next++ = options[i];
        if (strncmp(options[i], "-arch=", 6) == 0)
            prog->header =
                (struct image_header){.is_ptx = strncmp(options[i], "-arch=compute_", 14) == 0,
                                      .arch = strtol(strchr(options[i], '_') + 1, NULL, 10),
                                      .cuda_version = setting_number("nvrtc_version")};
    }
    if (!is_supported(prog->header.arch)) {
        dprintf(prog->streams[STDERR_FILENO], "nvrtc: error: invalid value for -arch\n");
        return NVRTC_ERROR_INVALID_OPTION;
    }
    if (!run_script(prog, command))
        return NVRTC_ERROR_COMPILATION;
    prog->header.size = lseek(prog->streams[STDOUT_FILENO], 0, SEEK_END);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram prog, size_t *logSizeRet)
{
    *logSizeRet = (size_t)lseek(prog->streams[STDERR_FILENO], 0, SEEK_END) + 1;
    return NVRTC_SUCCESS;
}

static nvrtcResult read_stream(int stream, char *to, size_t size)
{
    return pread(stream, to, size, 0) == (ssize_t)size ? NVRTC_SUCCESS : NVRTC_ERROR_INTERNAL_ERROR;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram prog, char *log)
{
    size_t size;
    nvrtcGetProgramLogSize(prog, &size);
    log[size - 1] = '\0';
    return read_stream(prog->streams[STDERR_FILENO], log, size - 1);
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram prog, size_t *ptxSizeRet)
{
    *ptxSizeRet = sizeof prog->header + (size_t)prog->header.size;
    return NVRTC_SUCCESS;
}

/* A virtual architecture has no cubin. */
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram prog, size_t *cubinSizeRet)
{
    *cubinSizeRet = 0;
    return prog->header.is_ptx ? NVRTC_SUCCESS : nvrtcGetPTXSize(prog, cubinSizeRet);
}

static nvrtcResult get_image(nvrtcProgram program, struct image_header header, char *image)
{
    memcpy(image, &header, sizeof header);
    return read_stream(program->streams[STDOUT_FILENO], image + sizeof header, (size_t)header.size);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram prog, char *ptx)
{
    struct image_header header = prog->header;
    header.is_ptx = true;
    return get_image(prog, header, ptx);
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram prog, char *cubin)
{
    return prog->header.is_ptx ? NVRTC_SUCCESS : get_image(prog, prog->header, cubin);
}
