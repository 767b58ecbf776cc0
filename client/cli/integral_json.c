#include "client/cli/integral_json.h"

#include "client/cli/answer.h"
#include "client/cli/json.h"

enum estimate_part {
    PART_REAL,
    PART_IMAG,
    PART_ERROR
};

static void put_entry(const char *key, const gpuq_integral *integral,
                      const gpuq_estimates *estimates, enum estimate_part part, size_t entry)
{
    if (part != PART_ERROR)
        json_put_double(key, estimates->values[entry * (1 + integral->is_complex) + part]);
    else if (integral->outcomes[entry / integral->components] == GPUQ_FIXED)
        json_put_null(key);
    else
        json_put_double(key, estimates->errors[entry]);
}

static void put_part(const char *key, const gpuq_integral *integral,
                     const gpuq_estimates *estimates, enum estimate_part part)
{
    if (integral->dims == 0) {
        put_entry(key, integral, estimates, part, 0);
        return;
    }
    json_open_list(key);
    for (size_t entry = 0; entry < integral->items * integral->components; entry++)
        put_entry(NULL, integral, estimates, part, entry);
    json_close_list();
}

static void put_estimates(const gpuq_integral *integral)
{
    static const char *const keys[] = {"value", "imag", "error"};
    static const char *const grad_keys[] = {"grad", "grad_imag", "grad_error"};
    for (enum estimate_part part = 0; part < COUNT_OF(keys); part++)
        if (part != PART_IMAG || integral->is_complex)
            put_part(keys[part], integral, integral->estimates, part);
    for (enum estimate_part part = 0; integral->grad_count && part < COUNT_OF(keys); part++) {
        if (part == PART_IMAG && !integral->is_complex)
            continue;
        json_open_object(grad_keys[part]);
        for (size_t i = 0; i < integral->grad_count; i++)
            put_part(integral->grads[i]->parameter, integral, integral->grads[i], part);
        json_close_object();
    }
}

static void put_axes(const gpuq_integrate_options *options)
{
    json_open_object("axes");
    for (size_t i = 0; i < options->sweep_count; i++) {
        json_open_list(options->sweeps[i].name);
        for (size_t k = 0; k < options->grid[i]; k++)
            json_put_double(NULL, gpuq_sweep_value(&options->sweeps[i], k, options->grid[i]));
        json_close_list();
    }
    json_close_object();
}

static void put_items(const gpuq_integrate_options *options, const gpuq_integral *integral)
{
    if (options->grid)
        put_axes(options);
    json_open_object("sweep");
    for (size_t i = 0; i < options->sweep_count; i++) {
        json_open_list(options->sweeps[i].name);
        for (size_t item = 0; item < integral->items; item++)
            json_put_double(NULL, gpuq_item_parameter(options, i, item));
        json_close_list();
    }
    json_close_object();
    put_estimates(integral);
    json_open_list("statuses");
    for (size_t item = 0; item < integral->items; item++)
        json_put_string(NULL, gpuq_outcome_name(integral->outcomes[item]));
    json_close_list();
}

void integral_put_json(const gpuq_integrate_options *options, const gpuq_integral *integral,
                       const char *output)
{
    json_open_object(NULL);
    if (integral->is_vector || options->grid)
        json_put_shape("shape", integral->shape, integral->dims);
    if (options->sweep_count) {
        json_put_unsigned("items", integral->items);
        json_put_unsigned("missed", integral->missed_items);
        if (!output)
            put_items(options, integral);
    } else {
        put_estimates(integral);
    }
    json_put_string("status", gpuq_outcome_name(integral->outcome));
    if (*integral->note)
        json_put_string("message", integral->note);
    answer_put_remarks(integral->remarks, integral->remark_count);
    json_put_string("method", gpuq_method_name(integral->method));
    json_put_unsigned("evaluations", integral->evaluations);
    if (options->per_worker)
        json_put_doubles("per_worker", integral->per_worker, integral->per_worker_count);
    if (output)
        json_put_string("output", output);
    answer_put_provenance(PROVENANCE(integral));
    json_close_object();
}
