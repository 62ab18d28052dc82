#include <string.h>

#include "activity/event_file.h"
#include "base/each.h"
#include "cli/commands.h"
#include "cli/print/table.h"
#include "engine/plan/probes.h"
#include "pmu/catalog.h"
#include "pmu/encode.h"
#include "pmu/resolve.h"
#include "pmu/spelling.h"

enum {
    TABLE_DESCRIPTION_LENGTH = 72
};

typedef struct {
    const char *pattern;
    char *event_file;
    gboolean usable_only;
    ebs_format format;
    ebs_table *table;
    unsigned matches;
    ebs_notices *notes; /* an aligned table has no room for them in its rows */
} listing;

typedef struct {
    const char *name;
    const char *kind;
    bool usable;
    const char *encoding;
    uint64_t sample_after;
    const char *description;
    const char *note;
} row;

static void start_table(listing *list)
{
    list->table = ebs_table_new(stdout, list->format);
    ebs_table_column(list->table, "name", EBS_ALIGN_LEFT);
    ebs_table_column(list->table, "kind", EBS_ALIGN_LEFT);
    ebs_table_column(list->table, "usable", EBS_ALIGN_LEFT);
    ebs_table_column(list->table, "encoding", EBS_ALIGN_LEFT);
    ebs_table_column(list->table, "description", EBS_ALIGN_LEFT);
    if (list->format == EBS_FORMAT_TABLE)
        return;
    ebs_table_column(list->table, "sample_after", EBS_ALIGN_RIGHT);
    ebs_table_column(list->table, "note", EBS_ALIGN_LEFT);
}

static void print_row(listing *list, const row *item)
{
    list->matches++;
    if (list->usable_only && !item->usable)
        return;
    bool cut = list->format == EBS_FORMAT_TABLE && !list->pattern &&
               strlen(item->description) > TABLE_DESCRIPTION_LENGTH;
    g_autofree char *shortened =
        cut ? g_strdup_printf("%.*s...", TABLE_DESCRIPTION_LENGTH - 3, item->description) : NULL;
    ebs_table_text(list->table, item->name);
    ebs_table_text(list->table, item->kind);
    ebs_table_boolean(list->table, item->usable);
    ebs_table_text(list->table, item->encoding);
    ebs_table_text(list->table, cut ? shortened : item->description);
    if (list->format == EBS_FORMAT_TABLE) {
        if (item->note && item->encoding)
            ebs_notice(list->notes, "%s%s", item->usable ? "" : "not usable: ", item->note);
        return;
    }
    if (item->sample_after)
        ebs_table_integer(list->table, (int64_t)item->sample_after);
    else
        ebs_table_empty(list->table);
    ebs_table_text(list->table, item->note);
}

static const char *kind_name(const ebs_event *event)
{
    if (event->attr.type == PERF_TYPE_TRACEPOINT)
        return "tracepoint";
    return event->kind == EBS_EVENT_HARDWARE ? "hardware" : "software";
}

static void print_event(const ebs_catalog_entry *entry, void *list)
{
    const ebs_event *event = entry->event;
    g_autofree char *encoding = ebs_event_encoding(event);
    print_row(list, &(row){event->name, kind_name(event), entry->usable, encoding,
                           event->default_period, entry->description, entry->note});
}

static bool opens(const ebs_event_setting *setting)
{
    g_autoptr(GPtrArray) events = ebs_events_new();
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    ebs_event_request request = {.name = setting->name, .code = setting->code, .pmu = setting->pmu};
    ebs_error_free(ebs_event_resolve(&request, events, notices));
    const ebs_event *event = events->len ? events->pdata[0] : NULL;
    return event && (event->kind != EBS_EVENT_CLOCK || strcasestr(setting->name, "clock"));
}

