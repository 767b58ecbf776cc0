/* The files through which clients find a site. A full disk is no failure. */
#ifndef GPUQ_SERVER_CONTACT_FILES_H
#define GPUQ_SERVER_CONTACT_FILES_H

#include "daemon/server/site.h"

gpuq_status contact_files_write(struct site *site, pid_t head, gpuq_error *err);

/* Whether the state directory has its own as a real file, so that writing again would gain nothing.
 */
bool contact_files_are_sound(const struct site *site);

/* The public one stays, so that clients know where to wait for the next daemon. */
void contact_files_remove(struct site *site);

#endif
