/* What stops a daemon from starting on this host. */
#include "client/lib/daemon_plan.h"
#include "client/lib/result.h"
#include "proto/common/contact.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct host_report {
    gpuq_finding_list *list;
    struct text findings; /* pointers */
};

static void append(struct host_report *report, const gpuq_finding *finding)
{
    text_append(&report->findings, &finding, sizeof finding);
}

static void add(struct host_report *report, const char *check, gpuq_verdict verdict,
                const char *detail, const char *remedy)
{
    gpuq_finding *finding = result_allocate(report->list, 1, sizeof *finding);
    if (finding)
        *finding = (gpuq_finding){check, verdict, result_copy_string(report->list, detail),
                                  verdict == GPUQ_FINE ? "" : remedy};
    append(report, finding);
}

/* `outcome` holds the detail either way. */
static void judge(struct host_report *report, const char *check, const gpuq_error *outcome,
                  const char *remedy)
{
    add(report, check, outcome->status == GPUQ_OK ? GPUQ_FINE : GPUQ_FAULT, outcome->message,
        remedy);
}

/* The directory need not be there yet: then the nearest one above it must allow making it. */
static gpuq_status check_writable(char *path, gpuq_error *err)
{
    struct stat file;
    while (stat(path, &file) != 0) {
        if ((errno != ENOENT && errno != ENOTDIR) || strcmp(path, ".") == 0)
            return error_errno(err, GPUQ_ERR_IO, errno, "cannot use %s", path);
        path = dirname(path);
    }
    if (!S_ISDIR(file.st_mode))
        return error_set(err, GPUQ_ERR_IO, "%s is not a directory", path);
    if (access(path, W_OK | X_OK) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot write in %s", path);
    return GPUQ_OK;
}

static void check_home(struct host_report *report)
{
    gpuq_error outcome;
    char *path = NULL;
    if (contact_home_path(NULL, &path, &outcome) == GPUQ_OK) {
        error_describe(&outcome, GPUQ_OK, 0, "%s can be written", path);
        check_writable(path, &outcome);
    }
    judge(report, "home", &outcome, "set GPUQ_HOME to a directory of your own");
    free(path);
}

static void check_contact(struct host_report *report)
{
    char *path;
    if (contact_home_path(CONTACT_FILE_NAME, &path, NULL) != GPUQ_OK)
        return;
    struct contact contact = {0};
    gpuq_error note;
    bool exists = access(path, F_OK) == 0, is_read = contact_read(path, &contact, &note) == GPUQ_OK;
    if (is_read && process_is_daemon(contact.pid, NULL)) {
        error_describe(&note, GPUQ_OK, 0, "%s names the running process %ld, at %s", path,
                       (long)contact.pid, contact.server);
        add(report, "contact", GPUQ_WARNING, note.message,
            "if that is the daemon you want, unset GPUQ_SERVER; if it does not answer, read "
            "gpuqd.log beside that file, and end the process");
    } else if (exists) {
        if (is_read)
            error_describe(&note, GPUQ_OK, 0, "%s is of a daemon that does not run on this host",
                           path);
        add(report, "contact", GPUQ_WARNING, note.message,
            "gpuqd.log beside it may say why that ended; `gpuq up` replaces the file, and removing "
            "it lets clients find the system service");
    }
    contact_clear(&contact);
    free(path);
}

static bool shows_version(const char *output)
{
    static const char name[] = "gpuqd ";
    for (const char *at = output; (at = strstr(at, name)); at++) {
        if ((at == output || at[-1] == '\n') && isdigit((unsigned char)at[strlen(name)]))
            return true;
    }
    return false;
}

static gpuq_status try_launcher(const char *mpirun, const struct daemon_plan *plan, gpuq_error *err)
{
    struct process_launch launch = {.words = {mpirun, "--allow-run-as-root", "--oversubscribe",
                                              "-np", "2", plan->program, "--version"},
                                    .environment = plan->environment};
    struct text output = {0};
    gpuq_status status = process_capture(&launch, true, plan->deadline_ns, &output, err);
    if (status == GPUQ_OK && !shows_version(output.data)) {
        status = error_set(err, GPUQ_ERR_IO, "%s cannot start gpuqd:", mpirun);
        daemon_quote(output.data, err);
    }
    text_free(&output);
    return status;
}

static void check_launcher(struct host_report *report, const struct daemon_plan *plan)
{
    gpuq_error outcome;
    char *mpirun = NULL;
    if (process_find("mpirun", &mpirun, &outcome) == GPUQ_OK &&
        try_launcher(mpirun, plan, &outcome) == GPUQ_OK)
        error_describe(&outcome, GPUQ_OK, 0, "%s starts gpuqd", mpirun);
    judge(report, "mpirun", &outcome,
          "put the mpirun of the Open MPI that gpuqd was built with on PATH (Debian: openmpi-bin); "
          "`gpuq --local` needs none");
    free(mpirun);
}

static void check_start(struct host_report *report, const gpuq_daemon_options *options)
{
    gpuq_error outcome = {GPUQ_OK, "a private daemon starts; the findings below are its own"};
    gpuq_client *client = NULL;
    gpuq_finding_list *own = NULL;
    if (gpuq_connect_private(options, &client, &outcome) == GPUQ_OK)
        gpuq_doctor(client, &own, &outcome);
    gpuq_close(client);
    judge(report, "start", &outcome,
          "mend what it names; `gpuqd --check-config` checks a config, and `--backend cpu` needs "
          "no GPU");
    if (own && result_adopt(report->list, own, gpuq_free)) {
        for (size_t i = 0; i < own->count; i++)
            append(report, own->findings[i]);
    }
}

static gpuq_status check_all(struct host_report *report, const gpuq_daemon_options *options,
                             gpuq_error *err)
{
    gpuq_error outcome;
    struct daemon_plan plan;
    gpuq_status status = daemon_plan_read(options, &plan, &outcome);
    if (status != GPUQ_OK && status != GPUQ_ERR_IO)
        return error_set(err, status, "%s", outcome.message);
    check_home(report);
    check_contact(report);
    if (status != GPUQ_OK) {
        judge(report, "gpuqd", &outcome,
              "install the daemon, or reach one elsewhere through GPUQ_SERVER or --contact");
        return GPUQ_OK;
    }
    add(report, "gpuqd", GPUQ_FINE, plan.program, "");
    check_launcher(report, &plan);
    plan.options.size = sizeof plan.options;
    plan.options.workers = 0;
    check_start(report, &plan.options);
    daemon_plan_free(&plan);
    return GPUQ_OK;
}

gpuq_status gpuq_check_host(const gpuq_daemon_options *options, gpuq_finding_list **out,
                            gpuq_error *err)
{
    struct host_report report = {.list = result_create(sizeof *report.list)};
    if (!report.list)
        return error_no_memory(err, "a result");
    gpuq_status status = check_all(&report, options, err);
    *report.list = (gpuq_finding_list){(const gpuq_finding *const *)report.findings.data,
                                       report.findings.size / sizeof(gpuq_finding *)};
    result_adopt(report.list, report.findings.data, free);
    if (status == GPUQ_OK)
        status = report.findings.failed ? error_no_memory(err, "a result")
                                        : result_check(report.list, err);
    if (status == GPUQ_OK)
        *out = report.list;
    else
        gpuq_free(report.list);
    return status;
}
