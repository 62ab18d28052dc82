/* Fills the tables of export/sqlite/schema.sql. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "analysis/describe.h"
#include "analysis/region_lengths.h"
#include "base/cleanup.h"
#include "base/each.h"
#include "base/embed.h"
#include "export/catalog.h"
#include "export/events.h"
#include "export/hosts.h"
#include "export/sqlite/database.h"

EBS_EMBED(ebs_sqlite_schema, "export/sqlite/schema.sql");

/* What the 15 bits above the PID in a globalTid can tell apart. */
enum {
    MAX_RESULTS = 1 << 15
};

typedef struct {
    ebs_database *database;
    ebs_catalog *catalog;
    int64_t sample_count;
    int64_t region_count;
    /* The result at hand. Its own IDs are shifted by the `first_` ones. */
    const ebs_view *view;
    const ebs_result *result;
    int64_t result_id;
    int64_t first_event;
    int64_t first_thread;
    int64_t first_stack;
    int first_cpu;
    uint32_t nsight_event;
    GArray *stack_written; /* of bool, for the segment at hand, which `first_stack` goes with */
    /* By depth, the last region that was written. */
    struct {
        int64_t id;
        ebs_region region;
    } outer[UINT8_MAX + 1];
} tables;

static ebs_sql_value time_cell(const tables *self, int64_t ns)
{
    return EBS_INT_IF(ns != EBS_NO_TIME, ns + self->view->offset_ns);
}

static ebs_sql_value thread_cell(const tables *self, uint32_t id)
{
    return EBS_INT_IF(ebs_is_thread_id(id), self->first_thread + id);
}

static ebs_sql_value text_cell(const tables *self, uint32_t id)
{
    return EBS_TEXT(id ? ebs_catalog_text(self->catalog, id) : NULL);
}

static int64_t global_tid(const tables *self, uint32_t id)
{
    const ebs_thread *thread = ebs_result_thread(self->result, id);
    return (self->result_id - 1) << 48 | (int64_t)(thread->pid & 0xffffff) << 24 |
           (thread->tid & 0xffffff);
}

static void write_run(const tables *self)
{
    const ebs_result *result = self->result;
    const ebs_setup *setup = result->setup;
    const ebs_totals *totals = &result->totals;
    ebs_sql_value id = EBS_INT(self->result_id);
    EBS_INSERT(self->database, "results", id, EBS_TEXT(result->path), EBS_TEXT(setup->host),
               EBS_TEXT(setup->job && *setup->job ? setup->job : NULL),
               EBS_INT_IF(setup->rank >= 0, setup->rank), EBS_TEXT(setup->target),
               EBS_TEXT(setup->activity), EBS_TEXT(setup->kernel), EBS_TEXT(setup->architecture),
               EBS_TEXT(setup->processor), EBS_TEXT(setup->ebs_version),
               EBS_INT(setup->start_realtime_ns), EBS_INT(setup->utc_offset_s), time_cell(self, 0),
               EBS_INT(self->first_cpu), EBS_INT(result->complete),
               EBS_TEXT(ebs_describe_stop(result)), EBS_INT(totals->samples),
               EBS_INT(totals->complete_stacks), EBS_INT(totals->lost), EBS_INT(totals->stolen_ns));
    for (guint i = 0; i < result->notices->len; i++)
        EBS_INSERT(self->database, "notices", id, EBS_TEXT(result->notices->pdata[i]));
    for (guint i = 0; i < result->warnings->len; i++)
        EBS_INSERT(self->database, "notices", id, EBS_TEXT(result->warnings->pdata[i]));
    for (guint i = 0; i < setup->cpus->len; i++)
        EBS_INSERT(self->database, "cpus", id, EBS_INT(g_array_index(setup->cpus, int, i)));
    EBS_EACH(const ebs_window, window, result->windows)
        EBS_INSERT(self->database, "windows", id, time_cell(self, window->start_ns),
                   time_cell(self, window->end_ns));
    EBS_EACH(const ebs_gap, gap, result->gaps)
        EBS_INSERT(self->database, "gaps", id, EBS_TEXT(ebs_gap_kind_name(gap->kind)),
                   EBS_INT(gap->cpu), time_cell(self, gap->start_ns), time_cell(self, gap->end_ns),
                   EBS_INT(gap->records));
}

