#include <string.h>
#include <unistd.h>

#include "analysis/select/moment.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/print/group_columns.h"
#include "cli/print/strips.h"
#include "cli/print/timeline_drawing.h"
#include "cli/reading.h"

typedef struct {
    ebs_table *table;
    const ebs_timeline *timeline;
    ebs_group_columns group;
    bool selected; /* a filter has left out some threads */
    bool for_people;
    bool states[EBS_STATE_COUNT];
    int64_t stamped_ns;
    char *timestamp;
} printer;

/* A table for people leaves out the states that never occur. */
static void note_states(void *context, const ebs_timeline_row *row)
{
    printer *self = context;
    for (int state = 0; state < EBS_STATE_COUNT; state++)
        self->states[state] |= row->pct[state] > 0;
}

static void add_columns(const printer *self)
{
    ebs_table *table = self->table;
    ebs_table_column(table, "time_s", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "timestamp", EBS_ALIGN_RIGHT);
    ebs_group_add_columns(&self->group, table);
    if (ebs_timeline_of_cpus(self->timeline)) {
        ebs_table_column(table, "average_pct", EBS_ALIGN_RIGHT);
        ebs_table_column(table, "maximum_pct", EBS_ALIGN_RIGHT);
    }
    for (int state = 0; state < EBS_STATE_COUNT; state++)
        if (self->states[state])
            ebs_state_add_column(table, state, "pct");
    if (!self->for_people)
        ebs_table_column(table, "recorded_s", EBS_ALIGN_RIGHT);
    if (!(self->timeline->grouping & EBS_BY_PROCESS))
        ebs_table_column(table, "scope", EBS_ALIGN_LEFT);
    if (self->group.file)
        ebs_table_column(table, "file", EBS_ALIGN_LEFT);
}

/* People get the time of day alone, as --at takes it. */
static const char *timestamp(printer *self, int64_t ns)
{
    if (!self->timestamp || self->stamped_ns != ns) {
        g_free(self->timestamp);
        self->timestamp = ebs_format_moment(ebs_selection_origin(self->group.selection), ns,
                                            self->timeline->interval_ns % EBS_MS ? 6 : 3);
        self->stamped_ns = ns;
        char *zone = strrchr(self->timestamp, ':') - strlen("+hh");
        if (self->for_people)
            *zone = '\0';
    }
    return self->for_people ? strchr(self->timestamp, 'T') + 1 : self->timestamp;
}

static void add_row(void *context, const ebs_timeline_row *row)
{
    printer *self = context;
    ebs_table *table = self->table;
    const ebs_series *series = row->series;
    int decimals = self->for_people ? 1 : 3;
    ebs_table_seconds(table, row->time_ns);
    ebs_table_text(table, timestamp(self, row->time_ns));
    ebs_group_add_cells(&self->group, table, &series->group);
    if (ebs_timeline_of_cpus(self->timeline)) {
        ebs_table_real(table, row->average_pct, decimals);
        ebs_table_real(table, row->maximum_pct, decimals);
    }
    for (int state = 0; state < EBS_STATE_COUNT; state++) {
        bool is_known = state != EBS_STATE_RUNNABLE || series->has_wakers;
        if (self->states[state])
            ebs_table_real(table, is_known ? row->pct[state] : NAN, decimals);
    }
    if (!self->for_people)
        ebs_table_seconds(table, row->recorded_ns);
    if (!(self->timeline->grouping & EBS_BY_PROCESS))
        ebs_table_text(table, ebs_series_scope(series, self->selected));
    if (self->group.file)
        ebs_table_text(table, ebs_selection_path(self->group.selection, series->group.result));
}

static void keep_row(void *context, const ebs_timeline_row *row)
{
    g_array_append_vals(context, row, 1);
}

static void add_busiest_first(printer *self)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(ebs_timeline_row));
    ebs_timeline_visit(self->timeline, keep_row, rows);
    g_array_sort(rows, ebs_timeline_busiest_first);
    for (guint i = 0; i < rows->len; i++)
        add_row(self, &g_array_index(rows, ebs_timeline_row, i));
}

static bool selects_threads(const ebs_filter *filter)
{
    return filter->threads || filter->pids;
}

