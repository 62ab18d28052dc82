#include "analysis/describe.h"
#include "analysis/schedule/thread_times.h"
#include "base/each.h"
#include "cli/commands.h"
#include "cli/print/figures.h"
#include "cli/print/group_columns.h"
#include "cli/reading.h"

typedef struct {
    ebs_group_columns group;
    bool for_people;
    bool states[EBS_STATE_COUNT];
    bool since_start;
    bool commands;
} layout;

static bool has_state(const ebs_thread_times *row, ebs_state state)
{
    return row->has_switches && (state != EBS_STATE_RUNNABLE || row->has_wakers);
}

static bool commands_tell_names_apart(const GArray *rows)
{
    g_autoptr(GHashTable) commands = g_hash_table_new(NULL, NULL);
    EBS_EACH(const ebs_thread_times, row, rows) {
        const char *other = g_hash_table_lookup(commands, row->group.name);
        if (!row->group.command)
            continue;
        if (other && other != row->group.command)
            return true;
        g_hash_table_insert(commands, (char *)row->group.name, (char *)row->group.command);
    }
    return false;
}

/* A table for people leaves out the columns that say nothing in this result. */
static layout choose_layout(const ebs_selection *selection, ebs_key_set grouping, ebs_format format,
                            const GArray *rows)
{
    layout shown = {.group = ebs_group_columns_for(selection, grouping, format),
                    .for_people = format == EBS_FORMAT_TABLE};
    shown.since_start = !shown.for_people;
    shown.commands = shown.group.pid && (!shown.for_people || commands_tell_names_apart(rows));
    for (int state = 0; state < EBS_STATE_COUNT; state++)
        shown.states[state] = !shown.for_people || state <= EBS_STATE_PREEMPTED;
    EBS_EACH(const ebs_thread_times, row, rows) {
        shown.since_start |= row->has_switches && row->since_start_ns != EBS_NO_TIME;
        for (int state = 0; state < EBS_STATE_COUNT; state++)
            shown.states[state] |= row->ns[state] > 0;
    }
    return shown;
}

static void add_columns(ebs_table *table, const layout *shown)
{
    if (shown->group.file)
        ebs_table_column(table, "file", EBS_ALIGN_LEFT);
    ebs_group_add_columns(&shown->group, table);
    ebs_table_column(table, shown->group.thread ? "parent_thread" : "threads", EBS_ALIGN_RIGHT);
    if (shown->group.tid)
        ebs_table_column(table, "parent_tid", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "start_s", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "end_s", EBS_ALIGN_RIGHT);
    for (int state = 0; state < EBS_STATE_COUNT; state++) {
        if (shown->states[state])
            ebs_state_add_column(table, state, "s");
        if (state == EBS_STATE_RUNNING && shown->since_start)
            ebs_table_column(table, "cpu_since_start_s", EBS_ALIGN_RIGHT);
    }
    ebs_table_column(table, "switches", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "preemptions", EBS_ALIGN_RIGHT);
    if (!shown->for_people)
        ebs_table_column(table, "recorded_s", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "samples", EBS_ALIGN_RIGHT);
    if (shown->commands)
        ebs_table_column(table, "command", EBS_ALIGN_FIT);
}

static void add_row(ebs_table *table, const layout *shown, const ebs_thread_times *row)
{
    if (shown->group.file)
        ebs_table_text(table, ebs_selection_path(shown->group.selection, row->group.result));
    ebs_group_add_cells(&shown->group, table, &row->group);
    if (shown->group.thread)
        ebs_table_text(table, row->parent_label);
    else
        ebs_table_integer(table, (int64_t)row->threads);
    if (shown->group.tid)
        ebs_table_id(table, row->parent_tid);
    ebs_table_seconds(table, row->start_ns);
    ebs_table_seconds(table, row->end_ns);
    for (int state = 0; state < EBS_STATE_COUNT; state++) {
        if (shown->states[state])
            ebs_table_seconds(table, has_state(row, state) ? row->ns[state] : EBS_NO_TIME);
        if (state == EBS_STATE_RUNNING && shown->since_start)
            ebs_table_seconds(table, row->has_switches ? row->since_start_ns : EBS_NO_TIME);
    }
    ebs_table_id(table, row->has_switches ? (int64_t)row->switches : -1);
    ebs_table_id(table, row->has_switches ? (int64_t)row->preemptions : -1);
    if (!shown->for_people)
        ebs_table_seconds(table, row->has_switches ? ebs_thread_times_recorded(row) : EBS_NO_TIME);
    ebs_table_integer(table, (int64_t)row->samples);
    if (shown->commands)
        ebs_table_text(table, row->group.command);
}