static void write_events(const tables *self)
{
    const ebs_result *result = self->result;
    for (guint i = 0; i < result->setup->events->len; i++) {
        const ebs_recorded_event *event = ebs_result_event(result, i);
        const ebs_event_totals *totals = &result->totals.events[i];
        EBS_INSERT(self->database, "events", EBS_INT(self->first_event + i),
                   EBS_INT(self->result_id), EBS_TEXT(event->name), EBS_TEXT(event->requested),
                   EBS_TEXT(event->encoding), EBS_TEXT(event->is_clock ? "ns" : "count"),
                   EBS_INT(event->calibrated), EBS_INT(event->user), EBS_INT(event->kernel),
                   EBS_INT(event->precise), EBS_INT(totals->sample_after), EBS_INT(totals->samples),
                   EBS_INT(totals->estimated), EBS_INT(totals->counted), EBS_INT(totals->lost),
                   EBS_INT(totals->throttled_ns), EBS_REAL(totals->running_fraction));
    }
    EBS_EACH(const ebs_ratio, ratio, result->setup->ratios)
        EBS_INSERT(self->database, "ratios", EBS_TEXT(ratio->name),
                   EBS_INT(self->first_event + ratio->of), EBS_INT(self->first_event + ratio->per));
    EBS_EACH(const ebs_period_change, change, result->periods)
        EBS_INSERT(self->database, "periods", EBS_INT(self->first_event + change->event),
                   time_cell(self, change->time_ns),
                   EBS_INT_IF(change->sample_after, change->sample_after));
}

static void write_threads(const tables *self)
{
    for (uint32_t id = 0; id < self->result->threads->len; id++) {
        const ebs_thread *thread = ebs_result_thread(self->result, id);
        EBS_INSERT(self->database, "threads", thread_cell(self, id), EBS_INT(self->result_id),
                   EBS_TEXT(thread->label), EBS_INT(thread->pid), EBS_INT(thread->tid),
                   EBS_TEXT(thread->name), thread_cell(self, thread->process),
                   thread_cell(self, thread->parent), EBS_INT(thread->priority),
                   EBS_INT(self->view->threads[id]), time_cell(self, thread->start_ns),
                   time_cell(self, thread->end_ns), EBS_INT(thread->unrecorded_cpu_ns),
                   EBS_INT(global_tid(self, id)), EBS_TEXT(thread->cgroup));
        if (self->view->threads[id])
            EBS_INSERT(self->database, "ThreadNames",
                       EBS_INT(ebs_catalog_intern(self->catalog, thread->name)),
                       EBS_INT(thread->priority), EBS_INT(global_tid(self, id)));
    }
}

/* Writes the stack if it is new. One that the filter leaves out is NULL. */
static ebs_sql_value stack_cell(const tables *self, uint32_t stack)
{
    static const char *const kinds[] = {"whole", "truncated", "leaf-only"};
    if (stack != EBS_NONE && !ebs_catalog_keeps(self->catalog, stack, EBS_SPAN_WAITING))
        stack = EBS_NONE;
    ebs_sql_value id = EBS_INT_IF(stack != EBS_NONE, self->first_stack + stack);
    if (stack == EBS_NONE)
        return id;
    g_array_set_size(self->stack_written, self->result->stacks->len);
    if (g_array_index(self->stack_written, bool, stack))
        return id;
    g_array_index(self->stack_written, bool, stack) = true;
    ebs_call_chain chain;
    ebs_catalog_unfold(self->catalog, stack, &chain);
    EBS_INSERT(self->database, "stacks", id, EBS_TEXT(kinds[chain.root]),
               EBS_INT_IF(chain.depth, chain.locations[0]->first_line));
    for (size_t i = 0, depth = 0; i < chain.depth; i++)
        for (size_t j = 0; j < chain.locations[i]->line_count; j++, depth++)
            EBS_INSERT(self->database, "stack_frames", id, EBS_INT(depth),
                       EBS_INT(chain.locations[i]->first_line + j));
    return id;
}

static void write_nsight_sample(const tables *self, const ebs_sample *sample, ebs_sql_value id)
{
    EBS_INSERT(self->database, "COMPOSITE_EVENTS", id, time_cell(self, sample->time_ns),
               EBS_INT(self->first_cpu + sample->cpu), EBS_INT(1),
               EBS_INT(global_tid(self, sample->thread)), EBS_INT(1));
    ebs_call_chain chain;
    ebs_catalog_unfold(self->catalog, sample->stack, &chain);
    for (size_t i = 0, depth = 0; i < chain.depth; i++) {
        const ebs_location *location = chain.locations[i];
        for (size_t j = 0; j < location->line_count; j++, depth++)
            EBS_INSERT(self->database, "SAMPLING_CALLCHAINS", id,
                       EBS_INT(location->lines[j].function), EBS_INT(location->module->path),
                       EBS_INT(location->module->kind == EBS_MODULE_KERNEL),
                       EBS_INT(!location->named), EBS_INT(location->address), EBS_INT(depth));
    }
}

