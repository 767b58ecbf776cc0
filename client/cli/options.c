#include "client/cli/options.h"

#include "client/cli/cli.h"
#include "client/cli/files.h"

#include <string.h>

const struct option_spec option_specs[OPTION_COUNT] = {
    [OPTION_METHOD] = {"method", "METHOD", .help = "the method; by default auto",
                       .choices =
                           "auto midpoint trapezoid simpson gauss adaptive cubature qmc vegas"},
    [OPTION_RTOL] =
        {"rtol", "X",
         .help = "relative tolerance; by default 1e-10 in one variable, 1e-6 in up to four, "
                 "1e-3 beyond; in reduce and eval, 1e-10 for each integral in a formula"},
    [OPTION_ATOL] = {"atol", "X", .help = "absolute tolerance; by default 0"},
    [OPTION_POINTS] = {"points", "N",
                       .help =
                           "intervals of a fixed rule along each axis, Gauss nodes, or samples"},
    [OPTION_MAX_EVALS] = {"max-evals", "N", .help = "stop after this many evaluations"},
    [OPTION_SEED] = {"seed", "N", .help = "seed of the sampling methods; by default 0"},
    [OPTION_BREAKS] = {"breaks", "VAR=A,B", .help = "points at which the integrand is not smooth",
                       .repeats = true},
    [OPTION_PV] = {"pv", "VAR=A,B", .help = "take the Cauchy principal value about these poles",
                   .repeats = true},
    [OPTION_LOG] = {"log", NULL,
                    .help = "EXPR is the integrand's logarithm, and the value the integral's"},
    [OPTION_GRAD] = {"grad", "NAME,NAME", .help = "also give the derivatives in these parameters",
                     .repeats = true},
    [OPTION_SWEEP] = {"sweep", "NAME=VALUES",
                      .help = "one integral for each value of a parameter: LO:HI:COUNT, "
                              "log:LO:HI:COUNT, A,B,C or @FILE",
                      .repeats = true},
    [OPTION_GRID] = {"grid", NULL,
                     .help = "combine the sweeps as a grid, the first varying slowest"},
    [OPTION_PER_WORKER] = {"per-worker", NULL, .help = "show each worker's share"},
    [OPTION_WHERE] = {"where", "EXPR", .help = "use only the elements at which this is not zero"},
    [OPTION_BY] = {"by", "EXPR", .help = "one result for each value of this integer key"},
    [OPTION_AXIS] = {"axis", "K", .help = "reduce along this axis alone; -1 is the last"},
    [OPTION_FILE] = {"file", "[NAME=]FILE", .help = "use a file's arrays, for this command only",
                     .repeats = true},
    [OPTION_NO_PERSIST] =
        {"no-persist", NULL,
         .help = "keep the array in memory only, and drop any stored one of its name"},
    [OPTION_SHARE] = {"share", NULL, .help = "let other users read the array, as user.name"},
    [OPTION_USER] = {"user", "NAME", .help = "only the arrays that this user owns"},
    [OPTION_ALL] = {"all", NULL, .help = "every array of one user; by default yours"},
    [OPTION_DTYPE] = {"dtype", "TYPE",
                      .help = "the type of the elements, such as float32 or int64"},
    [OPTION_COLUMN] = {"column", "COLUMN",
                       .help = "the column of a table, by its header or number"},
    [OPTION_DELIMITER] = {"delimiter", "CHAR",
                          .help =
                              "what divides a table's cells, or tab or space; by default found"},
    [OPTION_DECIMAL] = {"decimal", "MARK",
                        .help = "a table's decimal mark, . or ,; by default found"},
    [OPTION_HEADER] = {"header", "ANSWER", .help = "whether a table has a header; by default found",
                       .choices = "yes no"},
    [OPTION_COMMENT] = {"comment", "CHAR",
                        .help = "what starts a comment in a table, or none; by default #"},
    [OPTION_SKIP_LINES] = {"skip-lines", "N", .help = "ignore the first lines of a table's file"},
    [OPTION_ROWS] = {"rows", "N", .help = "read only the first rows of a table's data"},
    [OPTION_PARAM] = {"param", "NAME=VALUE",
                      .help =
                          "give a parameter its value: a number, 2+0.1j, or a formula such as pi/2",
                      .repeats = true},
    [OPTION_FORMULA_FILE] = {"formula-file", "FILE",
                             .help = "read the formula from a file; - is standard input",
                             .letter = 'f', .repeats = true},
    [OPTION_OUTPUT] = {"output", "FILE", .help = "write the result to a .npy or .csv file",
                       .letter = 'o'},
    [OPTION_WORKERS] = {"workers", "N",
                        .help = "the number of workers; by default one for each GPU, else one"},
    [OPTION_ADMIN] = {"admin", NULL, .help = "make the user an admin"},
    [OPTION_TOKEN_FILE] = {"token-file", "FILE", .help = "the daemon's token file"},
    [OPTION_TIMEOUT] = {"timeout", "SECONDS",
                        .help = "give up after this long, queueing and compiling included"},
    [OPTION_SERVER] = {"server", "HOST:PORT",
                       .help = "the daemon's address; the token comes from GPUQ_TOKEN"},
    [OPTION_CONTACT] = {"contact", "FILE", .help = "the daemon's contact file"},
    [OPTION_CERTIFICATE] = {"certificate", "FILE", .help = "use TLS, and trust this PEM file"},
    [OPTION_RECONNECT] = {"reconnect", "SECONDS",
                          .help = "how long to wait for a daemon that is away; 0 never reconnects"},
    [OPTION_LOCAL] = {"local", NULL, .help = "use a private daemon for this one command"},
    [OPTION_BACKEND] = {"backend", "BACKEND", .help = "the back end of a daemon that is started",
                        .choices = "auto cuda cpu"},
    [OPTION_CONFIG] = {"config", "FILE", .help = "the configuration of a daemon that is started"},
    [OPTION_JSON] = {"json", NULL, .help = "print one JSON object, also on failure"},
    [OPTION_QUIET] = {"quiet", NULL, .help = "show no progress and no notes"},
    [OPTION_HELP] = {"help", NULL, .help = "show help, with examples", .letter = 'h'},
    [OPTION_VERSION] = {"version", NULL, .help = "show the version"},
};

