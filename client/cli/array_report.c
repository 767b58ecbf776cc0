#include "client/cli/array_report.h"

#include "client/cli/answer.h"
#include "client/cli/json.h"
#include "client/cli/table.h"

#include <inttypes.h>

static const char *lifetime_name(gpuq_lifetime lifetime)
{
    return lifetime == GPUQ_STORED      ? "stored"
           : lifetime == GPUQ_IN_MEMORY ? "memory"
                                        : "connection";
}

static void put_string_or_null(const char *key, const char *value)
{
    if (value[0])
        json_put_string(key, value);
    else
        json_put_null(key);
}

void array_json_fields(const gpuq_array *array)
{
    json_put_string("name", array->name);
    json_put_string("owner", array->owner);
    json_put_string("dtype", gpuq_dtype_name(array->dtype));
    json_put_shape("shape", array->shape, array->dims);
    json_put_unsigned("bytes", array->bytes);
    json_put_string("lifetime", lifetime_name(array->lifetime));
    json_put_bool("shared", array->shared);
    put_string_or_null("source", array->source);
    put_string_or_null("problem", array->problem);
    json_put_bool("returning", array->returning);
}

static void show_reports(struct cli *cli, const gpuq_array *const *arrays, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (arrays[i]->report)
            answer_show_report(cli, arrays[i]->report);
}

static void report_json(struct cli *cli, const gpuq_array *const *arrays, size_t count)
{
    double seconds = 0;
    json_open_object(NULL);
    json_open_list("arrays");
    for (size_t i = 0; i < count; i++) {
        json_open_object(NULL);
        array_json_fields(arrays[i]);
        json_close_object();
        seconds += arrays[i]->seconds;
    }
    json_close_list();
    show_reports(cli, arrays, count);
    if (seconds > 0)
        json_put_double("seconds", seconds);
    json_close_object();
}

static void add_shape(struct printed_table *table, const gpuq_array *array)
{
    struct text shape = {0};
    for (size_t i = 0; i < array->dims; i++)
        text_printf(&shape, "%s%" PRIu64, i ? "x" : "", array->shape[i]);
    table_cell(table, "%s",
               !array->dtype || shape.failed ? "?"
               : shape.data                  ? shape.data
                                             : "scalar");
    text_free(&shape);
}

gpuq_status arrays_report(struct cli *cli, const gpuq_array *const *arrays, size_t count,
                          gpuq_error *err)
{
    if (cli->json) {
        report_json(cli, arrays, count);
        return GPUQ_OK;
    }
    static const char *const headings[] = {"NAME", "OWNER", "DTYPE", "SHAPE",
                                           "SIZE", "KEPT",  "NOTE"};
    struct printed_table table = {.columns = COUNT_OF(headings)};
    table_headings(&table, headings);
    for (size_t i = 0; i < count; i++) {
        const gpuq_array *array = arrays[i];
        table_cell(&table, "%s", array->name);
        table_cell(&table, "%s", array->owner);
        table_cell(&table, "%s", gpuq_dtype_name(array->dtype));
        add_shape(&table, array);
        table_bytes(&table, array->bytes);
        table_cell(&table, "%s%s", lifetime_name(array->lifetime), array->shared ? ", shared" : "");
        if (array->returning)
            table_cell(&table, "returning");
        else if (array->problem[0])
            table_cell(&table, "%s", array->problem);
        else
            table_cell(&table, "%s%s", array->source[0] ? "from " : "", array->source);
    }
    TRY(table_print(&table, err));
    show_reports(cli, arrays, count);
    return GPUQ_OK;
}
