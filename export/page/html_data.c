#include "export/page/html_data.h"

#include <inttypes.h>
#include <zlib.h>

#include "base/text.h"

enum {
    BLOCK_ROWS = 1 << 16,
};

struct ebs_html_table {
    FILE *out;
    char *name;
    size_t columns;
    size_t rows;
    int64_t *values; /* column after column */
    ebs_html_table *annex;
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
    json_dump_callback(value, put_escaped, out, JSON_COMPACT | JSON_ENCODE_ANY);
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
    *table = (ebs_html_table){out, g_strdup(name), columns,
                              .values = g_new(int64_t, columns * BLOCK_ROWS)};
    return table;
}

ebs_html_table *ebs_html_table_annex(ebs_html_table *table)
{
    if (!table->annex)
        table->annex = ebs_html_table_new(table->out, table->name, table->columns);
    return table->annex;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (a) {
        uint64_t rest = b % a;
        b = a;
        a = rest;
    }
    return b;
}

/* Appends the column's planes to `plain` and its head to `heads`. Changes `values`. */
static void put_column(int64_t *values, size_t count, GByteArray *plain, GString *heads)
{
    int64_t least = values[0];
    for (size_t i = 0; i < count; i++)
        least = MIN(least, values[i]);
    uint64_t *sizes = (uint64_t *)values, unit = 0, most = 0;
    for (size_t i = 0; i < count; i++) {
        sizes[i] -= (uint64_t)least;
        most = MAX(most, sizes[i]);
        if (unit != 1)
            unit = common_divisor(unit, sizes[i]);
    }
    for (size_t i = 0; unit > 1 && i < count; i++)
        sizes[i] /= unit;
    unsigned planes = most ? (g_bit_storage(most / unit) + 7) / 8 : 0;
    for (unsigned plane = 0; plane < planes; plane++) {
        g_byte_array_set_size(plain, plain->len + count);
        uint8_t *bytes = plain->data + plain->len - count;
        for (size_t i = 0; i < count; i++)
            bytes[i] = (uint8_t)(sizes[i] >> 8 * plane);
    }
    g_string_append_printf(heads, "%s[%" PRId64 ",%" PRIu64 ",%u]", heads->len ? "," : "", least,
                           unit, planes);
}

static void write_block(ebs_html_table *table)
{
    int64_t first = table->values[0];
    for (size_t i = table->rows; i-- > 0;)
        table->values[i] -= i ? table->values[i - 1] : first;
    g_autoptr(GByteArray) plain = g_byte_array_sized_new(BLOCK_ROWS);
    g_autoptr(GString) heads = g_string_new(NULL);
    for (size_t i = 0; i < table->columns; i++)
        put_column(table->values + i * BLOCK_ROWS, table->rows, plain, heads);

    uLongf size = compressBound(plain->len);
    g_autofree uint8_t *packed = g_malloc(size);
    if (compress2(packed, &size, plain->data, plain->len, Z_BEST_SPEED) != Z_OK)
        g_error("out of memory");
    fprintf(table->out,
            "<script type=\"application/octet-stream\" data-table=\"%s\" data-rows=\"%zu\" "
            "data-first=\"%" PRId64 "\" data-columns=\"[%s]\">",
            table->name, table->rows, first, heads->str);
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
    g_clear_pointer(&table->annex, ebs_html_table_free);
    g_free(table->values);
    g_free(table->name);
    g_free(table);
}
