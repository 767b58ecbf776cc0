#include "daemon/server/site.h"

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
    MOST_DESCRIPTORS = 1 << 20
};

static gpuq_status path_in_state(const struct site *site, const char *name, char **out,
                                 gpuq_error *err)
{
    if (asprintf(out, "%s/%s", site->settings->config.state_dir, name) >= 0)
        return GPUQ_OK;
    *out = NULL;
    return error_no_memory(err, "a path");
}

static gpuq_status lock_state(struct site *site, gpuq_error *err)
{
    const char *directory = site->settings->config.state_dir;
    char *path;
    TRY(small_file_make_directory(directory, err));
    TRY(path_in_state(site, "lock", &path, err));
    site->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    int cause = site->lock_fd < 0 || flock(site->lock_fd, LOCK_EX | LOCK_NB) != 0 ? errno : 0;
    free(path);
    if (cause == EWOULDBLOCK)
        return error_set(err, GPUQ_ERR_BUSY,
                         "another daemon is using the state directory %s; stop it, or give this "
                         "one its own with --state-dir",
                         directory);
    if (cause)
        return error_errno(err, GPUQ_ERR_IO, cause, "cannot lock the state directory %s",
                           directory);
    TRY(path_in_state(site, "arrays", &site->arrays_dir, err));
    return path_in_state(site, CONTACT_FILE_NAME, &site->contact_path, err);
}

/* A compiler or MPI's helper that inherited one would keep its pipe open. */
static gpuq_status adopt_descriptor(int fd, const char *flag, gpuq_error *err)
{
    if (fd >= 0 && fcntl(fd, F_SETFD, fd > STDERR_FILENO ? FD_CLOEXEC : 0) != 0)
        return error_errno(err, GPUQ_ERR_INVALID, errno, "%s %d", flag, fd);
    return GPUQ_OK;
}

static void allow_descriptors(uint64_t connections)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    struct rlimit raised = limit;
    raised.rlim_cur = limit.rlim_max < MOST_DESCRIPTORS ? limit.rlim_max : MOST_DESCRIPTORS;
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
    TRY(token_generate(site->owner_token, err));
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

gpuq_status site_claim(struct site *site, const struct arguments *arguments,
                       struct settings *settings, gpuq_error *err)
{
    site->arguments = arguments;
    site->settings = settings;
    TRY(adopt_descriptor(arguments->contact_fd, "--contact-fd", err));
    TRY(adopt_descriptor(arguments->exit_fd, "--exit-with-fd", err));
    if (settings->config.state_dir)
        TRY(lock_state(site, err));
    TRY(endpoint_listen(&settings->listen, &site->listen_fd, err));
    TRY(local_socket_open(&settings->config, &site->local_fd, err));
    site->local_path = local_socket_path(site->local_fd);
    if (settings->config.metrics_listen)
        TRY(endpoint_listen(&settings->metrics, &site->metrics_fd, err));
    allow_descriptors(settings->config.limits.connections);
    TRY(name_owner(site, err));
    return name_address(site, err);
}

static gpuq_status send_contact(const struct contact *contact, int fd, gpuq_error *err)
{
    struct text yaml = {0};
    contact_format(contact, &yaml);
    gpuq_status status = text_check(&yaml, "the contact", err);
    if (status == GPUQ_OK && dprintf(fd, "%s", yaml.data) < 0)
        status = error_errno(err, GPUQ_ERR_IO, errno, "cannot write the contact to --contact-fd");
    text_free(&yaml);
    (void)close(fd);
    return status;
}

gpuq_status site_announce(struct site *site, gpuq_error *err)
{
    struct contact contact = {.server = site->address.text,
                              .socket = site->local_path.text,
                              .socket_uid = geteuid(),
                              .certificate = site->settings->tls.pem.data};
    if (site->settings->config.public_contact)
        TRY(contact_write(site->settings->config.public_contact, &contact, err));
    contact.token = site->owner_token;
    contact.pid = getpid();
    site->announced = true;
    if (site->arguments->contact)
        TRY(contact_write(site->arguments->contact, &contact, err));
    if (site->contact_path)
        TRY(contact_write(site->contact_path, &contact, err));
    if (site->arguments->contact_fd >= 0)
        TRY(send_contact(&contact, site->arguments->contact_fd, err));
    return GPUQ_OK;
}

static void withdraw(const char *path)
{
    if (path && unlink(path) != 0 && errno != ENOENT)
        log_warning("cannot remove %s: %m", path);
}

void site_release(struct site *site)
{
    if (site->announced) {
        withdraw(site->arguments->contact);
        withdraw(site->contact_path);
    }
    const int descriptors[] = {site->listen_fd, site->local_fd, site->metrics_fd, site->lock_fd};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            (void)close(descriptors[i]);
    free(site->arrays_dir);
    free(site->contact_path);
}
