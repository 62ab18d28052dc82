/* The table of keys, for viewer/keys.js. The viewer itself groups by function, module, CPU and
 * reason. Any key that depends on the thread or result alone comes with its labels. */
#include "analysis/keys.h"
#include "export/page/html_page.h"

static bool is_of_result(const ebs_key *key)
{
    return key->label && !key->value;
}

json_t *ebs_html_keys(const ebs_selection *selection)
{
    json_t *keys = json_array();
    EBS_EACH_KEY(key, ~0U) {
        g_autoptr(ebs_error) lacking = ebs_keys_check(key->bit, selection);
        if (key->on_page && !lacking && (!is_of_result(key) || ebs_selection_count(selection) > 1))
            json_array_append_new(keys, json_string(key->name));
    }
    return keys;
}

/* The cells that a report's table would start with, the name first and its number after it.
 * A process that shares its name with another has its command line last. */
static json_t *cells_of(const ebs_key *key, const ebs_label *label)
{
    json_t *cells = json_array();
    for (const ebs_key_column *column = key->columns; column->name; column++) {
        if (!column->in_table)
            continue;
        int32_t number = column->kind == EBS_COLUMN_NUMBER ? label->number[column->field] : -1;
        g_autofree char *numbered = number < 0 ? NULL : g_strdup_printf("%s %d", key->name, number);
        const char *text = column->kind == EBS_COLUMN_TEXT ? label->text[column->field] : numbered;
        g_autofree char *file = key->bit == EBS_BY_FILE ? g_path_get_basename(text) : NULL;
        json_array_insert_new(cells, 0, ebs_html_text(file ?: text ?: "[none]"));
    }
    if (label->text[EBS_LABEL_COMMAND])
        json_array_append_new(cells, ebs_html_text(label->text[EBS_LABEL_COMMAND]));
    return cells;
}

static json_t *labels_of(const ebs_key *key, const ebs_view *view)
{
    ebs_key_context context = {.view = view};
    context.state = key->open ? key->open(&context) : NULL;
    json_t *labels = json_array();
    for (uint32_t id = 0; id < (is_of_result(key) ? 1 : view->result->threads->len); id++) {
        ebs_label label = EBS_BLANK_LABEL;
        key->label(&context, &(ebs_weight){.thread = id}, &label);
        json_array_append_new(labels, cells_of(key, &label));
    }
    if (key->close)
        key->close(context.state);
    return labels;
}

json_t *ebs_html_key_labels(const ebs_view *view)
{
    json_t *labels = json_object();
    EBS_EACH_KEY(key, ~0U)
        if (key->on_page && (key->of_thread || is_of_result(key)))
            json_object_set_new(labels, key->name, labels_of(key, view));
    return labels;
}
