/* The text that `gpuq help` and the man page share, and the two that are made for installing. */
#ifndef GPUQ_CLI_HELP_H
#define GPUQ_CLI_HELP_H

#include "client/cli/cli.h"

#define HELP_SUMMARY "integrals and reductions on GPUs, from a formula"

struct help_entry {
    const char *term, *meaning;
};

/* Each ends with an entry of NULLs. */
extern const struct help_entry help_exit_codes[], help_environment[];

struct option_label {
    char text[64];
};

/* As in "-o, --output FILE". */
struct option_label help_option_label(const struct option_spec *spec);

/* Wraps `text` at 80 columns, from the cursor at `column`; further lines start at `indent`. A
 * newline in the text starts a line, or with no indent a paragraph. Returns the new column. */
int help_print_wrapped(const char *text, int column, int indent);

void help_print_man_page(void);
void help_print_bash_completion(void);

#endif
