#include "cli/print/info.h"

#include "cli/commands.h"
#include "cli/print/table.h"
#include "cli/reading.h"
#include "result/segments.h"

#define JSON_STYLE (JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))

/* One row, with the lists as JSON. */
static void print_csv(json_t *info)
{
    g_autoptr(ebs_table) table = ebs_table_new(stdout, EBS_FORMAT_CSV);
    for (void *at = json_object_iter(info); at; at = json_object_iter_next(info, at))
        ebs_table_column(table, json_object_iter_key(at), EBS_ALIGN_LEFT);
    for (void *at = json_object_iter(info); at; at = json_object_iter_next(info, at)) {
        json_t *value = json_object_iter_value(at);
        g_autofree char *encoded = json_dumps(value, JSON_STYLE | JSON_COMPACT);
        if (json_is_integer(value))
            ebs_table_integer(table, json_integer_value(value));
        else if (json_is_string(value) || json_is_null(value))
            ebs_table_text(table, json_string_value(value));
        else
            ebs_table_text(table, encoded);
    }
}

static void print_for_programs(const ebs_result *result, ebs_format format)
{
    json_t *info = ebs_describe_result(result);
    if (format == EBS_FORMAT_CSV) {
        print_csv(info);
    } else {
        json_dumpf(info, stdout, JSON_STYLE | JSON_INDENT(2));
        putchar('\n');
    }
    json_decref(info);
}

static ebs_error *describe(GOptionContext *context, char **argv)
{
    gboolean activity = FALSE, verify = FALSE;
    const GOptionEntry entries[] = {
        {"activity", 0, 0, G_OPTION_ARG_NONE, &activity,
         "Print only the activity, which 'ebs run --config' can run again", NULL},
        {"verify", 0, 0, G_OPTION_ARG_NONE, &verify,
         "Read even a large result whole, to find any damage", NULL},
        {0}};
    g_auto(ebs_reading_options) reading = {.takes_counts = true};
    EBS_TRY(ebs_reading_parse(context, argv, entries, EBS_TAKES_FORMAT, &reading));

    g_autoptr(ebs_view) view = NULL;
    EBS_TRY(ebs_reading_open_one(&reading, "info", &view));
    if (verify || ebs_result_is_small(view->result))
        ebs_result_verify(view->result);
    if (activity && ebs_is_imported(view->result->setup))
        return ebs_error_failed("%s was recorded by %s, and has no activity", view->result->path,
                                view->result->setup->imported_from);
    if (activity)
        ebs_info_print_activity(view->result, "");
    else if (reading.format == EBS_FORMAT_TABLE)
        ebs_info_print(view->result);
    else
        print_for_programs(view->result, reading.format);
    return NULL;
}

const ebs_command ebs_info_command = {
    .name = "info",
    .operands = "[RESULT]",
    .summary = "show what was recorded, how, and what was lost",
    .examples = "ebs info\n"
                "ebs info --format json r003.ebs\n"
                "ebs info --activity r003.ebs > again.xml\n",
    .run = describe,
};
