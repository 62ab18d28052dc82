#include "cli/print/table.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "cli/print/aligned.h"

enum {
    BUFFER_SIZE = 1 << 16,
    NUMBER_SIZE = 32,
    NS_DECIMALS = 9,
    SHOWN_SECOND_DECIMALS = 6,
};

struct ebs_table {
    FILE *out;
    ebs_format format;
    ebs_aligned *aligned;
    GPtrArray *labels; /* of GString: each column's name, quoted as the format wants it */
    GString *buffer;
    guint next_column;
    bool started;
};

/* A callback gets its group's data, and the main group has none. A process runs one command. */
static ebs_format *chosen_format;

static gboolean choose_format(const char *option G_GNUC_UNUSED, const char *value,
                              void *unused G_GNUC_UNUSED, GError **failure)
{
    static const char *const names[] = {"table", "csv", "json", NULL};
    for (int i = 0; names[i]; i++)
        if (g_ascii_strcasecmp(value, names[i]) == 0) {
            *chosen_format = (ebs_format)i;
            return TRUE;
        }
    g_autofree char *hint = ebs_text_suggest(value, names);
    g_set_error(failure, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "unknown --format '%s' (%s)",
                value, hint);
    return FALSE;
}

void ebs_format_add_option(GOptionContext *context, ebs_format *format)
{
    static const GOptionEntry entries[] = {
        {"format", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, choose_format,
         "Print an aligned table (the default), CSV or JSON", "table|csv|json"},
        {0}};
    chosen_format = format;
    g_option_context_add_main_entries(context, entries, NULL);
}

/* The length of the start of `text` that no format needs to escape or quote. */
static size_t plain_length(const char *text)
{
    const char *end = text;
    while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\' && *end != ',' && *end != ';')
        end++;
    return (size_t)(end - text);
}

static void append_json_text(GString *out, const char *text)
{
    size_t length = plain_length(text);
    if (!text[length]) {
        g_string_append_c(out, '"');
        g_string_append_len(out, text, (gssize)length);
        g_string_append_c(out, '"');
        return;
    }
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    json_t *string = json_string_nocheck(valid);
    g_autofree char *encoded = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(string);
    g_string_append(out, encoded);
}

static void append_csv_text(GString *out, const char *text)
{
    /* A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. */
    char first = text[strspn(text, " ")];
    const char *guard = first && strchr("=+-@", first) ? "'" : "";
    if (!text[plain_length(text)]) {
        g_string_append(g_string_append(out, guard), text);
        return;
    }
    g_autofree char *printable = ebs_text_printable(text);
    g_string_append(g_string_append_c(out, '"'), guard);
    for (const char *c = printable; *c; c++) {
        if (*c == '"')
            g_string_append_c(out, '"');
        g_string_append_c(out, *c);
    }
    g_string_append_c(out, '"');
}

static void free_label(void *label)
{
    g_string_free(label, TRUE);
}

ebs_table *ebs_table_new(FILE *out, ebs_format format)
{
    ebs_table *table = g_new0(ebs_table, 1);
    table->out = out;
    table->format = format;
    table->aligned = format == EBS_FORMAT_TABLE ? ebs_aligned_new(out) : NULL;
    table->labels = g_ptr_array_new_with_free_func(free_label);
    table->buffer = g_string_new(NULL);
    return table;
}

void ebs_table_column(ebs_table *table, const char *name, ebs_alignment alignment)
{
    if (table->aligned) {
        g_autofree char *printable = ebs_text_printable(name);
        ebs_aligned_column(table->aligned, printable, alignment);
        return;
    }
    GString *label = g_string_new(NULL);
    if (table->format == EBS_FORMAT_CSV) {
        append_csv_text(label, name);
    } else {
        g_string_append(label, table->labels->len ? ", " : "\n{");
        append_json_text(label, name);
        g_string_append(label, ": ");
    }
    g_ptr_array_add(table->labels, label);
}

static void start(ebs_table *table)
{
    table->started = true;
    if (table->format == EBS_FORMAT_JSON) {
        g_string_append_c(table->buffer, '[');
        return;
    }
    for (guint i = 0; i < table->labels->len; i++) {
        g_string_append(table->buffer, ((GString *)table->labels->pdata[i])->str);
        g_string_append(table->buffer, i + 1 < table->labels->len ? "," : "\r\n");
    }
}

void ebs_table_flush(ebs_table *table)
{
    fwrite(table->buffer->str, 1, table->buffer->len, table->out);
    g_string_truncate(table->buffer, 0);
}

