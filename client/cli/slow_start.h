/* Tells a terminal why a daemon is long in starting, while the library waits for it. */
#ifndef GPUQ_CLI_SLOW_START_H
#define GPUQ_CLI_SLOW_START_H

#include "client/cli/cli.h"

void slow_start_watch(const struct cli *cli);
void slow_start_end(void);

#endif
