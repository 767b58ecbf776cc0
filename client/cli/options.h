/* The options of all commands, and the reading of a command line. */
#ifndef GPUQ_CLI_OPTIONS_H
#define GPUQ_CLI_OPTIONS_H

#include "gpuq.h"

enum option_id {
    OPTION_METHOD,
    OPTION_RTOL,
    OPTION_ATOL,
    OPTION_POINTS,
    OPTION_MAX_EVALS,
    OPTION_SEED,
    OPTION_BREAKS,
    OPTION_PV,
    OPTION_LOG,
    OPTION_GRAD,
    OPTION_SWEEP,
    OPTION_GRID,
    OPTION_PER_WORKER,
    OPTION_WHERE,
    OPTION_BY,
    OPTION_AXIS,
    OPTION_FILE,
    OPTION_NO_PERSIST,
    OPTION_SHARE,
    OPTION_USER,
    OPTION_ALL,
    OPTION_DTYPE,
    OPTION_COLUMN,
    OPTION_DELIMITER,
    OPTION_DECIMAL,
    OPTION_HEADER,
    OPTION_COMMENT,
    OPTION_SKIP_LINES,
    OPTION_ROWS,
    OPTION_PARAM,
    OPTION_FORMULA_FILE,
    OPTION_OUTPUT,
    OPTION_WORKERS,
    OPTION_ADMIN,
    OPTION_TOKEN_FILE,
    OPTION_TIMEOUT,
    OPTION_SERVER,
    OPTION_CONTACT,
    OPTION_CERTIFICATE,
    OPTION_RECONNECT,
    OPTION_LOCAL,
    OPTION_BACKEND,
    OPTION_CONFIG,
    OPTION_JSON,
    OPTION_QUIET,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT
};

typedef uint64_t option_set;

#define TAKES(name) (UINT64_C(1) << OPTION_##name)

/* Every command takes these without saying so. */
#define TAKEN_BY_ALL (TAKES(JSON) | TAKES(QUIET) | TAKES(HELP) | TAKES(VERSION))
#define TAKES_RUNNING_DAEMON (TAKES(TIMEOUT) | TAKES(SERVER) | TAKES(CONTACT) | TAKES(CERTIFICATE))
/* For a command that calls cli_connect(). */
#define TAKES_DAEMON                                                                               \
    (TAKES_RUNNING_DAEMON | TAKES(RECONNECT) | TAKES(LOCAL) | TAKES(BACKEND) | TAKES(CONFIG))

struct option_spec {
    const char *name;    /* without its dashes */
    const char *value;   /* its placeholder; NULL for a flag */
    const char *help;    /* one line */
    const char *choices; /* separated by spaces; NULL: anything */
    char letter;         /* of the short form; 0: none */
    bool repeats;
};

extern const struct option_spec option_specs[OPTION_COUNT];

struct given_option {
    enum option_id id;
    char *value; /* "" for a flag */
};

struct cli;

/* Fills in the command, the arguments, the options and `json`; the last also on failure. */
gpuq_status options_parse(struct cli *cli, int argc, char **argv, gpuq_error *err);

/* NULL if it was not given. */
char *option_value(const struct cli *cli, enum option_id id);

/* For an option that repeats. */
size_t option_count(const struct cli *cli, enum option_id id);
char *option_nth(const struct cli *cli, enum option_id id, size_t n);

#endif
