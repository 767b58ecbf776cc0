#include "daemon/server/contact_files.h"

#include "proto/common/contact.h"
#include "proto/common/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    RARE_DESCRIPTOR = 777 /* a link that outlives us then leads nowhere, whoever gets our pid */
};

static gpuq_status print_contact(const struct contact *contact, int fd, const char *where,
                                 gpuq_error *err)
{
    struct text yaml = {0};
    contact_format(contact, &yaml);
    gpuq_status status = text_check(&yaml, "the contact", err);
    if (status == GPUQ_OK && dprintf(fd, "%s", yaml.data) < 0)
        status = error_errno(err, GPUQ_ERR_IO, errno, "cannot write the contact to %s", where);
    text_free(&yaml);
    return status;
}

/* A short link takes no block. It leads to a file in memory, which only our user may open. */
static bool link_to_memory(struct site *site, const char *path, const struct contact *contact)
{
    int fd = memfd_create(CONTACT_FILE_NAME, MFD_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_kept = fchmod(fd, S_IRUSR | S_IWUSR) == 0 &&
                   print_contact(contact, fd, "memory", NULL) == GPUQ_OK &&
                   (site->contact_in_memory < 0
                        ? (site->contact_in_memory = fcntl(fd, F_DUPFD_CLOEXEC, RARE_DESCRIPTOR))
                        : dup3(fd, site->contact_in_memory, O_CLOEXEC)) >= 0;
    (void)close(fd);
    char target[PATH_MAX], old[PATH_MAX] = "";
    (void)snprintf(target, sizeof target, "/proc/%ld/fd/%d", (long)getpid(),
                   site->contact_in_memory);
    if (!is_kept || (readlink(path, old, sizeof old - 1) > 0 && strcmp(old, target) == 0))
        return is_kept;
    (void)unlink(path);
    return symlink(target, path) == 0;
}

static bool lacks_space(const gpuq_error *err)
{
    return strstr(err->message, strerror(ENOSPC)) || strstr(err->message, strerror(EDQUOT));
}

static gpuq_status publish(struct site *site, const char *path, const struct contact *contact,
                           gpuq_error *err)
{
    if (!path || contact_write(path, contact, err) == GPUQ_OK)
        return GPUQ_OK;
    if (!lacks_space(err))
        return err->status;
    bool is_linked = contact->token && link_to_memory(site, path, contact);
    if (!site->head_pid)
        log_warning("%s%s", err->message,
                    is_linked ? "; for now it is a link, which works on this host alone" : "");
    return GPUQ_OK;
}

gpuq_status contact_files_write(struct site *site, pid_t head, gpuq_error *err)
{
    struct contact contact = {.server = site->address.text,
                              .socket = site->local_path.text,
                              .socket_uid = geteuid(),
                              .certificate = site->settings->tls.pem.data};
    TRY(publish(site, site->settings->config.public_contact, &contact, err));
    contact.token = site->owner_token;
    contact.pid = head;
    bool is_first = !site->head_pid;
    gpuq_status status = publish(site, site->arguments->contact, &contact, err);
    if (status == GPUQ_OK)
        status = publish(site, site->contact_path, &contact, err);
    site->head_pid = head;
    if (status == GPUQ_OK && is_first && site->arguments->contact_fd >= 0) {
        status = print_contact(&contact, site->arguments->contact_fd, "--contact-fd", err);
        (void)close(site->arguments->contact_fd);
    }
    return status;
}

bool contact_files_are_sound(const struct site *site)
{
    struct stat file;
    return lstat(site->contact_path, &file) == 0 && S_ISREG(file.st_mode);
}

static void withdraw(const char *path)
{
    if (path && unlink(path) != 0 && errno != ENOENT)
        log_warning("cannot remove %s: %m", path);
}

void contact_files_remove(struct site *site)
{
    if (site->head_pid) {
        withdraw(site->arguments->contact);
        /* A directory that has taken the place of ours may be another daemon's. */
        if (!site_is_gone(site))
            withdraw(site->contact_path);
    }
    if (site->contact_in_memory >= 0)
        (void)close(site->contact_in_memory);
    site->head_pid = 0;
    site->contact_in_memory = -1;
}
