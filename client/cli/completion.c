/* The script that completes `gpuq` in bash. */
#include "client/cli/help.h"

#include <stdio.h>
#include <string.h>

static void print_pattern(const struct option_spec *spec)
{
    printf("--%s", spec->name);
    if (spec->letter)
        printf("|-%c", spec->letter);
}

static void print_command_search(void)
{
    puts("    for ((i = 1; i < COMP_CWORD; i++)); do\n"
         "        case ${COMP_WORDS[i]} in");
    fputs("        ", stdout);
    for (const struct cli_command *const *command = commands; *command; command++)
        printf("%s%s", command == commands ? "" : "|", (*command)->name);
    puts(") command=${COMP_WORDS[i]}; break ;;\n"
         "        esac\n"
         "    done");
}

/* With no reply, bash offers file names. */
static void print_values(void)
{
    puts("    case $previous in");
    for (const struct option_spec *spec = option_specs; spec < option_specs + OPTION_COUNT;
         spec++) {
        if (!spec->value)
            continue;
        fputs("    ", stdout);
        print_pattern(spec);
        if (spec->choices)
            printf(") words='%s' ;;\n", spec->choices);
        else if (strstr(spec->value, "FILE"))
            puts(") return ;;");
        else
            puts(") compopt +o default 2>/dev/null; return ;;");
    }
    puts("    esac");
}

static void print_option_names(const struct cli_command *command)
{
    printf("        %s) words='", command ? command->name : "*");
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        if (!command || command_takes(command, id))
            printf(" --%s", option_specs[id].name);
    }
    puts("' ;;");
}

void help_print_bash_completion(void)
{
    puts("# shellcheck shell=bash\n"
         "_gpuq() {\n"
         "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
         "    local command='' words='' i");
    print_command_search();
    print_values();
    puts("    if [[ -z $words && $current == -* ]]; then\n"
         "        case $command in");
    for (const struct cli_command *const *command = commands; *command; command++)
        print_option_names(*command);
    print_option_names(NULL);
    fputs("        esac\n"
          "    elif [[ -z $words && ( -z $command || $command == help ) ]]; then\n"
          "        words='",
          stdout);
    for (const struct cli_command *const *command = commands; *command; command++)
        printf(" %s", (*command)->name);
    puts("'\n"
         "    fi\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
         "}\n"
         "complete -o default -F _gpuq gpuq");
}
