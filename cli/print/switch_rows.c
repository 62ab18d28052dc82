#include "cli/print/switch_rows.h"

#include <unistd.h>

#include "cli/print/aligned.h"
#include "cli/print/figures.h"
#include "cli/print/group_columns.h"

#define OTHER_NAMESPACE "[other namespace]"

/* On a terminal, with the gaps between columns. */
enum {
    BRIEF_WIDTH = 44, /* the time, the thread, the reason and the length */
    CPU_COLUMN_WIDTH = 6,
    NAME_COLUMN_WIDTH = 17,
    LEAST_FUNCTION_WIDTH = 24
};

typedef struct {
    ebs_table *table; /* NULL until the first row, so that an error comes with no header */
    ebs_format format;
    const ebs_view *view;
    const ebs_result *result;
    const ebs_region_index *regions; /* NULL without --by region */
    /* A table for people leaves out what repeats, and what was not recorded. */
    bool tids;
    bool next_threads;
    bool wakers;
    bool places;
    /* On a terminal. */
    bool is_brief;
    bool cpus;
    int room;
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
    if (self->places) {
        ebs_table_column(table, "kind", EBS_ALIGN_LEFT);
        ebs_table_column(table, "function", EBS_ALIGN_LEFT);
        ebs_table_column(table, "stack", EBS_ALIGN_LEFT);
    }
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

static void add_row(const printer *self, const ebs_switch *row)
{
    ebs_table *table = self->table;
    const ebs_thread *thread = ebs_result_thread(self->result, row->thread);
    bool resumed = row->resumed_cpu >= 0;
    ebs_table_seconds(table, row->time_ns);
    ebs_table_id(table, row->cpu);
    ebs_table_text(table, thread->label);
    if (self->tids)
        ebs_table_integer(table, thread->tid);
    ebs_table_text(table, thread->name);
    ebs_table_text(table, ebs_leave_names[row->reason]);
    ebs_table_seconds(table, resumed ? row->off_ns : EBS_NO_TIME);
    ebs_table_id(table, row->resumed_cpu);
    if (self->next_threads)
        add_next_thread(self, row->next_thread);
    if (self->wakers)
        add_waker(self, row);
    ebs_table_seconds(table, resumed ? EBS_NO_TIME : row->off_ns);
    if (self->places) {
        ebs_table_text(table, row->place ? ebs_wait_kind_names[row->place->kind] : NULL);
        ebs_table_text(table, row->place ? row->place->function : NULL);
        ebs_table_text(table, row->place ? row->place->stack : NULL);
    }
}

static void add_brief_columns(const printer *self)
{
    ebs_table *table = self->table;
    ebs_table_column(table, "time_s", EBS_ALIGN_RIGHT);
    if (self->cpus)
        ebs_table_column(table, "cpu", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "thread", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "name", EBS_ALIGN_LEFT);
    ebs_table_column(table, "reason", EBS_ALIGN_LEFT);
    ebs_table_column(table, "off", EBS_ALIGN_RIGHT);
    if (self->next_threads)
        ebs_table_column(table, "next", EBS_ALIGN_LEFT);
    if (self->wakers)
        ebs_table_column(table, "woken by", EBS_ALIGN_LEFT);
    if (self->places)
        ebs_table_column(table, "function", EBS_ALIGN_FIT);
}

/* `special` is the name of EBS_IDLE for a next thread, and of an interrupt for a waker. */
static void add_name(const printer *self, uint32_t id, const char *special)
{
    const char *name = ebs_is_thread_id(id) ? ebs_result_thread(self->result, id)->name : "[other]";
    g_autofree char *cut = g_strndup(name, NAME_COLUMN_WIDTH - 2); /* a kernel thread's is longer */
    ebs_table_text(self->table, id == EBS_NONE ? NULL : id == EBS_IDLE ? special : cut);
}

static void add_brief_row(const printer *self, const ebs_switch *row)
{
    ebs_table *table = self->table;
    const ebs_thread *thread = ebs_result_thread(self->result, row->thread);
    ebs_table_seconds(table, row->time_ns);
    if (self->cpus)
        ebs_table_id(table, row->cpu);
    ebs_table_text(table, thread->label);
    ebs_table_text(table, thread->name);
    if (row->reason != EBS_LEAVE_SYNCHRONIZATION)
        ebs_table_text(table, ebs_leave_names[row->reason]);
    else
        ebs_table_text(table, row->place && row->place->kind != EBS_WAIT_OTHER
                                  ? ebs_wait_kind_names[row->place->kind]
                                  : "wait");
    g_autofree char *off =
        row->off_ns == EBS_NO_TIME
            ? NULL
            : g_strconcat(row->resumed_cpu < 0 ? ">" : "",
                          ebs_weight_figure((double)row->off_ns, true).text, NULL);
    ebs_table_text(table, off);
    if (self->next_threads)
        add_name(self, row->next_thread, "[idle]");
    if (self->wakers)
        add_name(self, row->waker, "[interrupt]");
    if (!self->places)
        return;
    g_autofree char *name = row->place ? ebs_brief_name(row->place->function) : NULL;
    if (name && g_utf8_validate(name, -1, NULL) && g_utf8_strlen(name, -1) > self->room)
        memcpy(g_utf8_offset_to_pointer(name, self->room - 3), "...", sizeof "...");
    ebs_table_text(table, name);
}

static bool take_room(printer *self, bool wanted, int width)
{
    wanted &= self->room - (self->places ? LEAST_FUNCTION_WIDTH : 0) >= width;
    self->room -= wanted ? width : 0;
    return wanted;
}

static void fit_terminal(printer *self)
{
    int name_width = (int)strlen("name");
    for (uint32_t id = 0; id < self->result->threads->len; id++)
        if (self->view->threads[id])
            name_width = MAX(name_width, (int)strlen(ebs_result_thread(self->result, id)->name));
    self->is_brief = true;
    self->room = ebs_terminal_width(STDOUT_FILENO) - BRIEF_WIDTH - name_width;
    self->room -= self->regions ? NAME_COLUMN_WIDTH : 0;
    self->wakers = take_room(self, self->wakers, NAME_COLUMN_WIDTH);
    self->cpus = take_room(self, true, CPU_COLUMN_WIDTH);
    self->next_threads = take_room(self, self->next_threads, NAME_COLUMN_WIDTH);
    self->room = MAX(self->room - 2, LEAST_FUNCTION_WIDTH / 2);
}

static void begin_table(printer *self)
{
    if (self->table)
        return;
    self->table = ebs_table_new(stdout, self->format);
    if (self->regions)
        ebs_table_column(self->table, "region", EBS_ALIGN_LEFT);
    (self->is_brief ? add_brief_columns : add_columns)(self);
}

static void print_row(void *context, const ebs_switch *row)
{
    printer *self = context;
    begin_table(self);
    if (self->regions) {
        ebs_region_place place = ebs_region_index_find(self->regions, row->thread, row->time_ns);
        ebs_table_text(self->table, ebs_region_name(self->regions, place.name));
    }
    (self->is_brief ? add_brief_row : add_row)(self, row);
}

ebs_error *ebs_print_switches(const ebs_view *view, const ebs_switch_choice *choice, bool by_region,
                              ebs_format format, ebs_notices *notices)
{
    const ebs_setup *setup = view->result->setup;
    bool all = format != EBS_FORMAT_TABLE;
    printer self = {.view = view,
                    .result = view->result,
                    .format = format,
                    .tids = all,
                    .next_threads = all || setup->has_next_threads,
                    .wakers = all || setup->has_wakers,
                    .places = all || setup->has_switch_stacks};
    if (by_region)
        self.regions = ebs_view_regions_index(view->regions, view->result);
    if (!all && isatty(STDOUT_FILENO))
        fit_terminal(&self);
    EBS_TRY(ebs_view_list_switches(view, choice, notices, print_row, &self));
    begin_table(&self);
    ebs_table_finish(self.table);
    return NULL;
}