static void begin_cell(ebs_table *table)
{
    bool json = table->format == EBS_FORMAT_JSON;
    if (!table->started)
        start(table);
    else if (json ? table->next_column == 0 : table->next_column > 0)
        g_string_append_c(table->buffer, ',');
    if (json) {
        const GString *label = table->labels->pdata[table->next_column];
        g_string_append_len(table->buffer, label->str, (gssize)label->len);
    }
}

static void end_cell(ebs_table *table)
{
    if (++table->next_column < table->labels->len)
        return;
    table->next_column = 0;
    g_string_append(table->buffer, table->format == EBS_FORMAT_JSON ? "}" : "\r\n");
    if (table->buffer->len >= BUFFER_SIZE)
        ebs_table_flush(table);
}

/* ASCII that is written the same way in every format. */
static void put_literal(ebs_table *table, const char *text, size_t length)
{
    if (table->aligned) {
        ebs_aligned_cell(table->aligned, text, length);
        return;
    }
    begin_cell(table);
    g_string_append_len(table->buffer, text, (gssize)length);
    end_cell(table);
}

static void put_word(ebs_table *table, const char *word)
{
    put_literal(table, word, strlen(word));
}

/* `magnitude` / 10^`decimals`, by hand: printf would take most of the time of a long listing. */
static void put_fixed(ebs_table *table, bool negative, uint64_t magnitude, int decimals)
{
    char digits[NUMBER_SIZE], *end = digits + sizeof digits - 1, *first = end;
    *end = '\0';
    negative = negative && magnitude;
    for (int place = 0; magnitude || place <= decimals; place++, magnitude /= 10) {
        if (place && place == decimals)
            *--first = '.';
        *--first = (char)('0' + magnitude % 10);
    }
    if (negative)
        *--first = '-';
    put_literal(table, first, (size_t)(end - first));
}

static uint64_t magnitude_of(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

void ebs_table_text(ebs_table *table, const char *text)
{
    if (!text) {
        ebs_table_empty(table);
    } else if (!table->aligned) {
        begin_cell(table);
        (table->format == EBS_FORMAT_JSON ? append_json_text : append_csv_text)(table->buffer,
                                                                                text);
        end_cell(table);
    } else if (!text[plain_length(text)]) {
        put_word(table, text);
    } else {
        g_autofree char *printable = ebs_text_printable(text);
        ebs_aligned_cell(table->aligned, printable, ebs_text_width(printable));
    }
}

void ebs_table_integer(ebs_table *table, int64_t value)
{
    put_fixed(table, value < 0, magnitude_of(value), 0);
}

void ebs_table_real(ebs_table *table, double value, int decimals)
{
    static const double powers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
    if (!isfinite(value)) {
        ebs_table_empty(table);
    } else if (decimals >= 0 && decimals <= NS_DECIMALS && fabs(value) * powers[decimals] < 1e15) {
        put_fixed(table, value < 0, (uint64_t)(fabs(value) * powers[decimals] + 0.5), decimals);
    } else {
        g_autofree char *text = g_strdup_printf("%.*f", decimals, value);
        put_word(table, text);
    }
}

void ebs_table_seconds(ebs_table *table, int64_t ns)
{
    if (ns == INT64_MIN) {
        ebs_table_empty(table);
        return;
    }
    uint64_t magnitude = magnitude_of(ns) + (table->aligned ? 500 : 0);
    int decimals = NS_DECIMALS;
    for (; decimals > SHOWN_SECOND_DECIMALS && (table->aligned || magnitude % 10 == 0); decimals--)
        magnitude /= 10;
    put_fixed(table, ns < 0, magnitude, decimals);
}

void ebs_table_boolean(ebs_table *table, bool value)
{
    if (table->aligned)
        put_word(table, value ? "yes" : "no");
    else
        put_word(table, value ? "true" : "false");
}

void ebs_table_empty(ebs_table *table)
{
    put_word(table, table->format == EBS_FORMAT_JSON ? "null" : "");
}

void ebs_table_finish(ebs_table *table)
{
    if (!table)
        return;
    if (table->aligned) {
        ebs_aligned_finish(table->aligned);
    } else {
        bool has_rows = table->started;
        if (!has_rows)
            start(table);
        if (table->format == EBS_FORMAT_JSON)
            g_string_append(table->buffer, has_rows ? "\n]\n" : "]\n");
        ebs_table_flush(table);
    }
    g_ptr_array_unref(table->labels);
    g_string_free(table->buffer, TRUE);
    g_free(table);
}
