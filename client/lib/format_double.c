/* The shortest decimal that reads back as a double. The C library rounds; the text is put together
 * here, so that the locale's decimal mark never shows. */
#include "client/lib/format_double.h"

#include "gpuq.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Python's thresholds for the power of ten of the first digit. */
enum {
    LEAST_PLAIN_POWER = -4,
    MOST_PLAIN_POWER = 15
};

static struct decimal round_to(double magnitude, int digit_count)
{
    char text[2 * GPUQ_NUMBER_CHARS];
    (void)snprintf(text, sizeof text, "%.*e", digit_count - 1, magnitude);
    struct decimal decimal = {0};
    const char *c = text;
    for (; *c != 'e'; c++) {
        if (*c >= '0' && *c <= '9')
            decimal.digits = 10 * decimal.digits + (uint64_t)(*c - '0');
    }
    decimal.exponent = (int)strtol(c + 1, NULL, 10) - (digit_count - 1);
    return decimal;
}

static bool reads_back(struct decimal decimal, double magnitude)
{
    char text[2 * GPUQ_NUMBER_CHARS];
    (void)snprintf(text, sizeof text, "%" PRIu64 "e%d", decimal.digits, decimal.exponent);
    return strtod(text, NULL) == magnitude;
}

static struct decimal shortest(double magnitude)
{
    if (magnitude < 0x1p53 && magnitude == floor(magnitude))
        return (struct decimal){.digits = (uint64_t)magnitude};
    /* Any shorter form of a normal number shows at DBL_DIG digits, with zeros after it. */
    for (int count = magnitude < DBL_MIN ? 1 : DBL_DIG; count < DBL_DECIMAL_DIG; count++) {
        struct decimal decimal = round_to(magnitude, count);
        if (reads_back(decimal, magnitude))
            return decimal;
        /* The gap above a power of two is twice that below, and may hold the next decimal up. */
        int power;
        decimal.digits++;
        if (frexp(magnitude, &power) == 0.5 && reads_back(decimal, magnitude))
            return decimal;
    }
    return round_to(magnitude, DBL_DECIMAL_DIG);
}

struct decimal decimal_of(double magnitude)
{
    struct decimal decimal = shortest(magnitude);
    for (; decimal.digits && decimal.digits % 10 == 0; decimal.exponent++)
        decimal.digits /= 10;
    return decimal;
}

char *gpuq_format_double(double value, char text[GPUQ_NUMBER_CHARS])
{
    const char *sign = signbit(value) ? "-" : "";
    if (!isfinite(value)) {
        (void)snprintf(text, GPUQ_NUMBER_CHARS, "%s%s", isnan(value) ? "" : sign,
                       isnan(value) ? "nan" : "inf");
        return text;
    }
    struct decimal decimal = decimal_of(fabs(value));

    static const char zeros[] = "0000000000000000";
    char digits[GPUQ_NUMBER_CHARS];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, decimal.digits);
    int power = decimal.exponent + count - 1;
    char laid_out[4 * GPUQ_NUMBER_CHARS];
    if (power < LEAST_PLAIN_POWER || power > MOST_PLAIN_POWER)
        (void)snprintf(laid_out, sizeof laid_out, "%s%c%s%se%+03d", sign, digits[0],
                       count > 1 ? "." : "", digits + 1, power);
    else if (power < 0)
        (void)snprintf(laid_out, sizeof laid_out, "%s0.%.*s%s", sign, -power - 1, zeros, digits);
    else if (decimal.exponent >= 0)
        (void)snprintf(laid_out, sizeof laid_out, "%s%s%.*s.0", sign, digits, decimal.exponent,
                       zeros);
    else
        (void)snprintf(laid_out, sizeof laid_out, "%s%.*s.%s", sign, power + 1, digits,
                       digits + power + 1);
    return memcpy(text, laid_out, strlen(laid_out) + 1);
}
