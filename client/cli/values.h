/* Reading numbers, ranges and formulas from the command line. `what` names the place in messages.
 * Results point into the arguments, which are cut up, or into the command's scratch memory. */
#ifndef GPUQ_CLI_VALUES_H
#define GPUQ_CLI_VALUES_H

#include "client/cli/cli.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

gpuq_status parse_real(const char *text, const char *what, double *out, gpuq_error *err);

/* A whole number, exactly, also as 1e11 or 2.5e6. */
gpuq_status parse_count(const char *text, const char *what, uint64_t *out, gpuq_error *err);

/* These leave *out alone if the option was not given, and refuse what is negative. */
gpuq_status option_real(const struct cli *cli, enum option_id id, double *out, gpuq_error *err);
gpuq_status option_whole(const struct cli *cli, enum option_id id, uint64_t least, uint64_t *out,
                         gpuq_error *err);
gpuq_status option_ms(const struct cli *cli, enum option_id id, uint64_t *out, gpuq_error *err);

char *find_outside_brackets(const char *text, char wanted);

/* Cuts at the first `separator` outside brackets. Returns what follows it, or NULL. */
char *cut_at(char *text, char separator);

/* Cuts the spaces off its end, and returns its start after any. */
char *trim_spaces(char *text);

/* Tells VAR=LO:HI from a formula, which may start with a definition. */
bool is_range(const char *text);
gpuq_status parse_range(char *text, gpuq_range *out, gpuq_error *err);

struct formulas_and_ranges {
    const char **formulas; /* at least one; those from -f come first */
    size_t formula_count;
    gpuq_range *ranges;
    size_t range_count;
    const gpuq_integrate_options *integral; /* for its breaks and poles; or NULL */
};

/* Sorts the arguments from `first` on, and reads every -f. */
gpuq_status parse_formulas_and_ranges(struct cli *cli, size_t first,
                                      struct formulas_and_ranges *out, gpuq_error *err);

#endif
