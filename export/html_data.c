#include "export/html_data.h"

#include <stdbool.h>
#include <string.h>
#include <zlib.h>

#include "base/text.h"

enum {
    BLOCK_ROWS = 1 << 16,
    COLUMN_HEAD = 3,
    LONGEST_VARINT = 10
};

enum {
    PLAIN,
    CONSTANT,
    STEPS
};

struct ebs_html_table {
    FILE *out;
    char *name;
    size_t columns;
    size_t rows;
    int64_t *values; /* column after column */
};

/* With no "<" left, nothing in a string can end the element or open a comment. */
static int put_escaped(const char *text, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<')
            fputs("\\u003c", out);
        else
            putc(text[i], out);
    }
    return 0;
}

void ebs_html_put_json(FILE *out, const char *kind, json_t *value)
{
    g_assert(value);
    fprintf(out, "<script type=\"application/json\" data-json=\"%s\">", kind);
    json_dump_callback(value, put_escaped, out, JSON_COMPACT);
    fputs("</script>\n", out);
    json_decref(value);
}

json_t *ebs_html_text(const char *text)
{
    g_autofree char *printable = ebs_text_printable(text);
    return json_string(printable);
}

void ebs_html_put_base64(FILE *out, const void *bytes, size_t size)
{
    g_autofree char *text = g_base64_encode(bytes, size);
    fputs(text, out);
}

ebs_html_table *ebs_html_table_new(FILE *out, const char *name, size_t columns)
{
    ebs_html_table *table = g_new(ebs_html_table, 1);
    *table =
        (ebs_html_table){out, g_strdup(name), columns, 0, g_new(int64_t, columns * BLOCK_ROWS)};
    return table;
}

static uint64_t size_of(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

static uint8_t *put_varint(uint8_t *next, int64_t value, uint64_t unit)
{
    uint64_t size = unit == 1 ? size_of(value) : size_of(value) / unit;
    uint8_t byte = (size & 0x3f) | (value < 0 ? 0x40 : 0);
    for (size >>= 6; size; size >>= 7) {
        *next++ = byte | 0x80;
        byte = size & 0x7f;
    }
    *next++ = byte;
    return next;
}

static uint64_t common_divisor(const int64_t *values, size_t count)
{
    uint64_t divisor = 0;
    for (size_t i = 0; i < count && divisor != 1; i++) {
        uint64_t rest = size_of(values[i]);
        for (uint64_t before; rest && divisor; rest = before) {
            before = divisor;
            divisor = rest % divisor;
        }
        divisor += rest;
    }
    return MAX(divisor, 1);
}

static uint8_t *put_column(uint8_t *next, int64_t *values, size_t count, bool as_steps)
{
    int64_t first = values[0];
    bool constant = memcmp(values, values + 1, (count - 1) * sizeof *values) == 0;
    if (constant)
        count = 0;
    for (size_t i = count; as_steps && i-- > 0;)
        values[i] -= i ? values[i - 1] : first;
    uint64_t unit = common_divisor(values, count);
    const int64_t head[COLUMN_HEAD] = {constant   ? CONSTANT
                                       : as_steps ? STEPS
                                                  : PLAIN,
                                       first, (int64_t)unit};
    for (size_t i = 0; i < COLUMN_HEAD; i++)
        next = put_varint(next, head[i], 1);
    for (size_t i = 0; i < count; i++)
        next = put_varint(next, values[i], unit);
    return next;
}

static void write_block(ebs_html_table *table)
{
    g_autofree uint8_t *plain =
        g_malloc(table->columns * (table->rows + COLUMN_HEAD) * LONGEST_VARINT);
    uint8_t *end = plain;
    for (size_t i = 0; i < table->columns; i++)
        end = put_column(end, table->values + i * BLOCK_ROWS, table->rows, i == 0);

    uLongf size = compressBound(end - plain);
    g_autofree uint8_t *packed = g_malloc(size);
    if (compress2(packed, &size, plain, end - plain, Z_BEST_SPEED) != Z_OK)
        g_error("out of memory");
    fprintf(table->out,
            "<script type=\"application/octet-stream\" data-table=\"%s\" data-rows=\"%zu\">",
            table->name, table->rows);
    ebs_html_put_base64(table->out, packed, size);
    fputs("</script>\n", table->out);
    table->rows = 0;
}

void ebs_html_table_add(ebs_html_table *table, const int64_t *row)
{
    for (size_t i = 0; i < table->columns; i++)
        table->values[i * BLOCK_ROWS + table->rows] = row[i];
    if (++table->rows == BLOCK_ROWS)
        write_block(table);
}

void ebs_html_table_free(ebs_html_table *table)
{
    if (table->rows)
        write_block(table);
    g_free(table->values);
    g_free(table->name);
    g_free(table);
}
