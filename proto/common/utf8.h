/* Protobuf's strings must be valid UTF-8, and protobuf-c checks that in neither direction. */
#ifndef GPUQ_PROTO_COMMON_UTF8_H
#define GPUQ_PROTO_COMMON_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The bytes of the character that `text` starts with, and its code; 0 if there is none. */
size_t utf8_decode(const char *text, uint32_t *out);

bool utf8_is_valid(const char *text);

/* Replaces each byte that is not part of a character with '?', and returns `text`. */
char *utf8_mend(char *text);

#endif
