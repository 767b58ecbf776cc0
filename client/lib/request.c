#include "client/lib/request.h"

#include "client/lib/result.h"

char *request_string(const char *string)
{
    return (char *)(string ? string : "");
}

char *request_number(void *scratch, const char *formula, double number)
{
    if (formula)
        return (char *)formula;
    char text[GPUQ_NUMBER_CHARS];
    return result_copy_string(scratch, gpuq_format_double(number, text));
}

void *request_list(void *scratch, const ProtobufCMessageDescriptor *type, size_t count)
{
    void **list = count ? result_allocate_list(scratch, count, type->sizeof_message) : NULL;
    for (size_t i = 0; list && i < count; i++)
        protobuf_c_message_init(type, list[i]);
    return list;
}

gpuq_status request_check_parameters(struct given_parameters given, gpuq_error *err)
{
    TRY(request_check_list(given.reals, given.real_count, "parameters", err));
    return request_check_list(given.complexes, given.complex_count, "complex_parameters", err);
}

Gpuq__Wire__Parameter **request_parameters(void *scratch, struct given_parameters given,
                                           size_t *count)
{
    *count = given.real_count + given.complex_count;
    Gpuq__Wire__Parameter **list =
        request_list(scratch, &gpuq__wire__parameter__descriptor, *count);
    for (size_t i = 0; list && i < given.real_count; i++) {
        list[i]->name = request_string(given.reals[i].name);
        list[i]->value = given.reals[i].value;
    }
    for (size_t i = 0; list && i < given.complex_count; i++) {
        Gpuq__Wire__Parameter *parameter = list[given.real_count + i];
        parameter->name = request_string(given.complexes[i].name);
        parameter->value = given.complexes[i].real;
        parameter->imag = given.complexes[i].imag;
        parameter->imaginary_part_case = GPUQ__WIRE__PARAMETER__IMAGINARY_PART_IMAG;
    }
    return list;
}

Gpuq__Wire__Range **request_ranges(void *scratch, const gpuq_range *ranges, size_t count)
{
    Gpuq__Wire__Range **list = request_list(scratch, &gpuq__wire__range__descriptor, count);
    for (size_t i = 0; list && i < count; i++) {
        list[i]->variable = request_string(ranges[i].variable);
        list[i]->lower = request_number(scratch, ranges[i].lower_formula, ranges[i].lower);
        list[i]->upper = request_number(scratch, ranges[i].upper_formula, ranges[i].upper);
    }
    return list;
}

Gpuq__Wire__Range *request_range(void *scratch, const gpuq_range *range)
{
    Gpuq__Wire__Range **list = request_ranges(scratch, range, range ? 1 : 0);
    return list ? list[0] : NULL;
}

gpuq_status request_check_list(const void *list, size_t count, const char *name, gpuq_error *err)
{
    if (count && !list)
        return error_set(err, GPUQ_ERR_INVALID, "`%s` is NULL, but its count is %zu", name, count);
    return GPUQ_OK;
}
