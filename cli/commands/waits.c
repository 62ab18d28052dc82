#include "analysis/waits/waits.h"

#include <unistd.h>

#include "analysis/measures.h"
#include "analysis/schedule/group.h"
#include "base/each.h"
#include "cli/commands.h"
#include "cli/print/aligned.h"
#include "cli/print/figures.h"
#include "cli/print/report_keys.h"
#include "cli/reading.h"

enum {
    TERMINAL_ROWS = 20,
    TERMINAL_IDLE_ROWS = 5,
    WIDTH_FOR_CALLERS = 130,
    MOST_STUCK_SHOWN = 20
};

typedef struct {
    ebs_table *table;
    const ebs_report_keys *keys;
    /* A table for people leaves out the columns that are empty, or would not fit. */
    bool objects;
    bool wakers;
    bool callers;
} printer;

static void add_record_columns(const printer *self)
{
    static const char *const names[] = {"function", "module",  "kind",      "object",
                                        "count",    "total_s", "longest_s", "waker_function",
                                        "callers",  "holder",  "threads",   "idle"};
    ebs_report_key_columns(self->keys, EBS_KEYS_ALL, self->table);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        ebs_table_column(self->table, names[i], EBS_ALIGN_LEFT);
}

static void put_record(const printer *self, const ebs_wait_row *row)
{
    ebs_table *table = self->table;
    ebs_report_key_cells(self->keys, EBS_KEYS_ALL, &(ebs_row){.group = row->group}, table);
    ebs_table_text(table, row->function);
    ebs_table_text(table, row->module);
    ebs_table_text(table, ebs_wait_kind_names[row->kind]);
    ebs_table_text(table, row->object);
    ebs_table_integer(table, (int64_t)row->count);
    ebs_table_seconds(table, (int64_t)row->total_ns);
    ebs_table_seconds(table, (int64_t)row->longest_ns);
    ebs_table_text(table, row->waker_function);
    ebs_table_text(table, row->callers);
    ebs_table_text(table, row->holder);
    ebs_table_integer(table, row->threads);
    ebs_table_boolean(table, row->idle);
}

static void add_columns(const printer *self)
{
    ebs_table *table = self->table;
    ebs_report_key_columns(self->keys, EBS_KEYS_GROUPS, table);
    ebs_table_column(table, "total", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "count", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "longest", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "kind", EBS_ALIGN_LEFT);
    ebs_table_column(table, "function", EBS_ALIGN_FIT);
    if (self->objects)
        ebs_table_column(table, "object", EBS_ALIGN_FIT);
    if (self->wakers)
        ebs_table_column(table, "ended by", EBS_ALIGN_FIT);
    if (self->callers)
        ebs_table_column(table, "callers", EBS_ALIGN_FIT);
}

static void put_name(ebs_table *table, const char *name)
{
    g_autofree char *brief = name ? ebs_brief_name(name) : NULL;
    ebs_table_text(table, brief);
}

static void put_line(const printer *self, const ebs_wait_row *row)
{
    ebs_table *table = self->table;
    ebs_report_key_cells(self->keys, EBS_KEYS_GROUPS, &(ebs_row){.group = row->group}, table);
    ebs_table_text(table, ebs_weight_figure((double)row->total_ns, true).text);
    ebs_table_text(table, ebs_count_figure(row->count).text);
    ebs_table_text(table, ebs_weight_figure((double)row->longest_ns, true).text);
    g_autofree char *kind =
        g_strconcat(row->idle ? "idle " : "", ebs_wait_kind_names[row->kind], NULL);
    ebs_table_text(table, kind);
    put_name(table, row->function);
    if (self->objects)
        ebs_table_text(table, row->object);
    if (self->wakers)
        put_name(table, row->waker_function);
    if (self->callers)
        ebs_table_text(table, row->callers);
}

/* Returns the number of rows left out. A `brief` table has a few of each sort, in place of a limit.
 */
static size_t print_rows(const ebs_waits *waits, const ebs_report_keys *keys, ebs_format format,
                         uint64_t limit, bool brief)
{
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    printer self = {.keys = keys};
    size_t counts[2] = {0};
    EBS_EACH(const ebs_wait_row, row, waits->rows) {
        if (brief ? ++counts[row->idle] > (row->idle ? TERMINAL_IDLE_ROWS : TERMINAL_ROWS)
                  : limit && shown->len == limit)
            continue;
        g_ptr_array_add(shown, (void *)row);
        self.objects |= row->object != NULL;
        self.wakers |= row->waker_function != NULL;
        self.callers |= row->callers != NULL;
    }
    self.callers &=
        !isatty(STDOUT_FILENO) || ebs_terminal_width(STDOUT_FILENO) >= WIDTH_FOR_CALLERS;
    g_autoptr(ebs_table) table = ebs_table_new(stdout, format);
    self.table = table;
    (format == EBS_FORMAT_TABLE ? add_columns : add_record_columns)(&self);
    for (guint i = 0; i < shown->len; i++)
        (format == EBS_FORMAT_TABLE ? put_line : put_record)(&self, shown->pdata[i]);
    return waits->rows->len - shown->len;
}

