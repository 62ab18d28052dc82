#include "analysis/schedule/caveats.h"
#include "analysis/schedule/switch_list.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/print/figures.h"
#include "cli/print/group_columns.h"
#include "cli/reading.h"

#define OTHER_NAMESPACE "[other namespace]"

typedef struct {
    ebs_table *table;
    const ebs_result *result;
    /* A table for people leaves out what repeats, and what was not recorded. */
    bool tids;
    bool next_threads;
    bool wakers;
} printer;

static void add_columns(const printer *self)
{
    ebs_table *table = self->table;
    ebs_table_column(table, "time_s", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "cpu", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "thread", EBS_ALIGN_RIGHT);
    if (self->tids)
        ebs_table_column(table, "tid", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "name", EBS_ALIGN_LEFT);
    ebs_table_column(table, "reason", EBS_ALIGN_LEFT);
    ebs_table_column(table, "off_s", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "resumed_cpu", EBS_ALIGN_RIGHT);
    if (self->next_threads) {
        ebs_table_column(table, "next_tid", EBS_ALIGN_RIGHT);
        ebs_table_column(table, "next_name", EBS_ALIGN_LEFT);
    }
    if (self->wakers) {
        ebs_table_column(table, "woken_by", EBS_ALIGN_LEFT);
        ebs_table_column(table, "woken_by_tid", EBS_ALIGN_RIGHT);
        ebs_table_column(table, "woken_by_name", EBS_ALIGN_LEFT);
        ebs_table_column(table, "runnable_s", EBS_ALIGN_RIGHT);
    }
    ebs_table_column(table, "unfinished_s", EBS_ALIGN_RIGHT);
}

static void add_other_thread(const printer *self, uint32_t id)
{
    const ebs_thread *thread = ebs_is_thread_id(id) ? ebs_result_thread(self->result, id) : NULL;
    ebs_table_id(self->table, thread ? thread->tid : -1);
    if (id == EBS_OTHER_NAMESPACE)
        ebs_table_text(self->table, OTHER_NAMESPACE);
    else
        ebs_table_text(self->table, thread && *thread->name ? thread->name : NULL);
}

static void add_next_thread(const printer *self, uint32_t id)
{
    if (id != EBS_IDLE) {
        add_other_thread(self, id);
        return;
    }
    ebs_table_integer(self->table, 0);
    ebs_table_text(self->table, "[idle]");
}

static void add_waker(const printer *self, const ebs_switch *row)
{
    if (row->waker == EBS_NONE)
        ebs_table_empty(self->table);
    else
        ebs_table_text(self->table, row->waker == EBS_WOKEN_BY_INTERRUPT ? "interrupt" : "thread");
    add_other_thread(self, row->waker);
    ebs_table_seconds(self->table, row->resumed_cpu >= 0 ? row->runnable_ns : EBS_NO_TIME);
}

static void add_row(void *context, const ebs_switch *row)
{
    static const char *const reasons[] = {[EBS_LEAVE_PREEMPTION] = "preemption",
                                          [EBS_LEAVE_SYNCHRONIZATION] = "synchronization",
                                          [EBS_LEAVE_EXIT] = "exit"};
    const printer *self = context;
    ebs_table *table = self->table;
    const ebs_thread *thread = ebs_result_thread(self->result, row->thread);
    bool resumed = row->resumed_cpu >= 0;
    ebs_table_seconds(table, row->time_ns);
    ebs_table_id(table, row->cpu);
    ebs_table_text(table, thread->label);
    if (self->tids)
        ebs_table_integer(table, thread->tid);
    ebs_table_text(table, thread->name);
    ebs_table_text(table, reasons[row->reason]);
    ebs_table_seconds(table, resumed ? row->off_ns : EBS_NO_TIME);
    ebs_table_id(table, row->resumed_cpu);
    if (self->next_threads)
        add_next_thread(self, row->next_thread);
    if (self->wakers)
        add_waker(self, row);
    ebs_table_seconds(table, resumed ? EBS_NO_TIME : row->off_ns);
}

static void note_what_is_missing(const ebs_setup *setup, ebs_notices *notices)
{
    if (!setup->has_next_threads)
        ebs_notice(notices, "the next threads were not recorded; to fill next_tid, record as root "
                            "or with CAP_PERFMON (see 'ebs doctor')");
    if (!setup->has_wakers)
        ebs_notice(notices, "the wakers were not recorded; to fill woken_by, record as root and "
                            "without --no-wakers (see 'ebs doctor')");
}

static ebs_error *list(const ebs_view *view, ebs_format format, int64_t min_off_ns, uint64_t limit)
{
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    EBS_TRY(ebs_require_switches(view->selection, notices));

    const ebs_setup *setup = view->result->setup;
    bool all = format != EBS_FORMAT_TABLE;
    printer self = {.table = ebs_table_new(stdout, format),
                    .result = view->result,
                    .tids = all,
                    .next_threads = all || setup->has_next_threads,
                    .wakers = all || setup->has_wakers};
    add_columns(&self);
    ebs_view_list_switches(view, min_off_ns, limit, add_row, &self);
    ebs_table_finish(self.table);

    ebs_caveats caveats = {0};
    ebs_caveats_add(&caveats, 0, view);
    note_what_is_missing(setup, notices);
    ebs_caveats_explain(&caveats, view->selection, notices);
    ebs_say_notices(notices);
    return NULL;
}

static ebs_error *run(GOptionContext *context, char **argv)
{
    g_autofree char *min_off = NULL;
    g_autofree char *limit_text = NULL;
    const GOptionEntry entries[] = {
        {"min-off", 0, 0, G_OPTION_ARG_FILENAME, &min_off,
         "Only those that kept a thread off the CPU at least this long", "LENGTH"},
        {"limit", 0, 0, G_OPTION_ARG_FILENAME, &limit_text, "Only the first N rows; 0 is all", "N"},
        {0},
    };
    g_auto(ebs_reading_options) reading = {0};
    EBS_TRY(
        ebs_reading_parse(context, argv, entries, EBS_TAKES_FORMAT | EBS_TAKES_FILTERS, &reading));

    int64_t min_off_ns = 0;
    if (min_off)
        EBS_TRY(ebs_error_prefix(ebs_parse_duration(min_off, &min_off_ns), "--min-off: "));
    uint64_t limit = 0;
    EBS_TRY(ebs_parse_limit(limit_text, &limit));
    g_autoptr(ebs_view) view = NULL;
    EBS_TRY(ebs_reading_open_one(&reading, "switches", &view));
    return list(view, reading.format, min_off_ns, limit ? limit : UINT64_MAX);
}

const ebs_command ebs_switches_command = {
    .name = "switches",
    .operands = "[RESULT]",
    .summary = "list each time that a thread left a CPU, why, and for how long",
    .examples = "ebs switches --limit 20\n"
                "ebs switches --min-off 10ms\n"
                "ebs switches --thread worker --at 01:23:45 --format csv",
    .run = run,
};
