/* What the commands of `gpuq` share. The CLI reaches the daemon through gpuq.h alone. */
#ifndef GPUQ_CLI_CLI_H
#define GPUQ_CLI_CLI_H

#include "client/cli/options.h"
#include "proto/common/error.h"

enum {
    EXIT_FAILED = 1,
    EXIT_WRONG_REQUEST = 2,
    EXIT_TOLERANCE_MISSED = 3,
    EXIT_NO_DAEMON = 4,
    EXIT_TRY_AGAIN = 5
};

struct cli;

/* Help, the man page and shell completion are all made from these. */
struct cli_command {
    const char *name;
    const char *arguments;   /* as in "NAME FILE" */
    const char *summary;     /* a few words, in lower case */
    const char *description; /* paragraphs, each one line; they are wrapped when shown */
    const char *examples;    /* one command a line */
    option_set options;
    size_t min_arguments, max_arguments; /* SIZE_MAX: any number */
    /* Prints its answer only on success. main() reports a failure, also as JSON. */
    gpuq_status (*run)(struct cli *cli, gpuq_error *err);
};

/* In the order of the help, ending with NULL. */
extern const struct cli_command *const commands[];
extern const struct cli_command command_help, command_version;

gpuq_status command_find(const char *name, const struct cli_command **out, gpuq_error *err);
bool command_takes(const struct cli_command *command, enum option_id id);

struct cli {
    const struct cli_command *command;
    char **arguments; /* those after the command's name; a command may cut them up */
    size_t argument_count;
    struct given_option *given;
    size_t given_count;
    bool json;
    uint64_t deadline_ns; /* from --timeout; 0: none */
    gpuq_client *client;  /* after cli_connect() */
    int exit_code;        /* of a command that returns GPUQ_OK */
    struct cli_scratch *scratch;
};

/* Connects as the options say, unless that is done. Ctrl-C then cancels the request under way. */
gpuq_status cli_connect(struct cli *cli, gpuq_error *err);

/* For commands that connect in a way of their own. */
gpuq_status cli_connect_options(const struct cli *cli, gpuq_connect_options *out, gpuq_error *err);

/* What is left of --timeout, for a request's timeout_ms. */
uint64_t cli_timeout_ms(const struct cli *cli);

/* Zeroed memory that lasts until the command has ended, or NULL. */
void *cli_allocate(struct cli *cli, size_t count, size_t size);

/* A bar on standard error, for on_progress; NULL unless that is a terminal. It needs no context. */
gpuq_progress_fn *cli_progress(const struct cli *cli);

/* Wipes the bar. Call it before printing. */
void cli_progress_clear(void);

/* A line on standard error, unless --quiet. */
PRINTF_LIKE(2, 3) void cli_note(const struct cli *cli, const char *format, ...);

/* Closes the client and frees the scratch memory. */
void cli_end(struct cli *cli);

#endif
