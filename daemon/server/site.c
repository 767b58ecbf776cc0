#include "daemon/server/site.h"

#include "daemon/server/contact_files.h"
#include "proto/common/contact.h"
#include "proto/common/log.h"
#include "proto/common/small_file.h"
#include "proto/common/utf8.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SPARE_DESCRIPTORS = 128,
    MOST_DESCRIPTORS = 1 << 20,
    SUPERVISOR_DESCRIPTORS = 1 << 14 /* mpirun inherits this, and closes each before it runs ssh */
};

static gpuq_status path_in_state(const struct site *site, const char *name, char **out,
                                 gpuq_error *err)
{
    if (asprintf(out, "%s/%s", site->settings->config.state_dir, name) >= 0)
        return GPUQ_OK;
    *out = NULL;
    return error_no_memory(err, "a path");
}

static gpuq_status name_paths(struct site *site, gpuq_error *err)
{
    TRY(path_in_state(site, "lock", &site->lock_path, err));
    TRY(path_in_state(site, "arrays", &site->arrays_dir, err));
    return path_in_state(site, CONTACT_FILE_NAME, &site->contact_path, err);
}

/* Returns 0, or why it could not. */
static int take_lock(const char *path, int flags, int *fd)
{
    *fd = open(path, flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return *fd < 0 || flock(*fd, LOCK_EX | LOCK_NB) != 0 ? errno : 0;
}

/* Only the file's lock reaches other hosts over NFS. The directory's holds where the file is
 * deleted, or there is no room to make it. */
static gpuq_status lock_state(struct site *site, gpuq_error *err)
{
    const char *directory = site->settings->config.state_dir;
    TRY(small_file_make_directory(directory, err));
    int on_directory = take_lock(directory, O_RDONLY | O_DIRECTORY, &site->directory_fd);
    int on_file = take_lock(site->lock_path, O_RDWR | O_CREAT, &site->lock_fd);
    if (on_directory == EWOULDBLOCK || on_file == EWOULDBLOCK)
        return error_set(err, GPUQ_ERR_BUSY,
                         "another daemon is using the state directory %s; stop it, or give this "
                         "one its own with --state-dir",
                         directory);
    if (on_file && (on_directory || (on_file != ENOSPC && on_file != EDQUOT)))
        return error_errno(err, GPUQ_ERR_IO, on_file, "cannot lock the state directory %s",
                           directory);
    return GPUQ_OK;
}

bool site_is_gone(const struct site *site)
{
    struct stat held, named;
    if (site->directory_fd < 0)
        return false;
    if (stat(site->settings->config.state_dir, &named) != 0)
        return errno == ENOENT || errno == ENOTDIR;
    if (fstat(site->directory_fd, &held) != 0)
        return errno == ESTALE;
    return held.st_dev != named.st_dev || held.st_ino != named.st_ino;
}

/* A compiler or MPI's helper that inherited one would keep its pipe open. */
static gpuq_status adopt_descriptor(int fd, const char *flag, gpuq_error *err)
{
    if (fd >= 0 && fcntl(fd, F_SETFD, fd > STDERR_FILENO ? FD_CLOEXEC : 0) != 0)
        return error_errno(err, GPUQ_ERR_INVALID, errno, "%s %d", flag, fd);
    return GPUQ_OK;
}

static void allow_descriptors(rlim_t most, uint64_t connections)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    struct rlimit raised = limit;
    raised.rlim_cur = limit.rlim_max < most ? limit.rlim_max : most;
    if (raised.rlim_cur > limit.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0)
        limit = raised;
    if (limit.rlim_cur < connections + SPARE_DESCRIPTORS)
        log_info("only %llu files may be open (ulimit -n), too few for limits.connections",
                 (unsigned long long)limit.rlim_cur);
}

static gpuq_status name_owner(struct site *site, gpuq_error *err)
{
    const struct passwd *account = getpwuid(geteuid());
    if (account)
        (void)snprintf(site->owner, sizeof site->owner, "%s", account->pw_name);
    else
        (void)snprintf(site->owner, sizeof site->owner, "uid%u", geteuid());
    utf8_mend(site->owner);
    return token_digest(site->owner_token, &site->owner_hash, err);
}

static gpuq_status name_address(struct site *site, gpuq_error *err)
{
    const struct listen_endpoint *listen = &site->settings->listen;
    const char *advertised = site->settings->config.advertise;
    struct address address = listen->address;
    if (advertised)
        (void)snprintf(address.host, sizeof address.host, "%s", advertised);
    else if (listen->is_wildcard && gethostname(address.host, sizeof address.host) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot get the name of this host");
    site->address = address_format(&address);
    return GPUQ_OK;
}

static gpuq_status claim_anew(struct site *site, gpuq_error *err)
{
    struct settings *settings = site->settings;
    if (settings->config.state_dir)
        TRY(lock_state(site, err));
    TRY(endpoint_listen(&settings->listen, &site->listen_fd, err));
    TRY(local_socket_open(&settings->config, &site->local_fd, err));
    if (settings->config.metrics_listen)
        TRY(endpoint_listen(&settings->metrics, &site->metrics_fd, err));
    TRY(token_generate(site->owner_token, err));
    return name_address(site, err);
}

/* The supervisor may have picked the port. */
static void learn_metrics_address(struct site *site)
{
    struct listen_endpoint *metrics = &site->settings->metrics;
    metrics->size = sizeof metrics->socket_address;
    if (site->metrics_fd >= 0 &&
        getsockname(site->metrics_fd, (struct sockaddr *)&metrics->socket_address,
                    &metrics->size) == 0)
        metrics->address = address_from_socket(&metrics->socket_address);
}

gpuq_status site_claim(struct site *site, const struct arguments *arguments,
                       struct settings *settings, gpuq_error *err)
{
    site->arguments = arguments;
    site->settings = settings;
    TRY(adopt_descriptor(arguments->contact_fd, "--contact-fd", err));
    TRY(adopt_descriptor(arguments->exit_fd, "--exit-with-fd", err));
    if (settings->config.state_dir)
        TRY(name_paths(site, err));
    if (site->supervision)
        learn_metrics_address(site);
    else
        TRY(claim_anew(site, err));
    site->local_path = local_socket_path(site->local_fd);
    if (arguments->action == ACTION_SUPERVISE)
        allow_descriptors(SUPERVISOR_DESCRIPTORS, 0);
    else
        allow_descriptors(MOST_DESCRIPTORS, settings->config.limits.connections);
    return name_owner(site, err);
}

void site_vacate(struct site *site)
{
    contact_files_remove(site);
    for (size_t i = 0; i < SITE_DESCRIPTORS; i++) {
        if (site->descriptors[i] >= 0)
            (void)close(site->descriptors[i]);
        site->descriptors[i] = -1;
    }
}

/* The link to a supervisor stays open: its closing says that this process has ended. */
void site_release(struct site *site)
{
    site_vacate(site);
    free(site->supervision);
    free(site->arrays_dir);
    free(site->contact_path);
    free(site->lock_path);
}
