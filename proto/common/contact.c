#include "proto/common/contact.h"

#include "proto/common/small_file.h"

#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <yaml.h>

/* Plain where that is safe, so that shell scripts can cut the value out of its line. */
static void format_scalar(struct text *out, const char *key, const char *value)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/+=";
    size_t length = strlen(value);
    if (length > 1 && strspn(value, plain) == length && value[length - 1] != ':') {
        text_printf(out, "%s: %s\n", key, value);
        return;
    }
    text_printf(out, "%s: \"", key);
    for (const char *c = value; *c; c++) {
        if (*c == '"' || *c == '\\' || (unsigned char)*c < ' ' || *c == '\x7f')
            text_printf(out, "\\x%02x", (unsigned)*c);
        else
            text_append(out, c, 1);
    }
    text_add(out, "\"\n");
}

void contact_format(const struct contact *contact, struct text *out)
{
    format_scalar(out, "server", contact->server);
    if (contact->token)
        format_scalar(out, "token", contact->token);
    if (contact->pid)
        text_printf(out, "pid: %ld\n", (long)contact->pid);
    if (contact->socket && *contact->socket) {
        format_scalar(out, "socket", contact->socket);
        text_printf(out, "socket_uid: %u\n", contact->socket_uid);
    }
    if (!contact->certificate)
        return;
    text_add(out, "certificate: |\n");
    for (const char *line = contact->certificate; *(line += strspn(line, " \t\r\n"));) {
        size_t length = strcspn(line, "\r\n");
        text_printf(out, "  %.*s\n", (int)length, line);
        line += length;
    }
}

gpuq_status contact_write(const char *path, const struct contact *contact, gpuq_error *err)
{
    struct text yaml = {0};
    contact_format(contact, &yaml);
    gpuq_status status = small_file_replace(path, &yaml, contact->token ? 0600 : 0644, err);
    text_free(&yaml);
    return status;
}

/* NULL unless the key has a scalar that is not empty. */
static const char *find_scalar(yaml_document_t *document, const char *key)
{
    yaml_node_t *root = yaml_document_get_root_node(document);
    if (!root || root->type != YAML_MAPPING_NODE)
        return NULL;
    for (yaml_node_pair_t *pair = root->data.mapping.pairs.start;
         pair < root->data.mapping.pairs.top; pair++) {
        yaml_node_t *name = yaml_document_get_node(document, pair->key);
        yaml_node_t *value = yaml_document_get_node(document, pair->value);
        if (name->type == YAML_SCALAR_NODE && value->type == YAML_SCALAR_NODE &&
            strcmp((const char *)name->data.scalar.value, key) == 0 && value->data.scalar.length)
            return (const char *)value->data.scalar.value;
    }
    return NULL;
}

static bool copy_scalar(yaml_document_t *document, const char *key, const char **out)
{
    const char *value = find_scalar(document, key);
    *out = value ? strdup(value) : NULL;
    return !value || *out;
}

/* 0 if the key is absent. */
static bool read_id(yaml_document_t *document, const char *key, long long most, long long *out)
{
    const char *text = find_scalar(document, key);
    char *end;
    *out = strtoll(text ? text : "0", &end, 10);
    return !*end && *out >= 0 && *out <= most;
}

static gpuq_status read_document(yaml_document_t *document, const char *origin, struct contact *out,
                                 gpuq_error *err)
{
    if (!copy_scalar(document, "server", &out->server) ||
        !copy_scalar(document, "token", &out->token) ||
        !copy_scalar(document, "socket", &out->socket) ||
        !copy_scalar(document, "certificate", &out->certificate))
        return error_no_memory(err, origin);
    if (!out->server)
        return error_set(err, GPUQ_ERR_INVALID, "%s has no line `server: HOST:PORT`", origin);
    long long pid, uid;
    if (!read_id(document, "pid", INT_MAX, &pid))
        return error_set(err, GPUQ_ERR_INVALID, "%s: `pid` is not a process id", origin);
    if (!read_id(document, "socket_uid", UINT_MAX, &uid))
        return error_set(err, GPUQ_ERR_INVALID, "%s: `socket_uid` is not a user id", origin);
    out->pid = (pid_t)pid;
    out->socket_uid = (uid_t)uid;
    return GPUQ_OK;
}

gpuq_status contact_parse(const char *yaml, size_t size, const char *origin, struct contact *out,
                          gpuq_error *err)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return error_no_memory(err, origin);
    yaml_parser_set_input_string(&parser, (const unsigned char *)(yaml ? yaml : ""), size);

    struct contact contact = {0};
    yaml_document_t document;
    gpuq_status status;
    if (yaml_parser_load(&parser, &document)) {
        status = read_document(&document, origin, &contact, err);
        yaml_document_delete(&document);
    } else {
        status = error_set(err, GPUQ_ERR_INVALID, "%s:%zu: %s", origin,
                           parser.problem_mark.line + 1, parser.problem ? parser.problem : "bad");
    }
    yaml_parser_delete(&parser);
    if (status == GPUQ_OK)
        *out = contact;
    else
        contact_clear(&contact);
    return status;
}

gpuq_status contact_read(const char *path, struct contact *out, gpuq_error *err)
{
    struct text yaml = {0};
    gpuq_status status = small_file_read(path, &yaml, err);
    if (status == GPUQ_OK)
        status = contact_parse(yaml.data, yaml.size, path, out, err);
    text_free(&yaml);
    return status;
}

void contact_clear(struct contact *contact)
{
    free((char *)contact->server);
    free((char *)contact->token);
    free((char *)contact->socket);
    free((char *)contact->certificate);
    *contact = (struct contact){0};
}

static gpuq_status add_default_home(struct text *path, gpuq_error *err)
{
    const char *home = getenv("HOME");
    struct passwd entry, *found = NULL;
    char strings[4096];
    if (!home || !*home) {
        if (getpwuid_r(geteuid(), &entry, strings, sizeof strings, &found) != 0 || !found)
            return error_set(err, GPUQ_ERR_NOT_FOUND, "neither GPUQ_HOME nor HOME is set");
        home = found->pw_dir;
    }
    text_printf(path, "%s/.local/state/gpuq", home);
    return GPUQ_OK;
}

gpuq_status contact_home_path(const char *name, char **out, gpuq_error *err)
{
    struct text path = {0};
    const char *home = getenv("GPUQ_HOME");
    if (home && *home)
        text_add(&path, home);
    else
        TRY(add_default_home(&path, err));
    if (name)
        text_printf(&path, "/%s", name);
    if (path.failed) {
        text_free(&path);
        return error_no_memory(err, "a path");
    }
    *out = path.data;
    return GPUQ_OK;
}
