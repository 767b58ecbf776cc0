#include "client/cli/help.h"
#include "client/cli/json.h"

#include <stdio.h>

enum {
    VERDICT_WIDTH = 9,
    CHECK_WIDTH = 18,
    INDENT = VERDICT_WIDTH + CHECK_WIDTH
};

static const char *verdict_name(gpuq_verdict verdict)
{
    return verdict == GPUQ_FINE ? "fine" : verdict == GPUQ_WARNING ? "warning" : "fault";
}

static void show_finding(const struct cli *cli, const gpuq_finding *finding)
{
    if (cli->json) {
        json_open_object(NULL);
        json_put_string("check", finding->check);
        json_put_string("verdict", verdict_name(finding->verdict));
        json_put_string("detail", finding->detail);
        json_put_string("remedy", finding->remedy);
        json_close_object();
        return;
    }
    printf("%-*s%-*s ", VERDICT_WIDTH, verdict_name(finding->verdict), CHECK_WIDTH - 1,
           finding->check);
    help_print_wrapped(finding->detail, INDENT, INDENT);
    if (*finding->remedy) {
        printf("\n%*s", INDENT, "to mend it: ");
        help_print_wrapped(finding->remedy, INDENT, INDENT);
    }
    putchar('\n');
}

static gpuq_verdict worst_of(const gpuq_finding_list *list)
{
    gpuq_verdict worst = GPUQ_FINE;
    for (size_t i = 0; i < list->count; i++) {
        if (worst < list->findings[i]->verdict)
            worst = list->findings[i]->verdict;
    }
    return worst;
}

static const char *advice(const gpuq_error *absence, const gpuq_finding_list *list)
{
    if (absence->status == GPUQ_ERR_AUTH)
        return "ask an admin for a token (`gpuq token add`), and for the daemon's current contact "
               "file or certificate";
    if (worst_of(list) >= GPUQ_FAULT)
        return "mend the faults below, then run `gpuq up`";
    return "run `gpuq up`; for the system service, see `systemctl status gpuq`";
}

/* `absence` says why there is no connection, if there is none. */
static void show(const struct cli *cli, const gpuq_error *absence, const gpuq_finding_list *list)
{
    if (cli->json) {
        json_open_object(NULL);
        json_put_string("status",
                        absence ? gpuq_status_name(absence->status) : verdict_name(worst_of(list)));
        if (absence)
            json_put_string("message", absence->message);
        json_open_list("findings");
    }
    if (absence)
        show_finding(
            cli, &(gpuq_finding){"daemon", GPUQ_FAULT, absence->message, advice(absence, list)});
    for (size_t i = 0; i < list->count; i++)
        show_finding(cli, list->findings[i]);
    if (cli->json) {
        json_close_list();
        json_close_object();
    }
}

static gpuq_status examine_host(struct cli *cli, const gpuq_error *absence, gpuq_error *err)
{
    gpuq_daemon_options options =
        GPUQ_DAEMON_OPTIONS(.backend = option_value(cli, OPTION_BACKEND),
                            .config_file = option_value(cli, OPTION_CONFIG));
    gpuq_finding_list *list = NULL;
    if (absence->status == GPUQ_ERR_UNREACHABLE)
        TRY(gpuq_check_host(&options, &list, err));
    show(cli, absence, list ? list : &(gpuq_finding_list){0});
    gpuq_free(list);
    cli->exit_code = EXIT_NO_DAEMON;
    return GPUQ_OK;
}

/* Unlike cli_connect(), this allows --backend and --config, for the daemon that may be tried. */
static gpuq_status connect_if_running(struct cli *cli, gpuq_error *err)
{
    if (option_value(cli, OPTION_LOCAL))
        return cli_connect(cli, err);
    gpuq_connect_options options;
    TRY(cli_connect_options(cli, &options, err));
    options.wait_ms = 0;
    return gpuq_connect(&options, &cli->client, err);
}

static gpuq_status run(struct cli *cli, gpuq_error *err)
{
    gpuq_status status = connect_if_running(cli, err);
    if (status == GPUQ_ERR_UNREACHABLE || status == GPUQ_ERR_AUTH) {
        gpuq_error absence = *err;
        return examine_host(cli, &absence, err);
    }
    TRY(status);
    gpuq_finding_list *list;
    TRY(gpuq_doctor(cli->client, &list, err));
    show(cli, NULL, list);
    cli->exit_code = worst_of(list) >= GPUQ_FAULT ? EXIT_FAILED : 0;
    gpuq_free(list);
    return GPUQ_OK;
}

const struct cli_command command_doctor = {
    .name = "doctor",
    .arguments = "",
    .summary = "check the pool, or why no daemon starts here",
    .description =
        "Checks each worker's device and driver, a known answer, and the links between the ranks, "
        "and says how to mend what it finds. A fault exits 1; a warning does not. For an admin, it "
        "also tries a CUDA-aware MPI's direct path, in ranks of its own.\n"
        "If no daemon answers, it checks what one needs on this host, tries a private one with any "
        "--backend and --config, and exits 4.",
    .examples = "gpuq doctor\ngpuq doctor --json",
    .options = TAKES_DAEMON,
    .run = run,
};
