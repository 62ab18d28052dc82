/* Slices and wake-ups, as the kernel's scheduler events. Perfetto needs each CPU's switches to form
 * one unbroken chain, and ranks may share a CPU, so the slices of all results are sorted first. */
#include "base/units.h"
#include "export/perfetto/perfetto.h"

enum {
    STATE_RUNNABLE = 0,
    STATE_SLEEPING = 1,
    STATE_DEAD = 16,
    FLAG_IN_INTERRUPT = 8,
    IDLE_PRIORITY = 120,
};

typedef struct {
    int cpu;
    int64_t start_ns;
    int64_t end_ns;
    int end_state;
    int32_t tid;
    int priority;
    char *name;
} slice;

static const slice idle = {.priority = IDLE_PRIORITY, .name = "swapper"};

static void emit_event(ebs_trace *trace, int cpu, Perfetto__FtraceEvent *event)
{
    Perfetto__FtraceBundle bundle = PERFETTO__FTRACE_BUNDLE__INIT;
    bundle.cpu = cpu;
    bundle.n_event = 1;
    bundle.event = &event;
    Perfetto__Packet packet = ebs_trace_packet(0);
    packet.ftrace_events = &bundle;
    ebs_trace_emit(trace, &packet);
}

static void write_waking(ebs_trace *trace, const ebs_span *span)
{
    const ebs_trace_thread *thread = &trace->threads[span->thread];
    int cpu = span->resumed_cpu >= 0 ? span->resumed_cpu : MAX(span->cpu, 0);
    Perfetto__SchedWaking waking = PERFETTO__SCHED_WAKING__INIT;
    waking.comm = ebs_catalog_text(trace->catalog, thread->name);
    waking.pid = thread->tid;
    waking.prio = thread->priority;
    waking.target_cpu = trace->first_cpu + cpu;
    Perfetto__FtraceEvent event = PERFETTO__FTRACE_EVENT__INIT;
    event.timestamp = span->woken_ns + trace->view->offset_ns;
    event.pid = ebs_is_thread_id(span->waker) ? trace->threads[span->waker].tid : 0;
    event.has_common_flags = span->waker == EBS_WOKEN_BY_INTERRUPT;
    event.common_flags = FLAG_IN_INTERRUPT;
    event.sched_waking = &waking;
    emit_event(trace, waking.target_cpu, &event);
}

static void add_span(void *context, const ebs_span *whole)
{
    static const int states[] = {[EBS_LEAVE_UNSEEN] = STATE_RUNNABLE,
                                 [EBS_LEAVE_PREEMPTION] = STATE_RUNNABLE,
                                 [EBS_LEAVE_SYNCHRONIZATION] = STATE_SLEEPING,
                                 [EBS_LEAVE_EXIT] = STATE_DEAD};
    ebs_trace *trace = context;
    const ebs_view *view = trace->view;
    ebs_span span;
    if (!ebs_export_clip(view, whole, &span))
        return;
    if (span.kind == EBS_SPAN_WAITING && span.woken_ns >= span.start_ns)
        write_waking(trace, &span);
    if ((span.kind != EBS_SPAN_RUNNING && span.kind != EBS_SPAN_OUTSIDE) || span.cpu < 0)
        return;
    const ebs_trace_thread *thread = &trace->threads[span.thread];
    EBS_INSERT(trace->slices, "slices", EBS_INT(trace->first_cpu + span.cpu),
               EBS_INT(span.start_ns + view->offset_ns), EBS_INT(span.end_ns + view->offset_ns),
               EBS_INT(states[span.leave]), EBS_INT(thread->tid), EBS_INT(thread->priority),
               EBS_INT(thread->name));
}

void ebs_trace_begin_slices(ebs_trace *trace)
{
    ebs_database_run(trace->slices,
                     "CREATE TABLE slices (cpu, start_ns, end_ns, end_state, tid, priority, name)");
}

void ebs_trace_add_spans(ebs_trace *trace)
{
    const ebs_view *view = trace->view;
    ebs_view_scan_spans(view, add_span, trace);
}

static void write_switch(ebs_trace *trace, const slice *from, const slice *to)
{
    Perfetto__SchedSwitch change = PERFETTO__SCHED_SWITCH__INIT;
    change.prev_comm = from->name;
    change.prev_pid = from->tid;
    change.prev_prio = from->priority;
    change.prev_state = from->end_state;
    change.next_comm = to->name;
    change.next_pid = to->tid;
    change.next_prio = to->priority;
    Perfetto__FtraceEvent event = PERFETTO__FTRACE_EVENT__INIT;
    event.timestamp = to->tid ? to->start_ns : from->end_ns;
    event.pid = from->tid;
    event.sched_switch = &change;
    emit_event(trace, to->tid ? to->cpu : from->cpu, &event);
}

static slice read_slice(const ebs_trace *trace, sqlite3_stmt *row)
{
    return (slice){.cpu = sqlite3_column_int(row, 0),
                   .start_ns = sqlite3_column_int64(row, 1),
                   .end_ns = sqlite3_column_int64(row, 2),
                   .end_state = sqlite3_column_int(row, 3),
                   .tid = sqlite3_column_int(row, 4),
                   .priority = sqlite3_column_int(row, 5),
                   .name = ebs_catalog_text(trace->catalog, sqlite3_column_int(row, 6))};
}

ebs_error *ebs_trace_end_slices(ebs_trace *trace, ebs_notices *notices)
{
    sqlite3_stmt *rows =
        ebs_database_query(trace->slices, "SELECT * FROM slices ORDER BY cpu, start_ns, end_ns");
    slice last = idle;
    int64_t overlap_ns = 0;
    while (ebs_database_step(trace->slices, rows)) {
        slice next = read_slice(trace, rows);
        if (last.tid && (next.cpu != last.cpu || next.start_ns > last.end_ns)) {
            write_switch(trace, &last, &idle);
            last = idle;
        } else if (last.tid && next.start_ns < last.end_ns) {
            overlap_ns += MIN(next.end_ns, last.end_ns) - next.start_ns;
            if (next.end_ns <= last.end_ns)
                continue;
            next.start_ns = last.end_ns;
        }
        write_switch(trace, &last, &next);
        last = next;
    }
    if (last.tid)
        write_switch(trace, &last, &idle);
    if (overlap_ns >= EBS_MS)
        ebs_notice(notices,
                   "slices of different results overlap on a CPU, which Perfetto cannot show, so "
                   "%.3f s were cut from them; export each result by itself to keep all",
                   ebs_seconds(overlap_ns));
    return ebs_database_commit(trace->slices);
}
