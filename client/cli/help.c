#include "client/cli/help.h"

#include "client/cli/json.h"

#include <stdio.h>
#include <string.h>

enum {
    LINE_WIDTH = 80,
    COMMAND_INDENT = 14,
    OPTION_INDENT = 28
};

const struct help_entry help_exit_codes[] = {
    {"0", "Done: the tolerance is met, or a fixed rule has run."},
    {"1", "The daemon or a file failed."},
    {"2", "The request is wrong: usage, formula, data or a stated limit."},
    {"3", "The best estimate is printed, but the tolerance is not met."},
    {"4", "No daemon answers, or it refuses the token or the account."},
    {"5", "No result, and asking again may give one: busy, cancelled or out of time."},
    {NULL, NULL},
};

const struct help_entry help_environment[] = {
    {"GPUQ_HOME",
     "The personal daemon's directory; by default ~/.local/state/gpuq. Its contact.yaml "
     "is used if there is one, else /etc/gpuq/contact.yaml."},
    {"GPUQ_SERVER", "A daemon's HOST:PORT, used before any contact file."},
    {"GPUQ_TOKEN", "The token, where no contact file gives one; else $GPUQ_HOME/token holds it. An "
                   "account that the daemon admits on its own host needs none."},
    {"GPUQ_CERTIFICATE", "A PEM file to trust, for TLS to --server or GPUQ_SERVER."},
    {NULL, NULL},
};

struct option_label help_option_label(const struct option_spec *spec)
{
    struct option_label label;
    char short_form[] = {'-', spec->letter, ',', ' ', '\0'};
    (void)snprintf(label.text, sizeof label.text, "%s--%s%s%s", spec->letter ? short_form : "",
                   spec->name, spec->value ? " " : "", spec->value ? spec->value : "");
    return label;
}

int help_print_wrapped(const char *text, int column, int indent)
{
    while (*text) {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > LINE_WIDTH)
            column = printf("\n%*s", indent, "") - 1;
        column += printf("%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        if (*text == '\n')
            column = printf("%s\n%*s", indent ? "" : "\n", indent, "") - (indent ? 1 : 2);
        text += *text != '\0';
    }
    return column;
}

static void print_entry(const char *term, const char *meaning, const char *choices, int indent)
{
    int column = printf("  %s", term);
    if (column + 2 > indent)
        column = printf("\n") - 1;
    printf("%*s", indent - column, "");
    help_print_wrapped(meaning, indent, indent);
    if (choices) {
        printf("\n%*s", indent, "");
        help_print_wrapped(choices, help_print_wrapped("one of:", indent, indent), indent);
    }
    putchar('\n');
}

static void print_entries(const char *title, const struct help_entry *entries, int indent)
{
    printf("\n%s:\n", title);
    for (; entries->term; entries++)
        print_entry(entries->term, entries->meaning, NULL, indent);
}

static void print_examples(const char *examples)
{
    puts("\nExamples:");
    for (size_t length; *examples; examples += length + (examples[length] == '\n')) {
        length = strcspn(examples, "\n");
        printf("  %.*s\n", (int)length, examples);
    }
}

static void print_command(const struct cli_command *command)
{
    printf("Usage: gpuq %s%s%s [OPTION]...\n\n", command->name, *command->arguments ? " " : "",
           command->arguments);
    help_print_wrapped(command->description, 0, 0);
    putchar('\n');
    print_examples(command->examples);
    puts("\nOptions:");
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct option_spec *spec = &option_specs[id];
        if (command_takes(command, id))
            print_entry(help_option_label(spec).text, spec->help, spec->choices, OPTION_INDENT);
    }
}

static void print_overview(void)
{
    puts("gpuq: " HELP_SUMMARY "\n\nUsage: gpuq COMMAND [ARGUMENT]... [OPTION]...\n\nCommands:");
    for (const struct cli_command *const *command = commands; *command; command++)
        print_entry((*command)->name, (*command)->summary, NULL, COMMAND_INDENT);
    print_examples("gpuq --local integrate '4/(1+x^2)' x=0:1\n"
                   "gpuq up; gpuq reduce 'sum(1/n^2)' n=1:1e8 --json; gpuq down");
    print_entries("Environment", help_environment, OPTION_INDENT - 8);
    print_entries("Exit codes", help_exit_codes, 5);
    puts("\nOptions may stand before or after the command. `gpuq help COMMAND` lists them.");
}

static gpuq_status run_help(struct cli *cli, gpuq_error *err)
{
    const char *topic = cli->argument_count ? cli->arguments[0] : NULL;
    const struct cli_command *command;
    if (!topic) {
        print_overview();
    } else if (strcmp(topic, "man") == 0) {
        help_print_man_page();
    } else if (strcmp(topic, "bash") == 0) {
        help_print_bash_completion();
    } else {
        TRY(command_find(topic, &command, err));
        print_command(command);
    }
    return GPUQ_OK;
}

static gpuq_status run_version(struct cli *cli, gpuq_error *err)
{
    (void)err;
    if (!cli->json) {
        printf("gpuq %s\n", gpuq_version());
        return GPUQ_OK;
    }
    json_open_object(NULL);
    json_put_string("version", gpuq_version());
    json_close_object();
    return GPUQ_OK;
}

const struct cli_command command_help = {
    .name = "help",
    .arguments = "[COMMAND]",
    .summary = "explain a command, with examples",
    .description =
        "Explains a command, or lists them all. `gpuq help man` prints the man page, and "
        "`gpuq help bash` the script for completion in bash.",
    .examples = "gpuq help integrate\ngpuq help man | man -l -\nsource <(gpuq help bash)",
    .max_arguments = 1,
    .run = run_help,
};

const struct cli_command command_version = {
    .name = "version",
    .arguments = "",
    .summary = "show the client's version",
    .description = "Shows the version of the client. `gpuq status` shows the daemon's.",
    .examples = "gpuq version",
    .run = run_version,
};
