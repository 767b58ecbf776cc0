#include "client/lib/daemon_plan.h"

#include "client/lib/client.h"
#include "client/lib/options.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    DEFAULT_START_MS = 300000,
    LOG_BYTES = 16 << 10
};

/* ---- The environment ---- */

static bool starts_with_any(const char *variable, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (strncmp(variable, *prefixes, strlen(*prefixes)) == 0)
            return true;
    return false;
}

#define STARTS_WITH(variable, ...)                                                                 \
    starts_with_any(variable, (const char *const[]){__VA_ARGS__, NULL})

/* By these, MPI would join the caller's job, or mpirun would spread over its allocation. Inside an
 * MPI job, the user's settings for Open MPI cannot be told from its launcher's. */
static bool is_of_callers_job(const char *variable, bool is_in_mpi_job)
{
    if (STARTS_WITH(variable, "OMPI_", "PMIX_", "PRTE_", "ORTE_"))
        return is_in_mpi_job &&
               !STARTS_WITH(variable, "OMPI_ALLOW_RUN_AS_ROOT",
                            "PMIX_INSTALL_PREFIX=", "PRTE_PREFIX=", "OMPI_PREFIX=", "PMIX_PREFIX=");
    return STARTS_WITH(variable, "SLURM_", "PMI_", "LSB_", "JSM_", "PBS_",
                       "PE_HOSTFILE=", "FLUX_JOB_", "FLUX_PMI_", "ALPS_", "PALS_");
}

static char **make_environment(void)
{
    size_t count = 0, kept = 0;
    bool is_in_mpi_job = false, is_tuned = false;
    for (; environ && environ[count]; count++)
        is_in_mpi_job |= STARTS_WITH(environ[count], "OMPI_COMM_WORLD_", "OMPI_APP_CTX_",
                                     "PMIX_RANK=", "PMIX_NAMESPACE=", "PMIX_SERVER_URI");
    /* Probing for fabrics takes up to a second, and is of no use on one host. */
    static char *const quick[] = {"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=^ofi,openib,uct",
                                  "UCX_MEM_EVENTS=no"};
    char **variables = calloc(count + COUNT_OF(quick) + 1, sizeof *variables);
    for (size_t i = 0; variables && i < count; i++) {
        if (is_of_callers_job(environ[i], is_in_mpi_job))
            continue;
        is_tuned |= STARTS_WITH(environ[i], "OMPI_MCA_pml=", "OMPI_MCA_btl=", "UCX_MEM_EVENTS=");
        variables[kept++] = environ[i];
    }
    if (variables && !is_tuned)
        memcpy(variables + kept, quick, sizeof quick);
    return variables;
}

/* ---- The command ---- */

gpuq_status daemon_plan_read(const gpuq_daemon_options *given, struct daemon_plan *out,
                             gpuq_error *err)
{
    const gpuq_daemon_options *options = &out->options;
    TRY(options_read(&out->options, sizeof out->options, given, err));
    out->deadline_ns =
        ms_after(clock_now_ns(), options->timeout_ms ? options->timeout_ms : DEFAULT_START_MS);
    TRY(process_find(options->program ? options->program : "gpuqd", &out->program, err));
    out->environment = make_environment();
    if (out->environment)
        return GPUQ_OK;
    free(out->program);
    return error_no_memory(err, "the daemon's environment");
}

void daemon_plan_free(struct daemon_plan *plan)
{
    free(plan->program);
    free(plan->environment);
}

void daemon_plan_add_words(const struct daemon_plan *plan, struct process_launch *launch)
{
    launch->environment = plan->environment;
    launch_word(launch, plan->program);
    launch_option(launch, "--config", plan->options.config_file);
    launch_option(launch, "--backend", plan->options.backend);
}

/* ---- Logs ---- */

gpuq_status daemon_open_memory_log(int *log, gpuq_error *err)
{
    *log = memfd_create("gpuqd.log", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*log >= 0 && ftruncate(*log, LOG_BYTES) == 0 && fcntl(*log, F_ADD_SEALS, F_SEAL_GROW) == 0)
        return GPUQ_OK;
    int cause = errno;
    if (*log >= 0)
        (void)close(*log);
    *log = -1;
    return error_errno(err, GPUQ_ERR_IO, cause, "cannot make a log for the daemon");
}

static void quote_line(const char *line, gpuq_error *err)
{
    if (line[strspn(line, "- ")] && !strstr(err->message, line))
        error_describe(err, err->status, 0, "%s\n%s", err->message, line);
}

void daemon_quote(char *text, gpuq_error *err)
{
    static const char own_error[] = "gpuqd error: ";
    /* The daemon's own errors say more than the launcher's remarks that follow them. */
    bool has_own = strstr(text, own_error) != NULL;
    char *rest;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *own = strstr(line, own_error);
        if (own)
            quote_line(own + strlen(own_error), err);
        else if (!has_own && !strstr(line, "gpuqd info: "))
            quote_line(line, err);
    }
}

void daemon_quote_log(int log, off_t from, gpuq_error *err)
{
    char text[LOG_BYTES];
    ssize_t size = err ? pread(log, text, sizeof text - 1, from) : 0;
    if (size <= 0)
        return;
    text[size] = '\0';
    daemon_quote(text, err);
}
