/* Writing one JSON object to standard output. `key` is NULL for the outermost object and inside a
 * list. Closing the outermost object ends the line. main() checks the stream. */
#ifndef GPUQ_CLI_JSON_H
#define GPUQ_CLI_JSON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void json_open_object(const char *key);
void json_close_object(void);
void json_open_list(const char *key);
void json_close_list(void);

/* Bytes that are not UTF-8 become '?'. */
void json_put_string(const char *key, const char *value);
void json_put_bool(const char *key, bool value);
void json_put_null(const char *key);

/* NaN and infinities become strings. */
void json_put_double(const char *key, double value);
void json_put_doubles(const char *key, const double *values, size_t count);

/* Integers beyond 2^53 become strings. */
void json_put_digits(const char *key, const char *digits);
void json_put_signed(const char *key, int64_t value);
void json_put_unsigned(const char *key, uint64_t value);
void json_put_shape(const char *key, const uint64_t *shape, size_t dims);

#endif
