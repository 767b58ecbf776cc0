/* gpuq(1), in the man macros of roff. */
#include "client/cli/help.h"

#include <stdio.h>

/* Ends the line. `line_break` stands for each newline in the text. */
static void print_escaped(const char *text, const char *line_break)
{
    for (fputs("\\&", stdout); *text; text++) {
        if (*text == '\n')
            printf("%s\\&", line_break);
        else if (*text == '-')
            fputs("\\-", stdout);
        else if (*text == '\\')
            fputs("\\e", stdout);
        else if (*text == '\'')
            fputs("\\(aq", stdout);
        else if (*text == '`')
            fputs("\\(ga", stdout);
        else if (*text == '^')
            fputs("\\(ha", stdout);
        else if (*text == '~')
            fputs("\\(ti", stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

static void print_paragraphs(const char *text)
{
    print_escaped(text, "\n.PP\n");
}

static void print_entry(const char *term, const char *meaning)
{
    puts(".TP\n.B");
    print_paragraphs(term);
    print_paragraphs(meaning);
}

static void print_entries(const char *title, const struct help_entry *entries)
{
    printf(".SH %s\n", title);
    for (; entries->term; entries++)
        print_entry(entries->term, entries->meaning);
}

static void print_command(const struct cli_command *command)
{
    printf(".SS gpuq %s ", command->name);
    print_paragraphs(command->arguments);
    print_paragraphs(command->description);
    if (command->options)
        puts(".PP\nOptions:");
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        if (command->options >> id & 1) {
            fputs(".B \\-\\-", stdout);
            print_paragraphs(option_specs[id].name);
        }
    }
    puts(".PP\n.RS 2\n.EX");
    print_escaped(command->examples, "\n");
    puts(".EE\n.RE");
}

void help_print_man_page(void)
{
    printf(".TH GPUQ 1 \"\" \"gpuq %s\" \"User Commands\"\n.nh\n.ad l\n", gpuq_version());
    puts(".SH NAME\ngpuq \\- " HELP_SUMMARY);
    puts(".SH SYNOPSIS\n.B gpuq\n.I COMMAND\n.RI [ ARGUMENT ]...\n.RI [ OPTION ]...");
    puts(".SH DESCRIPTION");
    print_paragraphs("gpuq sends a formula to the daemon gpuqd, which computes it on its GPUs or "
                     "CPUs. Results go to standard output, and progress, notes and errors to "
                     "standard error.\n"
                     "Options may stand before or after the command. A formula may start with a "
                     "minus sign; one that is spelt like an option goes after --.");
    puts(".SH COMMANDS");
    for (const struct cli_command *const *command = commands; *command; command++)
        print_command(*command);
    puts(".SH OPTIONS");
    for (const struct option_spec *spec = option_specs; spec < option_specs + OPTION_COUNT;
         spec++) {
        print_entry(help_option_label(spec).text, spec->help);
        if (spec->choices)
            printf("(%s)\n", spec->choices);
    }
    print_entries("ENVIRONMENT", help_environment);
    print_entries("EXIT STATUS", help_exit_codes);
    puts(".SH SEE ALSO\n.BR gpuqd (8),\n.BR mpirun (1)");
}