static void print_rows(const ebs_timeline *timeline, const ebs_reading_options *reading)
{
    ebs_format format = reading->format;
    printer self = {
        .table = ebs_table_new(stdout, format),
        .timeline = timeline,
        .group = ebs_group_columns_for(reading->selection, timeline->grouping, format),
        .selected = selects_threads(&reading->filter),
        .for_people = format == EBS_FORMAT_TABLE,
    };
    self.group.pid &= !self.for_people || !self.group.thread;
    bool of_cpus = ebs_timeline_of_cpus(timeline);
    if (self.for_people)
        ebs_timeline_visit(timeline, note_states, &self);
    for (int state = 0; state < EBS_STATE_COUNT; state++) {
        self.states[state] |= !self.for_people || state <= EBS_STATE_PREEMPTED;
        self.states[state] &= !of_cpus || state == EBS_STATE_UNKNOWN;
    }
    add_columns(&self);
    if (reading->filter.at && !of_cpus)
        add_busiest_first(&self);
    else
        ebs_timeline_visit(timeline, add_row, &self);
    ebs_table_finish(self.table);
    g_free(self.timestamp);
}

static ebs_error *show(const ebs_reading_options *reading, ebs_key_set grouping, bool draw_only)
{
    const ebs_filter *filter = &reading->filter;
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    EBS_TRY(ebs_require_switches(reading->selection, notices));
    ebs_timeline_request request = {
        .grouping = grouping,
        .interval_ns = ebs_selection_interval_ns(reading->selection),
        .most_intervals = EBS_STRIP_WIDTH,
        .from_range = filter->from || filter->at,
    };
    if (filter->at && !request.interval_ns)
        request.interval_ns = EBS_SECOND;
    ebs_caveats caveats = {0};
    g_autoptr(ebs_timeline) timeline = NULL;
    EBS_TRY(ebs_timeline_new(reading->selection, &request, &caveats, &timeline));

    if (!draw_only)
        print_rows(timeline, reading);
    bool also_draw =
        reading->format == EBS_FORMAT_TABLE && timeline->intervals > 1 && isatty(STDOUT_FILENO);
    if (also_draw && !draw_only)
        putchar('\n');
    if (also_draw || draw_only)
        ebs_draw_timeline(stdout, timeline, reading->selection, selects_threads(filter));
    if (timeline->series->len == 0)
        ebs_notice(notices, "none of the chosen threads was recorded at that time");
    ebs_caveats_explain(&caveats, reading->selection, notices);
    ebs_say_notices(notices);
    return NULL;
}

static ebs_error *run(GOptionContext *context, char **argv)
{
    g_autofree char *by = NULL;
    gboolean draw_only = FALSE;
    g_autofree char *others = ebs_key_names(EBS_SCHEDULE_KEYS & ~EBS_BY_THREAD);
    g_autofree char *by_help = g_strconcat("thread (the default), thread,cpu, ", others, NULL);
    const GOptionEntry entries[] = {
        {"by", 0, 0, G_OPTION_ARG_FILENAME, &by, by_help, "KEYS"},
        {"draw", 0, 0, G_OPTION_ARG_NONE, &draw_only,
         "Print only the drawing, which a terminal gets after the rows", NULL},
        {0},
    };
    g_auto(ebs_reading_options) reading = {0};
    EBS_TRY(
        ebs_reading_parse(context, argv, entries, EBS_TAKES_FORMAT | EBS_TAKES_FILTERS, &reading));

    ebs_key_set grouping;
    EBS_TRY(ebs_parse_grouping(by ? by : "thread", ~0, &grouping));
    if ((grouping & (EBS_BY_THREAD | EBS_BY_PROCESS | EBS_BY_CPU)) == (EBS_BY_PROCESS | EBS_BY_CPU))
        return ebs_error_usage("--by: process does not go with cpu; use --by cpu --pid PID");
    if (draw_only && reading.format != EBS_FORMAT_TABLE)
        return ebs_error_usage("--draw prints no rows, so it does not go with --format");
    EBS_TRY(ebs_reading_open(&reading));
    EBS_TRY(ebs_keys_check(grouping, reading.selection));
    return show(&reading, grouping, draw_only);
}

const ebs_command ebs_timeline_command = {
    .name = "timeline",
    .operands = "[RESULT…]",
    .summary = "show how busy each thread or CPU was over time",
    .examples = "ebs timeline --by thread --interval 100ms\n"
                "ebs timeline --by cpu --draw\n"
                "ebs timeline --at 01:23:45\n"
                "ebs timeline --by rank results/",
    .run = run,
};
