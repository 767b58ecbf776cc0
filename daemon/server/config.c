#include "daemon/server/config.h"

#include "daemon/server/config_keys.h"
#include "proto/common/small_file.h"

#include <stdlib.h>
#include <string.h>
#include <yaml.h>

struct reader {
    struct config *config;
    const char *path;
    const char *base;
    const char *text;
    size_t size;
    yaml_document_t *document;
    size_t lines[CONFIG_MAX_KEYS]; /* where each key was set, or 0 */
};

static size_t line_of(const yaml_node_t *node)
{
    return node->start_mark.line + 1;
}

static const char *text_of(const yaml_node_t *scalar)
{
    return (const char *)scalar->data.scalar.value;
}

static bool is_null(const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE || node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return false;
    const char *text = text_of(node);
    return !*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0;
}

static bool is_one_line(const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE)
        return false;
    for (size_t i = 0; i < node->data.scalar.length; i++)
        if (node->data.scalar.value[i] < ' ')
            return false;
    return true;
}

static gpuq_status read_scalar(struct reader *reader, const struct config_key *key,
                               const yaml_node_t *node, gpuq_error *err)
{
    if (!is_one_line(node))
        return error_set(err, GPUQ_ERR_INVALID, "expected %s",
                         key->type == KEY_SECTION ? "indented keys below it"
                                                  : "a single value on one line");
    return config_key_set(reader->config, key, is_null(node) ? "" : text_of(node), reader->base,
                          err);
}

static gpuq_status read_value(struct reader *reader, const struct config_key *key,
                              const yaml_node_t *node, gpuq_error *err)
{
    if ((key->type == KEY_SECTION || config_key_is_list(key)) && is_null(node))
        return GPUQ_OK;
    if (!config_key_is_list(key))
        return read_scalar(reader, key, node, err);
    if (node->type != YAML_SEQUENCE_NODE)
        return error_set(err, GPUQ_ERR_INVALID, "expected a list, such as %s",
                         key->type == KEY_PATH_LIST ? "[/data, /scratch]" : "[one, another]");
    for (const yaml_node_item_t *item = node->data.sequence.items.start;
         item < node->data.sequence.items.top; item++)
        TRY(read_scalar(reader, key, yaml_document_get_node(reader->document, *item), err));
    return GPUQ_OK;
}

static gpuq_status read_mapping(struct reader *reader, const char *section,
                                const yaml_node_t *mapping, gpuq_error *err);

static gpuq_status read_pair(struct reader *reader, const char *section, const yaml_node_t *name,
                             const yaml_node_t *value, gpuq_error *err)
{
    if (!is_one_line(name))
        return error_set(err, GPUQ_ERR_INVALID, "%s:%zu: a key must be a name", reader->path,
                         line_of(name));
    gpuq_status status = GPUQ_ERR_INVALID;
    const struct config_key *key = config_key_find(section, text_of(name), err);
    if (key && reader->lines[key - config_keys]) {
        error_describe(err, status, 0, "already set on line %zu", reader->lines[key - config_keys]);
    } else if (key) {
        reader->lines[key - config_keys] = line_of(name);
        if (key->type == KEY_SECTION && value->type == YAML_MAPPING_NODE)
            return read_mapping(reader, key->name, value, err);
        status = read_value(reader, key, value, err);
    }
    if (status != GPUQ_OK)
        error_prefix(err, "%s:%zu: %s%s%.60s: ", reader->path, line_of(name), section,
                     *section ? "." : "", text_of(name));
    return status;
}

static gpuq_status read_mapping(struct reader *reader, const char *section,
                                const yaml_node_t *mapping, gpuq_error *err)
{
    for (const yaml_node_pair_t *pair = mapping->data.mapping.pairs.start;
         pair < mapping->data.mapping.pairs.top; pair++)
        TRY(read_pair(reader, section, yaml_document_get_node(reader->document, pair->key),
                      yaml_document_get_node(reader->document, pair->value), err));
    return GPUQ_OK;
}

static gpuq_status read_root(struct reader *reader, const yaml_node_t *root, bool is_first,
                             gpuq_error *err)
{
    if (is_null(root))
        return GPUQ_OK;
    if (!is_first)
        return error_set(err, GPUQ_ERR_INVALID, "%s:%zu: a second YAML document starts here",
                         reader->path, line_of(root));
    if (root->type != YAML_MAPPING_NODE)
        return error_set(err, GPUQ_ERR_INVALID, "%s:%zu: expected lines of the form 'key: value'",
                         reader->path, line_of(root));
    return read_mapping(reader, "", root, err);
}