/* A group is usable if all of its events are. */
static void print_group(listing *list, const ebs_event_group *group)
{
    g_autoptr(GString) description = g_string_new(group->description);
    for (guint i = 0; i < group->events->len; i++)
        g_string_append_printf(description, "%s%s",
                               i                  ? ", "
                               : description->len ? " ("
                                                  : "(",
                               ((ebs_event_setting *)group->events->pdata[i])->name);
    g_string_append_c(description, ')');
    if (!ebs_catalog_matches(list->pattern, group->name) &&
        !ebs_catalog_matches(list->pattern, description->str) &&
        g_strcmp0(list->pattern, "group") != 0)
        return;
    g_autoptr(GString) missing = g_string_new(NULL);
    for (guint i = 0; i < group->events->len; i++) {
        const char *name = ((ebs_event_setting *)group->events->pdata[i])->name;
        if (!opens(group->events->pdata[i]))
            g_string_append_printf(missing, "%s%s", missing->len ? ", " : "cannot sample ", name);
    }
    print_row(list, &(row){.name = group->name,
                           .kind = "group",
                           .usable = missing->len == 0,
                           .description = description->str,
                           .note = missing->len ? missing->str : NULL});
}

static ebs_error *explain_no_match(const char *pattern)
{
    g_autoptr(GPtrArray) events = ebs_events_new();
    g_autoptr(ebs_error) error = ebs_event_encode(pattern, events);
    return ebs_error_failed("no name or description matches; %s", error ? error->message : pattern);
}

/* Without a symbol or a site, it lists all that the file has. */
static ebs_error *list_probes(listing *list)
{
    bool is_whole = strchr(strchr(list->pattern, ':') + 1, ':');
    g_autofree char *name = g_strconcat(list->pattern, is_whole ? "" : ":*", NULL);
    g_autoptr(ebs_probe_list) found = NULL;
    EBS_TRY(ebs_probes_find(name, &found));
    g_autoptr(ebs_error) refusal = ebs_uprobes_check();
    start_table(list);
    EBS_EACH(ebs_probe, probe, found->probes) {
        guint count = probe->sites->len;
        bool has_semaphore = g_array_index(probe->sites, ebs_uprobe_site, 0).semaphore;
        g_autofree char *sites = g_strdup_printf("%u site%s%s", count, count == 1 ? "" : "s",
                                                 has_semaphore ? ", with a semaphore" : "");
        print_row(list, &(row){probe->name, "probe", !refusal, NULL, 1, sites,
                               refusal ? refusal->message : NULL});
    }
    ebs_table_finish(list->table);
    fflush(stdout);
    if (refusal && list->format == EBS_FORMAT_TABLE)
        ebs_say("not usable: %s", refusal->message);
    return NULL;
}

static ebs_error *list_events(listing *list)
{
    if (list->pattern && ebs_name_is_probe(list->pattern))
        return list_probes(list);
    g_autoptr(GPtrArray) groups = NULL;
    EBS_TRY(ebs_event_file_load(list->event_file, false, &groups));
    g_autoptr(ebs_notices) notes = list->notes = ebs_notices_new();
    start_table(list);
    for (guint i = 0; i < groups->len; i++)
        print_group(list, groups->pdata[i]);
    ebs_catalog_search(list->pattern, print_event, list);
    ebs_table_finish(list->table);
    fflush(stdout);
    ebs_say_notices(notes);
    return list->matches ? NULL : explain_no_match(list->pattern);
}

static ebs_error *run(GOptionContext *context, char **argv)
{
    listing list = {0};
    const GOptionEntry options[] = {
        {"usable", 0, 0, G_OPTION_ARG_NONE, &list.usable_only,
         "Leave out what cannot be sampled here", NULL},
        {"event-file", 0, 0, G_OPTION_ARG_FILENAME, &list.event_file,
         "List this file's groups instead of the shipped ones", "FILE"},
        {0},
    };
    g_option_context_add_main_entries(context, options, NULL);
    ebs_format_add_option(context, &list.format);
    g_auto(GStrv) operands = NULL;
    ebs_error *error = ebs_command_parse(context, argv, &operands);
    if (!error && g_strv_length(operands) > 1)
        error =
            ebs_error_usage("events takes one pattern; put it in quotes if it has a space or *");
    if (!error) {
        list.pattern = operands[0];
        error = list_events(&list);
    }
    g_free(list.event_file);
    return error;
}

const ebs_command ebs_events_command = {
    .name = "events",
    .operands = "[PATTERN]",
    .summary = "list events and event groups, and say which work here",
    .examples = "ebs events --usable\n"
                "ebs events 'l2*miss'\n"
                "ebs events sched: --format json\n"
                "ebs events usdt:python3",
    .run = run,
};