static void print_hang(const ebs_waits *waits)
{
    if (waits->stuck->len)
        puts("\nWaiting for a lock throughout:");
    for (guint i = 0; i < MIN(waits->stuck->len, MOST_STUCK_SHOWN); i++) {
        const ebs_stuck_thread *stuck = &g_array_index(waits->stuck, ebs_stuck_thread, i);
        ebs_print_line(stdout, "  %s waits for %s%s%s", stuck->thread, stuck->object,
                       stuck->holder ? ", held by " : "", stuck->holder ?: "");
        ebs_print_line(stdout, "    %s", stuck->stack);
    }
    if (waits->stuck->len > MOST_STUCK_SHOWN)
        printf("  and %u more; --thread chooses among them\n",
               waits->stuck->len - MOST_STUCK_SHOWN);
    for (guint i = 0; i < waits->deadlocks->len; i++)
        ebs_print_line(stdout, "%s", (char *)waits->deadlocks->pdata[i]);
}

static void print_whole(const ebs_waits *waits, const ebs_stack_filter *filter)
{
    double sums[2] = {0};
    EBS_EACH(const ebs_wait_row, row, waits->rows)
        sums[row->idle] += (double)row->total_ns;
    double left = sums[0] + sums[1], whole = left + (double)waits->left_out_ns;
    putchar('\n');
    if (sums[1] > 0)
        ebs_print_line(
            stdout,
            "%s off the CPU, and %s more in idle threads, which do little else and are listed last",
            ebs_weight_figure(sums[0], true).text, ebs_weight_figure(sums[1], true).text);
    else
        ebs_print_line(stdout, "%s off the CPU", ebs_weight_figure(sums[0], true).text);
    if (filter && whole > 0)
        ebs_print_line(stdout, "%s leaves %s of the whole %s", ebs_stack_filter_describe(filter),
                       ebs_pct_figure(100 * left / whole).text,
                       ebs_weight_figure(whole, true).text);
}

static void say_caveats(const ebs_waits *waits, const ebs_selection *selection)
{
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    ebs_note_stackless_waits(selection, notices);
    ebs_caveats_explain(&waits->caveats, selection, notices);
    ebs_say_notices(notices);
}

static ebs_error *run(GOptionContext *context, char **argv)
{
    g_autofree char *by = NULL, *limit_text = NULL;
    const ebs_key_set allowed = EBS_SCHEDULE_KEYS | EBS_BY_REASON | EBS_BY_WAKER;
    g_autofree char *key_names = ebs_key_names(allowed);
    g_autofree char *by_help = g_strconcat("Also part the rows by ", key_names, NULL);
    const GOptionEntry entries[] = {
        {"by", 0, 0, G_OPTION_ARG_FILENAME, &by, by_help, "KEY[,KEY...]"},
        {"limit", 0, 0, G_OPTION_ARG_FILENAME, &limit_text, "Only the first N rows; 0 shows all",
         "N"},
        {0},
    };
    g_auto(ebs_reading_options) reading = {0};
    EBS_TRY(
        ebs_reading_parse(context, argv, entries, EBS_TAKES_FORMAT | EBS_READS_STACKS, &reading));
    ebs_key_list list = {0};
    EBS_TRY(by ? ebs_key_list_parse(&list, by, allowed) : NULL);
    uint64_t limit = 0;
    EBS_TRY(ebs_parse_limit(limit_text, &limit));
    EBS_TRY(ebs_reading_open(&reading));
    /* A thread's label is unique only in its own file. */
    if (ebs_selection_count(reading.selection) > 1 && list.set & (EBS_BY_THREAD | EBS_BY_PROCESS))
        ebs_key_list_add(&list, EBS_BY_FILE);

    g_auto(ebs_waits) waits = {0};
    EBS_TRY(ebs_waits_find(reading.selection,
                           &(ebs_waits_request){list.set, reading.locator, reading.stack_filter},
                           &waits));
    EBS_TRY(ebs_reading_check_patterns(&reading));
    ebs_report_keys keys;
    ebs_report_keys_init(&keys, &list);
    bool for_people = reading.format == EBS_FORMAT_TABLE;
    size_t left_out = print_rows(&waits, &keys, reading.format, limit,
                                 for_people && !limit_text && isatty(STDOUT_FILENO));
    if (for_people) {
        ebs_print_left_out(left_out);
        print_whole(&waits, reading.stack_filter);
        print_hang(&waits);
    } else {
        ebs_say_notices(waits.deadlocks);
    }
    say_caveats(&waits, reading.selection);
    return NULL;
}

const ebs_command ebs_waits_command = {
    .name = "waits",
    .operands = "[RESULT…]",
    .summary = "show what threads wait for, where, and who ends the wait",
    .examples = "ebs waits\n"
                "ebs waits --by thread --from 2s --to 5s\n"
                "ebs waits --hide '^my_lock' --format csv",
    .run = run,
};
