#include "proto/common/utf8.h"

/* By RFC 3629: no overlong form, no surrogate, nothing above U+10FFFF. */
size_t utf8_decode(const char *text, uint32_t *out)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char *at = (const unsigned char *)text;
    *out = *at;
    if (*at < 0x80)
        return *at != 0;
    if (*at < 0xc0 || *at >= 0xf8)
        return 0;
    size_t size = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
    uint32_t code = *at & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3fU);
    }
    *out = code;
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least[size] && code <= 0x10ffff && !is_surrogate ? size : 0;
}

static size_t valid_prefix(const char *text)
{
    size_t total = 0;
    for (size_t size; (size = utf8_decode(text + total, &(uint32_t){0}));)
        total += size;
    return total;
}

bool utf8_is_valid(const char *text)
{
    return !text[valid_prefix(text)];
}

char *utf8_mend(char *text)
{
    for (char *at = text + valid_prefix(text); *at; at += valid_prefix(at))
        *at = '?';
    return text;
}