static void write_sample(void *context, const ebs_sample *sample)
{
    tables *self = context;
    if (!ebs_catalog_keeps(self->catalog, sample->stack, EBS_SPAN_RUNNING))
        return;
    ebs_sql_value id = EBS_INT(++self->sample_count);
    EBS_INSERT(self->database, "samples", id, time_cell(self, sample->time_ns),
               EBS_INT(self->first_event + sample->event), thread_cell(self, sample->thread),
               EBS_INT(sample->cpu), EBS_INT(sample->weight), stack_cell(self, sample->stack));
    if (sample->event == self->nsight_event)
        write_nsight_sample(self, sample, id);
}

/* `special` is the name of EBS_IDLE for a next thread, and of an interrupt for a waker. */
static ebs_sql_value party_cell(uint32_t id, const char *special)
{
    return EBS_TEXT(id == EBS_NONE ? NULL : id == EBS_IDLE ? special : "thread");
}

static void write_span(void *context, const ebs_span *whole)
{
    static const char *const states[] = {"running", "outside", "waiting", "preempted", "unknown"};
    static const char *const reasons[] = {NULL, "preemption", "synchronization", "exit"};
    const tables *self = context;
    ebs_span span;
    if (!ebs_export_clip(self->view, whole, &span))
        return;
    EBS_INSERT(self->database, "spans", thread_cell(self, span.thread),
               time_cell(self, span.start_ns), time_cell(self, span.end_ns),
               EBS_TEXT(states[span.kind]), EBS_INT_IF(span.cpu >= 0, span.cpu),
               EBS_TEXT(reasons[span.leave]), party_cell(span.next_thread, "idle"),
               thread_cell(self, span.next_thread), stack_cell(self, span.stack),
               time_cell(self, span.woken_ns), party_cell(span.waker, "interrupt"),
               thread_cell(self, span.waker), EBS_INT_IF(span.resumed_cpu >= 0, span.resumed_cpu));
}

static void write_region(void *context, const ebs_region *region, const char *name)
{
    tables *self = context;
    int64_t parent_id = 0;
    if (region->parent != EBS_NONE && region->depth) {
        /* A filter may have left the parent out. */
        const ebs_region *outer = &self->outer[region->depth - 1].region;
        if (outer->thread == region->thread && outer->start_ns <= region->start_ns &&
            region->end_ns <= outer->end_ns)
            parent_id = self->outer[region->depth - 1].id;
    }
    self->outer[region->depth].id = ++self->region_count;
    self->outer[region->depth].region = *region;
    EBS_INSERT(self->database, "regions", EBS_INT(self->region_count), EBS_INT(self->result_id),
               EBS_TEXT(name), thread_cell(self, region->thread), EBS_INT_IF(parent_id, parent_id),
               EBS_INT(region->depth), time_cell(self, region->start_ns),
               time_cell(self, region->end_ns), EBS_TEXT(ebs_region_flaw(region)));
}

static void forget_stacks(void *context)
{
    tables *self = context;
    self->first_stack += self->stack_written->len;
    g_array_set_size(self->stack_written, 0);
}

static void write_result(tables *self, const ebs_view *view)
{
    ebs_result *result = view->result;
    g_autoptr(GArray) stack_written = g_array_new(FALSE, TRUE, sizeof(bool));
    g_autoptr(ebs_segment_watch) watch G_GNUC_UNUSED =
        ebs_result_watch_segments(result, forget_stacks, self);
    self->view = view;
    self->result = result;
    self->stack_written = stack_written;
    self->result_id++;
    ebs_catalog_use(self->catalog, result);
    write_events(self);
    write_threads(self);
    ebs_view_scan_samples(view, write_sample, self);
    ebs_view_scan_spans(view, write_span, self);
    memset(self->outer, 0, sizeof self->outer);
    ebs_view_scan_regions(view, write_region, self);
    write_run(self); /* last, since the scans may find damage */
    self->first_event += result->setup->events->len;
    self->first_thread += result->threads->len;
    forget_stacks(self);
}