/* A formula may start with a minus, so only the three short options, and words that are spelt like
 * a long one, count. */
static bool looks_like_long_option(const char *word)
{
    if (strncmp(word, "--", 2) != 0)
        return false;
    size_t length = strspn(word + 2, "abcdefghijklmnopqrstuvwxyz-_");
    return length > 1 && (!word[2 + length] || word[2 + length] == '=');
}

static bool names_option(const char *word, const struct option_spec *spec)
{
    if (word[0] != '-' || !word[1])
        return false;
    if (word[1] == spec->letter && !word[2])
        return true;
    size_t length = strlen(spec->name);
    return word[1] == '-' && strncmp(word + 2, spec->name, length) == 0 &&
           (!word[2 + length] || word[2 + length] == '=');
}

static bool is_choice(const char *value, const char *choices)
{
    for (size_t length; *choices; choices += length + (choices[length] == ' ')) {
        length = strcspn(choices, " ");
        if (strlen(value) == length && strncmp(value, choices, length) == 0)
            return true;
    }
    return false;
}

/* These say which data are meant. Whoever gives one twice wants both, and the last alone would
 * answer another question. Returns what to do instead, or NULL. */
static const char *advice_if_repeated(enum option_id id)
{
    if (id == OPTION_WHERE)
        return "join the conditions with &&";
    if (id == OPTION_BY)
        return "make one key of both, as in 100*year+month";
    if (id == OPTION_AXIS)
        return "a request reduces along one axis";
    return (UINT64_C(1) << id) & TAKES_FILE_FORMAT ? "it holds for every file of the command"
                                                   : NULL;
}

