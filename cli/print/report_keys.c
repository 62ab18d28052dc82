#include "cli/print/report_keys.h"

#include "base/text.h"
#include "cli/print/figures.h"

/* In the order of ebs_key's bits. */
static const char *const key_names[] = {"function", "module", "line", "thread", "process", "cpu",
                                        "host",     "rank",   "file", "reason", NULL};

typedef enum {
    TEXT,
    NUMBER,
    SOURCE_LINE
} cell_kind;

typedef struct ebs_key_column {
    const char *name;
    unsigned given_by; /* of ebs_key */
    cell_kind kind;
    int field;
    bool in_table;
} key_column;

static const key_column all_columns[] = {
    {"line", EBS_BY_LINE, SOURCE_LINE, 0, false},
    {"source", EBS_BY_LINE, TEXT, EBS_LABEL_SOURCE, false},
    {"line_number", EBS_BY_LINE, NUMBER, EBS_LABEL_LINE, false},
    {"function", EBS_BY_FUNCTION | EBS_BY_LINE, TEXT, EBS_LABEL_FUNCTION, false},
    {"module", EBS_BY_PLACE, TEXT, EBS_LABEL_MODULE, false},
    {"thread", EBS_BY_THREAD, TEXT, EBS_LABEL_THREAD, true},
    {"tid", EBS_BY_THREAD, NUMBER, EBS_LABEL_TID, false},
    {"name", EBS_BY_THREAD, TEXT, EBS_LABEL_THREAD_NAME, true},
    {"process", EBS_BY_PROCESS, TEXT, EBS_LABEL_PROCESS, true},
    {"pid", EBS_BY_PROCESS, NUMBER, EBS_LABEL_PID, false},
    {"process_name", EBS_BY_PROCESS, TEXT, EBS_LABEL_PROCESS_NAME, true},
    {"cpu", EBS_BY_CPU, NUMBER, EBS_LABEL_CPU, true},
    {"host", EBS_BY_HOST, TEXT, EBS_LABEL_HOST, true},
    {"rank", EBS_BY_RANK, NUMBER, EBS_LABEL_RANK, true},
    {"file", EBS_BY_FILE, TEXT, EBS_LABEL_FILE, true},
    {"reason", EBS_BY_REASON, TEXT, EBS_LABEL_REASON, true},
};
G_STATIC_ASSERT(G_N_ELEMENTS(all_columns) <= EBS_MOST_KEY_COLUMNS);

void ebs_report_keys_add(ebs_report_keys *keys, ebs_key key)
{
    for (size_t i = 0; i < G_N_ELEMENTS(all_columns); i++)
        if (all_columns[i].given_by & key && !(all_columns[i].given_by & keys->keys))
            keys->columns[keys->count++] = &all_columns[i];
    keys->keys |= key;
}

ebs_error *ebs_report_keys_parse(ebs_report_keys *keys, const char *list)
{
    g_auto(GStrv) words = g_strsplit(*list ? list : " ", ",", -1);
    for (char **word = words; *word; word++) {
        g_strstrip(*word);
        int bit = 0;
        while (key_names[bit] && g_ascii_strcasecmp(key_names[bit], *word) != 0)
            bit++;
        if (!key_names[bit]) {
            g_autofree char *hint = ebs_text_suggest(*word, key_names);
            return ebs_error_usage("--by: unknown key '%s'; %s", *word, hint);
        }
        ebs_report_keys_add(keys, 1 << bit);
    }
    return NULL;
}

void ebs_report_key_columns(const ebs_report_keys *keys, ebs_key_set set, ebs_table *table)
{
    for (size_t i = 0; i < keys->count; i++) {
        const key_column *column = keys->columns[i];
        bool sole_name = column->kind == TEXT && column->field == EBS_LABEL_PROCESS_NAME &&
                         !(keys->keys & EBS_BY_THREAD);
        if (set == EBS_KEYS_ALL || column->in_table)
            ebs_table_column(table, sole_name ? "name" : column->name,
                             column->kind == NUMBER ? EBS_ALIGN_RIGHT : EBS_ALIGN_LEFT);
    }
}

static void put_source_line(ebs_table *table, const ebs_label *place, bool whole_path)
{
    const char *path = place->text[EBS_LABEL_SOURCE];
    const char *slash = path && !whole_path ? strrchr(path, '/') : NULL;
    g_autofree char *line =
        path ? g_strdup_printf("%s:%d", slash ? slash + 1 : path, place->number[EBS_LABEL_LINE])
             : NULL;
    ebs_table_text(table, line);
}

void ebs_report_key_cells(const ebs_report_keys *keys, ebs_key_set set, const ebs_row *row,
                          ebs_table *table)
{
    for (size_t i = 0; i < keys->count; i++) {
        const key_column *column = keys->columns[i];
        if (set != EBS_KEYS_ALL && !column->in_table)
            continue;
        const ebs_label *label = column->given_by & EBS_BY_PLACE ? row->place : row->group;
        if (column->kind == SOURCE_LINE)
            put_source_line(table, label, true);
        else if (column->kind == TEXT)
            ebs_table_text(table, label->text[column->field]);
        else if (label->number[column->field] >= 0)
            ebs_table_integer(table, label->number[column->field]);
        else
            ebs_table_empty(table);
    }
}

void ebs_report_place_columns(const ebs_report_keys *keys, ebs_table *table)
{
    if (keys->keys & EBS_BY_PLACE)
        ebs_table_column(table, "module", EBS_ALIGN_FIT);
    if (keys->keys & EBS_BY_LINE)
        ebs_table_column(table, "line", EBS_ALIGN_FIT);
    if (keys->keys & (EBS_BY_FUNCTION | EBS_BY_LINE))
        ebs_table_column(table, "function", EBS_ALIGN_FIT);
}

void ebs_report_place_cells(const ebs_report_keys *keys, const ebs_label *place,
                            const char *branches, ebs_table *table)
{
    if (!(keys->keys & EBS_BY_PLACE))
        return;
    const char *function = place->text[EBS_LABEL_FUNCTION];
    if (function)
        ebs_table_text(table, place->text[EBS_LABEL_MODULE]);
    if (keys->keys & EBS_BY_LINE)
        put_source_line(table, place, false);
    g_autofree char *name = ebs_brief_name(function ? function : place->text[EBS_LABEL_MODULE]);
    g_autofree char *drawn = g_strconcat(branches, name, NULL);
    ebs_table_text(table, drawn);
}
