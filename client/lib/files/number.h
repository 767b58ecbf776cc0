/* The cells of a table, as people and programs write numbers in them. */
#ifndef GPUQ_FILES_NUMBER_H
#define GPUQ_FILES_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

enum cell_kind {
    CELL_TEXT,
    CELL_MISSING, /* empty, NA and the like */
    CELL_TRUTH,   /* true or false */
    CELL_INTEGER,
    CELL_REAL
};

enum {
    NUMBER_MAX_DIGITS = 800 /* more than ever decide a double */
};

/* The value is digits x 10^exponent, unless it is special. */
struct cell_number {
    bool negative;
    uint64_t magnitude; /* of the digits, if they fit */
    bool fits;
    int64_t exponent;
    bool is_special;
    double special; /* NaN or an infinity */
    unsigned digit_count;
    char digits[NUMBER_MAX_DIGITS + 32]; /* without leading zeros */
};

/* `decimal` is '.' or ','. The other, a space or an apostrophe may group thousands. */
enum cell_kind number_parse(const char *cell, char decimal, struct cell_number *number);

/* Correctly rounded, in any locale. */
double number_to_double(struct cell_number *number);

/* What the cell is with whichever decimal mark makes it a number. */
enum cell_kind cell_kind(const char *cell);

static inline bool cell_is_number(enum cell_kind kind)
{
    return kind > CELL_MISSING;
}

#endif