static size_t line_at(const char *text, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < offset; i++)
        line += text[i] == '\n';
    return line;
}

/* libyaml's words for these two are no help, as the reader cannot see the character. */
static gpuq_status blame_blank(const struct reader *reader, size_t line, gpuq_error *err)
{
    static const char *const blanks[][2] = {{"\n\t", "a tab"}, {":\xc2\xa0", "a no-break space"}};
    for (size_t i = 0; i < COUNT_OF(blanks); i++) {
        const char *found = memmem(reader->text, reader->size, blanks[i][0], strlen(blanks[i][0]));
        size_t its_line = found ? line_at(reader->text, (size_t)(found + 1 - reader->text)) : 0;
        if (found && its_line <= line)
            return error_set(err, GPUQ_ERR_INVALID, "%s:%zu: YAML needs plain spaces, not %s",
                             reader->path, its_line, blanks[i][1]);
    }
    return GPUQ_OK;
}

static gpuq_status describe_syntax_error(const struct reader *reader, const yaml_parser_t *parser,
                                         gpuq_error *err)
{
    if (parser->error == YAML_MEMORY_ERROR)
        return error_no_memory(err, "the config");
    if (parser->error == YAML_READER_ERROR)
        return error_set(err, GPUQ_ERR_INVALID, "%s:%zu: %s; save the file as UTF-8 text",
                         reader->path, line_at(reader->text, parser->problem_offset),
                         parser->problem);
    TRY(blame_blank(reader, parser->problem_mark.line + 1, err));
    const char *context = parser->context ? parser->context : "";
    return error_set(err, GPUQ_ERR_INVALID, "%s:%zu:%zu: not valid YAML: %s%s%s", reader->path,
                     parser->problem_mark.line + 1, parser->problem_mark.column + 1,
                     parser->problem, *context ? " " : "", context);
}

static gpuq_status read_documents(struct reader *reader, yaml_parser_t *parser, gpuq_error *err)
{
    for (bool is_first = true;; is_first = false) {
        yaml_document_t document;
        if (!yaml_parser_load(parser, &document))
            return describe_syntax_error(reader, parser, err);
        reader->document = &document;
        const yaml_node_t *root = yaml_document_get_root_node(&document);
        gpuq_status status = root ? read_root(reader, root, is_first, err) : GPUQ_OK;
        reader->document = NULL;
        yaml_document_delete(&document);
        if (status != GPUQ_OK || !root)
            return status;
    }
}

static gpuq_status check_tls_pair(const struct reader *reader, gpuq_error *err)
{
    if (!reader->config->tls_certificate == !reader->config->tls_key)
        return GPUQ_OK;
    return error_set(err, GPUQ_ERR_INVALID, "%s:%zu: tls: needs both 'certificate' and 'key'",
                     reader->path, reader->lines[config_key_find("", "tls", NULL) - config_keys]);
}

static gpuq_status check_local_socket(const struct reader *reader, gpuq_error *err)
{
    const struct config *config = reader->config;
    if (!local_policy_admits_any(&config->local) || config->local_socket || config->public_contact)
        return GPUQ_OK;
    const char *name = config->local.users.count    ? "local_users"
                       : config->local.groups.count ? "local_groups"
                                                    : "local_admins";
    return error_set(err, GPUQ_ERR_INVALID,
                     "%s:%zu: %s: needs 'public_contact', through which they find the socket",
                     reader->path, reader->lines[config_key_find("", name, NULL) - config_keys],
                     name);
}

gpuq_status config_parse(struct config *config, const char *path, const char *text, size_t size,
                         gpuq_error *err)
{
    const char *slash = strrchr(path, '/');
    char *base = strndup(path, slash ? (size_t)(slash + 1 - path) : 0);
    yaml_parser_t parser;
    if (!base || !yaml_parser_initialize(&parser)) {
        free(base);
        return error_no_memory(err, "the config");
    }
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    struct reader reader = {
        .config = config, .path = path, .base = base, .text = text, .size = size};
    gpuq_status status = read_documents(&reader, &parser, err);
    if (status == GPUQ_OK)
        status = check_tls_pair(&reader, err);
    if (status == GPUQ_OK)
        status = check_local_socket(&reader, err);
    yaml_parser_delete(&parser);
    free(base);
    return status;
}

gpuq_status config_read(struct config *config, const char *path, gpuq_error *err)
{
    struct text text = {0};
    gpuq_status status = small_file_read(path, &text, err);
    if (status == GPUQ_OK)
        status = config_parse(config, path, text.data, text.size, err);
    else
        status = err->status = GPUQ_ERR_INVALID;
    text_free(&text);
    return status;
}
