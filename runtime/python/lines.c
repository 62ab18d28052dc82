#include "runtime/python/lines.h"

/* Pairs of bytes: a stretch of bytecode, and the change of line at its start. */
int64_t ebs_python_line_3_10(GBytes *table, int64_t first_line, int64_t offset)
{
    const int8_t no_line = -128;
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(table, &size);
    int64_t line = first_line;
    for (size_t at = 0; at + 1 < size && offset >= 0; at += 2) {
        int8_t change = (int8_t)bytes[at + 1];
        line += change == no_line ? 0 : change;
        offset -= bytes[at];
    }
    return line;
}

/* Six bits a byte, the lowest first; the seventh says that more follow. The lowest is the sign. */
static int64_t signed_varint(const uint8_t *at, const uint8_t *end)
{
    uint64_t value = 0;
    for (unsigned shift = 0; at < end && shift < 36; shift += 6) {
        value |= (uint64_t)(*at & 63) << shift;
        if (!(*at++ & 64))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Only an entry's first byte has its top bit set. It holds the entry's form, and the number of
 * instructions less 1. */
int64_t ebs_python_line_3_11(GBytes *table, int64_t first_line, int64_t offset)
{
    enum {
        SAME_LINE = 10, /* the next two forms go on by one line and by two */
        NO_COLUMNS = 13,
        LONG_FORM = 14
    };
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(table, &size);
    int64_t line = first_line;
    for (size_t at = 0; at < size && offset >= 0; at++) {
        if (!(bytes[at] & 128))
            continue;
        int form = bytes[at] >> 3 & 15;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += signed_varint(bytes + at + 1, bytes + size);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
        offset -= 2 * ((bytes[at] & 7) + 1);
    }
    return line;
}
