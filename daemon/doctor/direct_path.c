/* Whether MPI can carry device memory. Where it cannot, it crashes, so the pool never tries: the
 * head repeats the command of the mpirun above it, and those ranks try, over the same links. */
#include "daemon/doctor/checks.h"
#include "proto/common/clock.h"
#include "proto/common/process.h"
#include "proto/common/small_file.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    TRIAL_SECONDS = 60
};

#define LOOK_AGAIN_NS (20 * NS_PER_MS)

/* What the trial's head prints, among whatever mpirun does. */
#define BEGAN "trial began"
#define PASSED "trial passed: "
#define FAILED "trial failed: "

/* ---- In the trial's ranks ---- */

static void keep_detail(void *kept, const char *check, gpuq_verdict verdict, const char *detail,
                        const char *remedy)
{
    (void)check, (void)verdict, (void)remedy;
    error_describe(kept, GPUQ_OK, 0, "%s", detail);
}

static gpuq_status pass_patterns(struct job *job, void *engine, gpuq_error *err)
{
    (void)engine;
    gpuq_error last = {0};
    struct examination exam = {job, pool_of(job), &(struct finding_sink){&last, keep_detail}, ""};
    TRY(check_point_to_point(&exam, err));
    dprintf(STDOUT_FILENO, PASSED "%s\n", last.message);
    return GPUQ_OK;
}

static void end_trial(void *engine, gpuq_status status, const gpuq_error *err)
{
    if (status != GPUQ_OK)
        dprintf(STDOUT_FILENO, FAILED "%s\n", err->message);
    engine_stop(engine);
}

static gpuq_status run_trial(struct engine *engine, struct job **job, gpuq_error *err)
{
    struct job_order order = {.caller = {.user = "", .admin = true},
                              .context = engine,
                              .run = pass_patterns,
                              .done = end_trial};
    if (engine_is_head(engine)) {
        dprintf(STDOUT_FILENO, BEGAN "\n");
        TRY(engine_submit(engine, &order, job, err));
    }
    return engine_run(engine, err);
}

int doctor_try_direct_path(struct engine_options options)
{
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* a crash is an answer */
    alarm(TRIAL_SECONDS);
    options.bulk_path = BULK_DEVICE;
    struct engine *engine = NULL;
    struct job *job = NULL;
    gpuq_error err;
    gpuq_status status = engine_open(&options, &engine, &err);
    if (status != GPUQ_OK && engine_launch_rank() == 0)
        dprintf(STDOUT_FILENO, FAILED "%s\n", err.message);
    if (status == GPUQ_OK && run_trial(engine, &job, &err) != GPUQ_OK)
        _exit(EXIT_FAILURE); /* with a rank lost, nothing can be wound up */
    if (job)
        job_destroy(job);
    engine_close(engine);
    return status == GPUQ_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* ---- On the pool's head ---- */

struct path_trial {
    char mpirun[PATH_MAX];
    struct text command, environment, settings, own_command, output;
    pid_t pid;
    int output_file;
};

static gpuq_status read_of_process(pid_t pid, const char *name, struct text *out, gpuq_error *err)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%ld/%s", (long)pid, name);
    return small_file_read(path, out, err);
}

#define FOR_WORDS(word, text)                                                                      \
    for (char *(word) = (text).data; (word) < (text).data + (text).size; (word) += strlen(word) + 1)

static bool is_mpirun(const char *path)
{
    const char *name = basename(path);
    return strcmp(name, "orterun") == 0 || strcmp(name, "prterun") == 0 ||
           strcmp(name, "prte") == 0 || strcmp(name, "mpirun") == 0;
}

/* A word that is added to mpirun's command must reach every gpuqd, or they would start to serve. */
static bool ends_in_own_command(const struct path_trial *trial)
{
    const struct text *command = &trial->command, *own = &trial->own_command;
    FOR_WORDS (word, *command)
        if (strcmp(word, ":") == 0)
            return false;
    return command->size > own->size &&
           memcmp(command->data + command->size - own->size, own->data, own->size) == 0;
}

static gpuq_status read_launch(struct path_trial *trial, gpuq_error *err)
{
    pid_t parent = getppid();
    char link[64];
    (void)snprintf(link, sizeof link, "/proc/%ld/exe", (long)parent);
    if (readlink(link, trial->mpirun, sizeof trial->mpirun - 1) < 0 || !is_mpirun(trial->mpirun))
        return error_set(err, GPUQ_ERR_UNSUPPORTED, "the head is no child of mpirun");
    TRY(read_of_process(parent, "cmdline", &trial->command, err));
    TRY(read_of_process(getpid(), "cmdline", &trial->own_command, err));
    if (!ends_in_own_command(trial))
        return error_set(err, GPUQ_ERR_UNSUPPORTED, "mpirun runs more than the head's own command");
    TRY(read_of_process(parent, "environ", &trial->environment, err));
    FOR_WORDS (setting, trial->environment)
        text_append(&trial->settings, &setting, sizeof setting);
    text_append(&trial->settings, &(char *){NULL}, sizeof(char *));
    return text_check(&trial->settings, "the environment", err);
}

