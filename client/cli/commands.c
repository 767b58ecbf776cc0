#include "client/cli/cli.h"

#include <string.h>

extern const struct cli_command command_integrate, command_reduce;
extern const struct cli_command command_put, command_load, command_eval;
extern const struct cli_command command_get, command_ls, command_rm;
extern const struct cli_command command_status, command_devices, command_jobs, command_cancel;
extern const struct cli_command command_doctor;
extern const struct cli_command command_up, command_down, command_token;

const struct cli_command *const commands[] = {
    &command_integrate, &command_reduce,  &command_put,  &command_load,
    &command_eval,      &command_get,     &command_ls,   &command_rm,
    &command_status,    &command_devices, &command_jobs, &command_cancel,
    &command_doctor,    &command_up,      &command_down, &command_token,
    &command_help,      &command_version, NULL,
};

gpuq_status command_find(const char *name, const struct cli_command **out, gpuq_error *err)
{
    for (const struct cli_command *const *command = commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0) {
            *out = *command;
            return GPUQ_OK;
        }
    }
    error_describe(err, GPUQ_ERR_INVALID, 0, "there is no command '%s'; the commands are", name);
    for (const struct cli_command *const *command = commands; *command; command++)
        error_describe(err, GPUQ_ERR_INVALID, 0, "%s %s", err->message, (*command)->name);
    return GPUQ_ERR_INVALID;
}

bool command_takes(const struct cli_command *command, enum option_id id)
{
    return (command->options | TAKEN_BY_ALL) >> id & 1;
}
