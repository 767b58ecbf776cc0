/* The system's C compiler, run as a child process, for the CPU back end. */
#include "daemon/jit/compiler.h"
#include "daemon/jit/files.h"
#include "proto/common/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_OUTPUT_BYTES = 1 << 16,
    POLL_MS = 50,
    PATH_BYTES = PATH_MAX + 16
};

struct cc {
    struct compiler base;
    const char *program;
};

/* The child gets none of MPI's variables, nor any that would change the code that it makes. */
static void choose_environment(const char *scratch_setting, const char *chosen[8])
{
    static const char *const kept[] = {"PATH=", "LD_LIBRARY_PATH=", "LIBRARY_PATH=", "HOME="};
    unsigned count = 0;
    chosen[count++] = "LC_ALL=C";
    if (scratch_setting)
        chosen[count++] = scratch_setting;
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        for (char **setting = environ; *setting; setting++)
            if (strncmp(*setting, kept[i], strlen(kept[i])) == 0) {
                chosen[count++] = *setting;
                break;
            }
    chosen[count] = NULL;
}

/* In a process group of its own, so that it can be killed with its own children. */
static int spawn(const char *const *command, const char *scratch_setting, int output, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int failure = posix_spawn_file_actions_init(&actions);
    if (failure)
        return failure;
    failure = posix_spawnattr_init(&attributes);
    if (!failure) {
        const char *environment[8];
        choose_environment(scratch_setting, environment);
        sigset_t none, all;
        sigemptyset(&none);
        sigfillset(&all);
        if (posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) ||
            posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO) ||
            posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ||
            posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1) ||
            posix_spawnattr_setsigmask(&attributes, &none) ||
            posix_spawnattr_setsigdefault(&attributes, &all) ||
            posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                                      POSIX_SPAWN_SETSIGDEF))
            failure = ENOMEM;
        else
            failure = posix_spawnp(child, command[0], &actions, &attributes, (char *const *)command,
                                   (char *const *)environment);
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

/* Says whether the output ended before the compilation had to stop. */
static bool collect_output(int pipe_end, const struct compilation *compilation, struct text *output)
{
    while (!compilation_must_stop(compilation)) {
        struct pollfd readable = {.fd = pipe_end, .events = POLLIN};
        if (poll(&readable, 1, POLL_MS) <= 0)
            continue;
        char block[4096];
        ssize_t size = read(pipe_end, block, sizeof block);
        if (size == 0 || (size < 0 && errno != EINTR))
            return true;
        if (size > 0 && output->size < MAX_OUTPUT_BYTES)
            text_append(output, block, (size_t)size);
    }
    return false;
}

static gpuq_status run(const char *const *command, const char *scratch_setting,
                       const struct compilation *compilation, struct text *output, gpuq_error *err)
{
    int pipe_ends[2];
    if (pipe2(pipe_ends, O_CLOEXEC) != 0)
        return error_errno(err, GPUQ_ERR_COMPILE, errno, "cannot run %s", command[0]);
    pid_t child = 0;
    int failure = spawn(command, scratch_setting, pipe_ends[1], &child);
    close(pipe_ends[1]);
    bool finished = !failure && collect_output(pipe_ends[0], compilation, output);
    close(pipe_ends[0]);
    if (failure)
        return error_errno(err, GPUQ_ERR_COMPILE, failure, "cannot run %s", command[0]);

    if (!finished)
        (void)kill(-child, SIGKILL);
    int ending;
    while (waitpid(child, &ending, 0) < 0)
        if (errno != EINTR)
            return error_errno(err, GPUQ_ERR_COMPILE, errno, "cannot wait for %s", command[0]);
    if (!finished)
        return error_set(err, GPUQ_ERR_LIMIT, "%s did not finish in time", command[0]);
    if (!WIFEXITED(ending) || WEXITSTATUS(ending) != 0)
        return compilation_failure(command[0], output->data, err);
    return GPUQ_OK;
}

static void cc_choose_flags(const struct compiler *compiler, const struct jit_request *request,
                            struct flags *flags)
{
    (void)compiler;
    const struct target *target = &request->target;
    flags_add_number(flags, "-DLANES=", target_lanes(target));
    flags_add_number(flags, "-DVECTOR_MATH=", target->vector_math);
    flags_add(flags, "-DTEAM=1");
    flags_add(flags, "-O2");
    flags_add(flags, "-fno-math-errno");
    flags_add(flags, "-fno-trapping-math");
    flags_add(flags, "-fno-strict-aliasing");
    flags_add(flags, request->fuse_multiply_add ? "-ffp-contract=fast" : "-ffp-contract=off");
    if (target->arch >= CPU_AVX2)
        flags_add(flags, target->arch == CPU_AVX512 ? "-march=x86-64-v4" : "-march=x86-64-v3");
    if (target->vector_math)
        flags_add(flags, "-lmvec");
    flags_add(flags, "-lm");
}

static gpuq_status compile_in(const char *directory, const struct cc *cc,
                              const struct compilation *compilation, struct text *image,
                              gpuq_error *err)
{
    char source[PATH_BYTES], object[PATH_BYTES], scratch_setting[PATH_BYTES];
    (void)snprintf(source, sizeof source, "%s/kernel.c", directory);
    (void)snprintf(object, sizeof object, "%s/kernel.so", directory);
    (void)snprintf(scratch_setting, sizeof scratch_setting, "TMPDIR=%s", directory);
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
    gpuq_status status = run(command, scratch_setting, compilation, &output, err);
    text_free(&output);
    if (status == GPUQ_OK && small_file_read(object, image, err) != GPUQ_OK)
        return error_set(err, GPUQ_ERR_COMPILE, "%s left no kernel: %s", cc->program, err->message);
    return status;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static gpuq_status cc_compile(const struct compiler *compiler,
                              const struct compilation *compilation, struct text *image,
                              gpuq_error *err)
{
    const char *parent = getenv("TMPDIR");
    char directory[PATH_MAX];
    (void)snprintf(directory, sizeof directory, "%s/gpuq-XXXXXX",
                   parent && *parent ? parent : "/tmp");
    if (!mkdtemp(directory))
        return error_errno(err, GPUQ_ERR_COMPILE, errno, "cannot make %s to compile in", directory);
    gpuq_status status =
        compile_in(directory, (const struct cc *)compiler, compilation, image, err);
    (void)nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS); /* litter fails nothing */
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
    gpuq_status status = run(command, NULL, &asking, &version, err);
    if (status != GPUQ_OK) {
        status = error_set(err, GPUQ_ERR_UNSUPPORTED, "the CPU back end needs a C compiler: %s",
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
