/* Columns of variable-length numbers and texts. Like values stand together, so they compress. */
#pragma once

#include <string.h>

#include "result/model.h"

enum {
    EBS_MAX_COLUMNS = 32,
    EBS_LONGEST_NUMBER = 10
};

typedef struct {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
} ebs_column;

static inline void ebs_column_reserve(ebs_column *column, size_t more)
{
    if (G_UNLIKELY(column->size + more > column->capacity)) {
        column->capacity = 2 * (column->size + more);
        column->bytes = g_realloc(column->bytes, column->capacity);
    }
}

static inline void ebs_column_append(ebs_column *column, const void *bytes, size_t size)
{
    ebs_column_reserve(column, size);
    if (size)
        memcpy(column->bytes + column->size, bytes, size);
    column->size += size;
}

static inline void ebs_put_byte(ebs_column *column, uint8_t byte)
{
    ebs_column_reserve(column, 1);
    column->bytes[column->size++] = byte;
}

static inline void ebs_put(ebs_column *column, uint64_t value)
{
    ebs_column_reserve(column, EBS_LONGEST_NUMBER);
    for (; value >= 0x80; value >>= 7)
        column->bytes[column->size++] = (uint8_t)(value | 0x80);
    column->bytes[column->size++] = (uint8_t)value;
}

static inline uint64_t ebs_zigzag(int64_t value)
{
    return ((uint64_t)value << 1) ^ (uint64_t)(value >> 63);
}

static inline int64_t ebs_unzigzag(uint64_t value)
{
    return (int64_t)((value >> 1) ^ (0 - (value & 1)));
}

static inline void ebs_put_signed(ebs_column *column, int64_t value)
{
    ebs_put(column, ebs_zigzag(value));
}

/* The three highest IDs are markers; this makes them the three smallest numbers. */
static inline void ebs_put_id(ebs_column *column, uint32_t id)
{
    ebs_put(column, (uint32_t)(id + 3));
}

static inline void ebs_put_cpu(ebs_column *column, int32_t cpu)
{
    ebs_put(column, cpu < 0 ? EBS_MAX_CPUS : (uint32_t)cpu);
}

/* Takes the zeros off the end of a column of numbers, so that one that is not used costs nothing.
 */
static inline void ebs_column_trim(ebs_column *column)
{
    while (column->size && !column->bytes[column->size - 1])
        column->size--;
}

static inline void ebs_put_time(ebs_column *column, int64_t ns)
{
    ebs_put(column, ns == EBS_NO_TIME ? 0 : (uint64_t)MAX(ns, 0) / EBS_TICK + 1);
}

/* A step in time, over two neighbouring columns: the noisy low byte apart from the steady rest. */
static inline void ebs_put_step(ebs_column *pair, int64_t ticks)
{
    uint64_t value = ebs_zigzag(ticks);
    value = value >> 1 | value << 63;
    ebs_put_byte(&pair[0], (uint8_t)value);
    ebs_put(&pair[1], value >> 8);
}

static inline void ebs_put_text(ebs_column *column, const char *text)
{
    ebs_column_append(column, text ? text : "", strlen(text ? text : "") + 1);
}

/* A read that fails gives 0 or "", and sets `*broken`, which all of a chunk's cursors share. */
typedef struct {
    const uint8_t *next;
    const uint8_t *end;
    bool *broken;
} ebs_cursor;

static inline bool ebs_cursor_has_more(const ebs_cursor *cursor)
{
    return cursor->next < cursor->end && !*cursor->broken;
}

static inline uint64_t ebs_cursor_fail(const ebs_cursor *cursor)
{
    *cursor->broken = true;
    return 0;
}

static inline uint8_t ebs_get_byte(ebs_cursor *cursor)
{
    return cursor->next < cursor->end ? *cursor->next++ : (uint8_t)ebs_cursor_fail(cursor);
}

static inline uint64_t ebs_get(ebs_cursor *cursor)
{
    if (G_LIKELY(cursor->next < cursor->end && *cursor->next < 0x80))
        return *cursor->next++;
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && cursor->next < cursor->end; shift += 7) {
        uint8_t byte = *cursor->next++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return ebs_cursor_fail(cursor);
}

static inline uint64_t ebs_get_below(ebs_cursor *cursor, uint64_t limit)
{
    uint64_t value = ebs_get(cursor);
    return value < limit ? value : ebs_cursor_fail(cursor);
}

static inline uint64_t ebs_get_trimmed(ebs_cursor *cursor)
{
    return cursor->next < cursor->end ? ebs_get(cursor) : 0;
}

static inline int32_t ebs_get_cpu(ebs_cursor *cursor)
{
    int32_t cpu = (int32_t)ebs_get_below(cursor, EBS_MAX_CPUS + 1);
    return cpu == EBS_MAX_CPUS ? -1 : cpu;
}

static inline int64_t ebs_get_signed(ebs_cursor *cursor)
{
    return ebs_unzigzag(ebs_get(cursor));
}

/* One of `count` IDs, or a marker. */
static inline uint32_t ebs_get_id(ebs_cursor *cursor, uint32_t count)
{
    return (uint32_t)ebs_get_below(cursor, (uint64_t)count + 3) - 3;
}

/* Some twenty years, which leaves room to add times up. */
#define EBS_MOST_TICKS (INT64_MAX / EBS_TICK / 16)

static inline int64_t ebs_get_optional_time(ebs_cursor *cursor)
{
    int64_t ticks = (int64_t)ebs_get_below(cursor, EBS_MOST_TICKS);
    return ticks ? (ticks - 1) * EBS_TICK : EBS_NO_TIME;
}

static inline int64_t ebs_get_time(ebs_cursor *cursor)
{
    int64_t ns = ebs_get_optional_time(cursor);
    return MAX(ns, 0);
}

/* Moves `*ticks` by the next step, which must leave it from 0 to `most`. */
static inline void ebs_get_step(ebs_cursor *pair, int64_t *ticks, int64_t most)
{
    uint64_t value = ebs_get_byte(&pair[0]);
    value |= ebs_get(&pair[1]) << 8;
    uint64_t moved = (uint64_t)*ticks + (uint64_t)ebs_unzigzag(value << 1 | value >> 63);
    *ticks = (int64_t)(moved <= (uint64_t)most ? moved : ebs_cursor_fail(pair));
}

static inline const char *ebs_get_text(ebs_cursor *cursor)
{
    const uint8_t *text = cursor->next;
    const uint8_t *nul = text < cursor->end ? memchr(text, 0, (size_t)(cursor->end - text)) : NULL;
    if (!nul) {
        ebs_cursor_fail(cursor);
        return "";
    }
    cursor->next = nul + 1;
    return (const char *)text;
}