static void write_catalog(const tables *self)
{
    static const char *const kinds[] = {"elf", "vdso", "kernel", "jit", "unknown"};
    const ebs_catalog *catalog = self->catalog;
    for (guint i = 0; i < catalog->modules->len; i++) {
        const ebs_catalog_module *module = catalog->modules->pdata[i];
        EBS_INSERT(self->database, "modules", EBS_INT(module->id),
                   EBS_TEXT(ebs_catalog_text(catalog, module->name)),
                   EBS_TEXT(ebs_catalog_text(catalog, module->path)),
                   text_cell(self, module->build_id), EBS_TEXT(kinds[module->kind]));
    }
    for (guint i = 0; i < catalog->locations->len; i++) {
        const ebs_location *location = catalog->locations->pdata[i];
        for (size_t j = 0; j < location->line_count; j++) {
            const ebs_catalog_line *line = &location->lines[j];
            EBS_INSERT(self->database, "frames", EBS_INT(location->first_line + j),
                       EBS_TEXT(ebs_catalog_text(catalog, line->function)),
                       EBS_INT(location->module->id), EBS_INT(location->address),
                       text_cell(self, line->file), EBS_INT_IF(line->line, line->line),
                       EBS_INT(j + 1 < location->line_count), EBS_INT(location->named));
        }
    }
    for (guint i = 0; i < catalog->texts->len; i++)
        EBS_INSERT(self->database, "StringIds", EBS_INT(i), EBS_TEXT(ebs_catalog_text(catalog, i)));
}

/* A slice of no length is left out, since no order by time would keep its in before its out. */
static const char fill_sched_events[] =
    "INSERT INTO SCHED_EVENTS"
    " SELECT CASE WHEN is_in THEN spans.start_ns ELSE spans.end_ns END AS time_ns,"
    "        first_cpu + cpu, is_in, global_tid"
    " FROM spans CROSS JOIN threads ON threads.id = thread_id"
    " CROSS JOIN results ON results.id = result_id"
    " CROSS JOIN (SELECT 1 AS is_in UNION ALL SELECT 0)"
    " WHERE state = 'running' AND spans.end_ns > spans.start_ns AND cpu NOT NULL"
    " ORDER BY time_ns, is_in";

/* A globalTid cannot tell apart two lifetimes of one TID in a process. */
static const char keep_last_names[] = "DELETE FROM ThreadNames WHERE rowid NOT IN"
                                      " (SELECT max(rowid) FROM ThreadNames GROUP BY globalTid)";

/* A database cannot stream, so for anything but a file of its own it is made aside and copied. */
static ebs_error *export_through_copy(const ebs_export_request *request, FILE *out,
                                      ebs_notices *notices)
{
    g_autoptr(FILE) whole = tmpfile();
    if (!whole)
        return ebs_error_errno(errno, "cannot make a temporary file");
    EBS_TRY(ebs_export_sqlite(request, whole, notices));
    char block[BUFSIZ];
    for (size_t size; (size = fread(block, 1, sizeof block, whole)) > 0;)
        fwrite(block, 1, size, out);
    return ferror(whole) ? ebs_error_errno(errno, "cannot read a temporary file") : NULL;
}

static bool can_hold_database(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0 &&
           (fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND)) == O_RDWR;
}

ebs_error *ebs_export_sqlite(const ebs_export_request *request, FILE *out, ebs_notices *notices)
{
    if (!can_hold_database(fileno(out)))
        return export_through_copy(request, out, notices);
    size_t count = ebs_selection_count(request->selection);
    if (count > MAX_RESULTS)
        return ebs_error_usage("a database holds at most %d results; export them in parts",
                               MAX_RESULTS);
    g_autoptr(GArray) events = NULL;
    EBS_TRY(ebs_export_sampled_events(request, &events));
    const char *event = events->len ? g_array_index(events, ebs_export_event, 0).name : NULL;

    g_autofree ebs_host *hosts = ebs_number_hosts(request->selection, notices);
    g_autoptr(ebs_catalog) catalog = ebs_catalog_new(request, EBS_LOCATE_LINES);
    g_autoptr(ebs_database) database = ebs_database_new(fileno(out));
    ebs_database_run(database, ebs_sqlite_schema);
    tables self = {.database = database, .catalog = catalog, .first_event = 1, .first_thread = 1};
    for (size_t i = 0; i < count; i++) {
        g_autoptr(ebs_view) view = NULL;
        EBS_TRY(ebs_selection_open(request->selection, i, &view));
        self.first_cpu = hosts[i].first_cpu;
        self.nsight_event = event ? ebs_event_named(view->result->setup, event) : EBS_NONE;
        write_result(&self, view);
    }
    write_catalog(&self);
    ebs_database_run(database, fill_sched_events);
    ebs_database_run(database, keep_last_names);
    return ebs_database_commit(database);
}