static int busiest_first(const void *a, const void *b)
{
    const ebs_thread_times *left = a, *right = b;
    int64_t left_ns = left->ns[EBS_STATE_RUNNING], right_ns = right->ns[EBS_STATE_RUNNING];
    if (left_ns != right_ns)
        return left_ns < right_ns ? 1 : -1;
    return (left->samples < right->samples) - (left->samples > right->samples);
}

static void say_caveats(const ebs_caveats *caveats, const ebs_selection *selection)
{
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    if (caveats->no_switches.results) {
        g_autofree char *name = ebs_tally_name(&caveats->no_switches, selection);
        ebs_notice(notices,
                   "%s: no context switches were recorded, so times and switch counts are empty; "
                   "record %s",
                   name,
                   ebs_switches_remedy(ebs_selection_setup(selection, caveats->no_switches.first)));
    }
    if (caveats->no_lifetimes.results) {
        g_autofree char *name = ebs_tally_name(&caveats->no_lifetimes, selection);
        ebs_notice(notices,
                   "%s: threads were not tracked (--no-track-threads), so parents, starts and ends "
                   "are empty",
                   name);
    }
    ebs_caveats_explain(caveats, selection, notices);
    ebs_say_notices(notices);
}

static ebs_error *run(GOptionContext *context, char **argv)
{
    g_autofree char *by = NULL;
    g_autofree char *limit_text = NULL;
    g_autofree char *others = ebs_key_names(EBS_SCHEDULE_KEYS & ~(EBS_BY_THREAD | EBS_BY_CPU));
    g_autofree char *by_help = g_strconcat("One row for each thread (the default), ", others, NULL);
    const GOptionEntry entries[] = {
        {"by", 0, 0, G_OPTION_ARG_FILENAME, &by, by_help, "KEY"},
        {"limit", 0, 0, G_OPTION_ARG_FILENAME, &limit_text,
         "Only the N rows with the most CPU time, the busiest first; 0 is all", "N"},
        {0},
    };
    g_auto(ebs_reading_options) reading = {0};
    EBS_TRY(
        ebs_reading_parse(context, argv, entries, EBS_TAKES_FORMAT | EBS_TAKES_FILTERS, &reading));

    ebs_key_set grouping;
    EBS_TRY(ebs_parse_grouping(by ? by : "thread", ~EBS_BY_CPU, &grouping));
    uint64_t limit = 0;
    EBS_TRY(ebs_parse_limit(limit_text, &limit));
    EBS_TRY(ebs_reading_open(&reading));
    EBS_TRY(ebs_keys_check(grouping, reading.selection));

    ebs_caveats caveats = {0};
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(ebs_thread_times));
    EBS_TRY(ebs_sum_thread_times(reading.selection, grouping, !reading.filter.at, &caveats, rows));
    if (limit_text || reading.filter.at)
        g_array_sort(rows, busiest_first);
    if (limit)
        g_array_set_size(rows, MIN(rows->len, limit));

    layout shown = choose_layout(reading.selection, grouping, reading.format, rows);
    ebs_table *table = ebs_table_new(stdout, reading.format);
    add_columns(table, &shown);
    for (guint i = 0; i < rows->len; i++)
        add_row(table, &shown, &g_array_index(rows, ebs_thread_times, i));
    ebs_table_finish(table);
    say_caveats(&caveats, reading.selection);
    return NULL;
}

const ebs_command ebs_threads_command = {
    .name = "threads",
    .operands = "[RESULT…]",
    .summary = "list the threads, and where each one's time went",
    .examples = "ebs threads\n"
                "ebs threads --limit 10 --from 2s --to 5s\n"
                "ebs threads --format csv r003.ebs\n"
                "ebs threads --by rank results/",
    .run = run,
};