static gpuq_status start(struct path_trial *trial, const struct pool_info *pool, gpuq_error *err)
{
    TRY(read_launch(trial, err));
    trial->output_file = memfd_create("trial", MFD_CLOEXEC);
    if (trial->output_file < 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot make a file for its output");
    struct process_launch launch = {.descriptors = {-1, trial->output_file, trial->output_file},
                                    .descriptor_count = 3,
                                    .environment = (char **)trial->settings.data};
    FOR_WORDS (word, trial->command)
        launch_word(&launch, launch.word_count ? word : trial->mpirun);
    launch_option(&launch, "--try-direct-path", pool->first_worker_rank ? "workers" : "all");
    return process_start(&launch, &trial->pid, err);
}

static void end_mpirun(void *trial)
{
    process_end(((struct path_trial *)trial)->pid);
}

static gpuq_status await(struct job *job, struct path_trial *trial, gpuq_error *err)
{
    uint64_t deadline_ns = clock_now_ns() + TRIAL_SECONDS * NS_PER_S;
    gpuq_status status = GPUQ_OK;
    bool has_ended;
    while (!(has_ended = process_await(trial->pid, 0)) && !status && clock_now_ns() < deadline_ns)
        status = job_sleep(job, LOOK_AGAIN_NS, err);
    if (!has_ended)
        job_offload(job, end_mpirun, trial);
    TRY(status);
    char name[32];
    (void)snprintf(name, sizeof name, "fd/%d", trial->output_file);
    return read_of_process(getpid(), name, &trial->output, err);
}

/* The rest of the line that holds `mark`, or NULL. */
static const char *line_after(const struct text *output, const char *mark, int *length)
{
    const char *found = strstr(output->data, mark);
    *length = found ? (int)strcspn(found += strlen(mark), "\n") : 0;
    return found;
}

static gpuq_status judge(const struct examination *exam, const struct text *output, gpuq_error *err)
{
    static const char remedy[] = "do not set `bulk_path: device`; for faster bulk transfers, run "
                                 "Open MPI over UCX with CUDA: see docs/installing.md";
    int length;
    const char *said = line_after(output, PASSED, &length);
    if (said) {
        examination_note(exam, NULL, "it works, and `bulk_path: device` would take it: %.*s",
                         length, said);
        return GPUQ_OK;
    }
    said = line_after(output, FAILED, &length);
    if (!strstr(output->data, BEGAN))
        return error_set(err, GPUQ_ERR_UNSUPPORTED, "a second set of ranks did not start%s%.*s",
                         said ? ": " : "", length, said ? said : "");
    if (said)
        examination_note(exam, remedy, "it failed in a second set of ranks: %.*s", length, said);
    else
        examination_note(exam, remedy, "it crashed or hung a second set of ranks");
    return GPUQ_OK;
}

static gpuq_status try_in_other_ranks(const struct examination *exam, gpuq_error *err)
{
    struct path_trial trial = {.output_file = -1};
    gpuq_status status = start(&trial, exam->pool, err);
    if (status == GPUQ_OK)
        status = await(exam->job, &trial, err);
    if (status == GPUQ_OK)
        status = judge(exam, &trial.output, err);
    if (trial.output_file >= 0)
        close(trial.output_file);
    struct text *texts[] = {&trial.command, &trial.environment, &trial.settings, &trial.own_command,
                            &trial.output};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        text_free(texts[i]);
    return status;
}

gpuq_status check_direct_path(const struct examination *exam, gpuq_error *err)
{
    static bool is_under_way;
    const struct pool_info *pool = exam->pool;
    if (!pool->mpi_is_cuda_aware || pool->bulk_is_direct || pool->workers < 2)
        return GPUQ_OK;
    if (!job_caller(exam->job)->admin || is_under_way) {
        examination_note(exam, NULL, "not tried: %s",
                         is_under_way ? "another doctor is trying it" : "that is for an admin");
        return GPUQ_OK;
    }
    is_under_way = true;
    gpuq_status status = try_in_other_ranks(exam, err);
    is_under_way = false;
    if (status == GPUQ_OK || status == GPUQ_ERR_CANCELLED || status == GPUQ_ERR_TIMEOUT)
        return status;
    examination_note(exam, "run `gpuq doctor` on a daemon with `bulk_path: device` that may crash",
                     "it cannot be tried: %s", err->message);
    return GPUQ_OK;
}