/* Takes the option at **words, and moves on to its value if that is the next word. */
static gpuq_status take_option(struct cli *cli, enum option_id id, char ***words, gpuq_error *err)
{
    const struct option_spec *spec = &option_specs[id];
    char *equals = strchr(**words, '='), *value = "";
    if (equals && !spec->value)
        return error_set(err, GPUQ_ERR_INVALID, "--%s takes no value", spec->name);
    if (!equals && spec->value && !(*words)[1])
        return error_set(err, GPUQ_ERR_INVALID, "%s needs a value: %s", **words, spec->value);
    if (spec->value)
        value = equals ? equals + 1 : *++*words;
    if (spec->choices && !is_choice(value, spec->choices))
        return error_set(err, GPUQ_ERR_INVALID, "--%s is '%s', but must be one of: %s", spec->name,
                         value, spec->choices);
    /* The last one counts, so that a script can override what it has in a variable. */
    size_t at = spec->repeats ? cli->given_count : 0;
    while (at < cli->given_count && cli->given[at].id != id)
        at++;
    if (at < cli->given_count && advice_if_repeated(id) && strcmp(cli->given[at].value, value) != 0)
        return error_set(err, GPUQ_ERR_INVALID, "--%s is given twice: %s", spec->name,
                         advice_if_repeated(id));
    cli->given[at] = (struct given_option){id, value};
    cli->given_count += at == cli->given_count;
    return GPUQ_OK;
}

static gpuq_status take_word(struct cli *cli, char ***words, gpuq_error *err)
{
    char *word = **words;
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        if (names_option(word, &option_specs[id]))
            return take_option(cli, id, words, err);
    }
    if (looks_like_long_option(word))
        return error_set(err, GPUQ_ERR_INVALID, "there is no option %.*s; see `gpuq help`",
                         (int)strcspn(word, "="), word);
    cli->arguments[cli->argument_count++] = word;
    return GPUQ_OK;
}

static gpuq_status check_usage(const struct cli *cli, gpuq_error *err)
{
    const struct cli_command *command = cli->command;
    for (size_t i = 0; i < cli->given_count; i++) {
        if (!command_takes(command, cli->given[i].id))
            return error_set(err, GPUQ_ERR_INVALID, "`%s` does not take --%s; see `gpuq help %s`",
                             command->name, option_specs[cli->given[i].id].name, command->name);
    }
    if (cli->argument_count < command->min_arguments ||
        cli->argument_count > command->max_arguments)
        return error_set(err, GPUQ_ERR_INVALID, "too %s arguments; usage: gpuq %s %s",
                         cli->argument_count < command->min_arguments ? "few" : "many",
                         command->name, command->arguments);
    return GPUQ_OK;
}

static gpuq_status choose_command(struct cli *cli, gpuq_error *err)
{
    if (option_value(cli, OPTION_VERSION) || option_value(cli, OPTION_HELP)) {
        cli->command = option_value(cli, OPTION_VERSION) ? &command_version : &command_help;
        return GPUQ_OK;
    }
    if (!cli->argument_count)
        return error_set(err, GPUQ_ERR_INVALID, "a command is missing; see `gpuq help`");
    TRY(command_find(cli->arguments[0], &cli->command, err));
    cli->arguments++;
    cli->argument_count--;
    return check_usage(cli, err);
}

gpuq_status options_parse(struct cli *cli, int argc, char **argv, gpuq_error *err)
{
    cli->arguments = cli_allocate(cli, (size_t)argc, sizeof *cli->arguments);
    cli->given = cli_allocate(cli, (size_t)argc, sizeof *cli->given);
    if (!cli->arguments || !cli->given)
        return error_no_memory(err, "the command line");

    /* Reading goes on after a mistake, as --json may yet come. */
    gpuq_status status = GPUQ_OK;
    bool options_ended = false;
    for (char **words = argv + (argc > 0); *words; words++) {
        if (options_ended)
            cli->arguments[cli->argument_count++] = *words;
        else if (strcmp(*words, "--") == 0)
            options_ended = true;
        else if (status == GPUQ_OK)
            status = take_word(cli, &words, err);
        else
            (void)take_word(cli, &words, NULL);
    }
    cli->json = option_value(cli, OPTION_JSON) != NULL;
    return status == GPUQ_OK ? choose_command(cli, err) : status;
}

char *option_nth(const struct cli *cli, enum option_id id, size_t n)
{
    for (size_t i = 0; i < cli->given_count; i++) {
        if (cli->given[i].id == id && n-- == 0)
            return cli->given[i].value;
    }
    return NULL;
}

char *option_value(const struct cli *cli, enum option_id id)
{
    return option_nth(cli, id, 0);
}

size_t option_count(const struct cli *cli, enum option_id id)
{
    size_t count = 0;
    for (size_t i = 0; i < cli->given_count; i++)
        count += cli->given[i].id == id;
    return count;
}
