/* contact.yaml, through which clients find a daemon, and the directory that holds it. */
#ifndef GPUQ_PROTO_COMMON_CONTACT_H
#define GPUQ_PROTO_COMMON_CONTACT_H

#include "proto/common/text.h"

#include <sys/types.h>

#define CONTACT_FILE_NAME "contact.yaml"
#define CONTACT_LOG_NAME "gpuqd.log" /* beside it, for a personal daemon */
#define CONTACT_SYSTEM_PATH "/etc/gpuq/" CONTACT_FILE_NAME

struct contact {
    const char *server;      /* HOST:PORT, with an IPv6 address in brackets */
    const char *token;       /* NULL: none */
    const char *certificate; /* the PEM text that clients are to trust; NULL: no TLS */
    pid_t pid;               /* of the head; 0: unknown */
    const char *socket;      /* the path of the Unix socket; NULL or empty: none */
    uid_t socket_uid;        /* whose process listens there */
};

/* Appends the YAML. */
void contact_format(const struct contact *contact, struct text *out);

/* Replaces the file atomically. Its mode is 0600 if it holds a token, and 0644 otherwise. */
gpuq_status contact_write(const char *path, const struct contact *contact, gpuq_error *err);

/* Unknown keys are ignored. `origin` names the source in messages. */
gpuq_status contact_parse(const char *yaml, size_t size, const char *origin, struct contact *out,
                          gpuq_error *err);

/* GPUQ_ERR_NOT_FOUND if there is no such file. */
gpuq_status contact_read(const char *path, struct contact *out, gpuq_error *err);

/* Frees the strings of a contact that was parsed or read, and zeroes it. */
void contact_clear(struct contact *contact);

/* The path of `name` in $GPUQ_HOME, which defaults to ~/.local/state/gpuq; with NULL, that of the
 * directory itself. Makes nothing. Free *out. */
gpuq_status contact_home_path(const char *name, char **out, gpuq_error *err);

#endif
