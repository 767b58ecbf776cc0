#include "client/lib/endpoint.h"

#include "client/lib/options.h"
#include "client/lib/result.h"
#include "proto/common/small_file.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static gpuq_status copy(const char *string, char **out, gpuq_error *err)
{
    *out = string ? strdup(string) : NULL;
    return string && !*out ? error_no_memory(err, "a client") : GPUQ_OK;
}

void endpoint_mention_log(const char *contact_file, gpuq_error *err)
{
    if (!contact_file || !err || err->status != GPUQ_ERR_UNREACHABLE)
        return;
    const char *slash = strrchr(contact_file, '/');
    struct text log = {0};
    text_append(&log, contact_file, slash ? (size_t)(slash + 1 - contact_file) : 0);
    text_add(&log, CONTACT_LOG_NAME);
    if (!log.failed && access(log.data, R_OK) == 0)
        error_describe(err, err->status, 0, "%s\nThe daemon's log is %s", err->message, log.data);
    text_free(&log);
}

static gpuq_status find_contact_file(bool personal, char **out, gpuq_error *err)
{
    if (contact_home_path(CONTACT_FILE_NAME, out, NULL) == GPUQ_OK && access(*out, F_OK) == 0)
        return GPUQ_OK;
    if (!personal && access(CONTACT_SYSTEM_PATH, F_OK) == 0) {
        free(*out);
        return copy(CONTACT_SYSTEM_PATH, out, err);
    }
    error_describe(
        err, GPUQ_ERR_UNREACHABLE, 0, "no daemon is running: there is no %s%s",
        *out ? *out : "$GPUQ_HOME",
        personal ? "" : "\nStart one with `gpuq up`, or use `gpuq --local`, or set GPUQ_SERVER.");
    endpoint_mention_log(*out, err);
    return GPUQ_ERR_UNREACHABLE;
}

gpuq_status endpoint_find(const gpuq_connect_options *options, struct endpoint *out,
                          gpuq_error *err)
{
    TRY(copy(options->token, &out->token, err));
    TRY(copy(options->certificate_file, &out->certificate_file, err));
    const char *address = options->address;
    if (!address && !options->personal)
        address = setting("GPUQ_SERVER");
    if (address)
        return copy(address, &out->address, err);
    if (options->contact_file)
        return copy(options->contact_file, &out->contact_file, err);
    return find_contact_file(options->personal, &out->contact_file, err);
}

void endpoint_clear(struct endpoint *endpoint)
{
    free(endpoint->address);
    free(endpoint->contact_file);
    free(endpoint->token);
    free(endpoint->certificate_file);
    *endpoint = (struct endpoint){0};
}

static gpuq_status replace(const char **field, const char *string, gpuq_error *err)
{
    char *copied;
    TRY(copy(string, &copied, err));
    free((char *)*field);
    *field = copied;
    return GPUQ_OK;
}

static gpuq_status replace_from_file(const char **field, const char *path, gpuq_error *err)
{
    struct text content = {0};
    gpuq_status status = small_file_read(path, &content, err);
    if (status == GPUQ_OK) {
        while (content.size && strchr(" \t\r\n", content.data[content.size - 1]))
            content.data[--content.size] = '\0';
        status = replace(field, content.data, err);
    }
    text_free(&content);
    return status;
}

static gpuq_status read_token(const struct endpoint *endpoint, struct contact *out, gpuq_error *err)
{
    if (endpoint->token)
        return replace(&out->token, endpoint->token, err);
    if (out->token)
        return GPUQ_OK;
    if (setting("GPUQ_TOKEN"))
        return replace(&out->token, setting("GPUQ_TOKEN"), err);

    char *path = NULL;
    gpuq_status status = contact_home_path("token", &path, err);
    if (status == GPUQ_OK)
        status = replace_from_file(&out->token, path, err);
    free(path);
    return status == GPUQ_ERR_NOT_FOUND ? GPUQ_OK : status;
}

gpuq_status endpoint_read(const struct endpoint *endpoint, struct contact *out, gpuq_error *err)
{
    if (endpoint->address)
        TRY(replace(&out->server, endpoint->address, err));
    else if (contact_read(endpoint->contact_file, out, err) != GPUQ_OK)
        return error_set(err, GPUQ_ERR_UNREACHABLE, "%s", err ? err->message : "");
    TRY(read_token(endpoint, out, err));

    const char *certificate_file = endpoint->certificate_file;
    if (!certificate_file && endpoint->address)
        certificate_file = setting("GPUQ_CERTIFICATE");
    if (!certificate_file || !*certificate_file)
        return GPUQ_OK;
    return replace_from_file(&out->certificate, certificate_file, err);
}

static const char *copy_into(void *result, const char *string)
{
    return string ? result_copy_string(result, string) : NULL;
}

gpuq_status endpoint_export(gpuq_contact contact, gpuq_contact **out, gpuq_error *err)
{
    gpuq_contact *result = result_create(sizeof *result);
    if (result)
        *result = (gpuq_contact){.address = copy_into(result, contact.address),
                                 .token = copy_into(result, contact.token),
                                 .contact_file = copy_into(result, contact.contact_file),
                                 .certificate_file = copy_into(result, contact.certificate_file)};
    gpuq_status status = result_check(result, err);
    if (status == GPUQ_OK)
        *out = result;
    else
        gpuq_free(result);
    return status;
}

gpuq_status gpuq_find_daemon(const gpuq_connect_options *given, gpuq_contact **out, gpuq_error *err)
{
    gpuq_connect_options options;
    TRY(options_read(&options, sizeof options, given, err));
    struct endpoint endpoint = {0};
    gpuq_status status = endpoint_find(&options, &endpoint, err);
    if (status == GPUQ_OK)
        status = endpoint_export((gpuq_contact){.address = endpoint.address,
                                                .token = endpoint.token,
                                                .contact_file = endpoint.contact_file,
                                                .certificate_file = endpoint.certificate_file},
                                 out, err);
    endpoint_clear(&endpoint);
    return status;
}
