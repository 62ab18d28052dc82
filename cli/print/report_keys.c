#include "cli/print/report_keys.h"

#include "cli/print/figures.h"
#include "cli/print/region_columns.h"

static bool has_column(const ebs_key *key, const char *name)
{
    for (const ebs_key_column *column = key->columns; column->name; column++)
        if (g_str_equal(column->name, name))
            return true;
    return false;
}

void ebs_report_keys_init(ebs_report_keys *keys, const ebs_key_list *list)
{
    *keys = (ebs_report_keys){.keys = list->set};
    for (size_t i = 0; i < list->count; i++)
        for (const ebs_key_column *column = list->keys[i]->columns; column->name; column++) {
            bool is_new = true;
            for (size_t earlier = 0; earlier < i; earlier++)
                is_new &= !has_column(list->keys[earlier], column->name);
            keys->of_place[keys->count] = !list->keys[i]->label;
            keys->columns[keys->count] = column;
            keys->count += is_new;
        }
}

void ebs_report_keys_add_relation(ebs_report_keys *keys)
{
    static const ebs_key_column relation = {"relation", EBS_COLUMN_TEXT, EBS_LABEL_RELATION, true};
    keys->of_place[keys->count] = true;
    keys->columns[keys->count++] = &relation;
}

/* Beside each function they would only repeat themselves. */
static bool shows_lengths(const ebs_report_keys *keys, ebs_column_set set)
{
    return keys->region_lengths && (set == EBS_KEYS_ALL || !(keys->keys & EBS_BY_PLACE));
}

void ebs_report_key_columns(const ebs_report_keys *keys, ebs_column_set set, ebs_table *table)
{
    for (size_t i = 0; i < keys->count; i++) {
        const ebs_key_column *column = keys->columns[i];
        bool sole_name = column->kind == EBS_COLUMN_TEXT &&
                         column->field == EBS_LABEL_PROCESS_NAME && !(keys->keys & EBS_BY_THREAD);
        if (set == EBS_KEYS_ALL || column->in_table)
            ebs_table_column(table, sole_name ? "name" : column->name,
                             column->kind == EBS_COLUMN_NUMBER ? EBS_ALIGN_RIGHT : EBS_ALIGN_LEFT);
    }
    if (shows_lengths(keys, set))
        ebs_region_add_columns(table, set != EBS_KEYS_ALL);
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

void ebs_report_key_cells(const ebs_report_keys *keys, ebs_column_set set, const ebs_row *row,
                          ebs_table *table)
{
    for (size_t i = 0; i < keys->count; i++) {
        const ebs_key_column *column = keys->columns[i];
        if (set != EBS_KEYS_ALL && !column->in_table)
            continue;
        const ebs_label *label = keys->of_place[i] ? row->place : row->group;
        if (column->kind == EBS_COLUMN_SOURCE_LINE)
            put_source_line(table, label, true);
        else if (column->kind == EBS_COLUMN_TEXT && column->field == EBS_LABEL_PROCESS_NAME &&
                 set != EBS_KEYS_ALL && label->text[EBS_LABEL_COMMAND])
            ebs_table_text(table, label->text[EBS_LABEL_COMMAND]);
        else if (column->kind == EBS_COLUMN_TEXT)
            ebs_table_text(table, label->text[column->field]);
        else if (label->number[column->field] >= 0)
            ebs_table_integer(table, label->number[column->field]);
        else
            ebs_table_empty(table);
    }
    if (shows_lengths(keys, set))
        ebs_region_add_cells(
            table, set != EBS_KEYS_ALL,
            g_hash_table_lookup(keys->region_lengths, row->group->text[EBS_LABEL_REGION]));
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
