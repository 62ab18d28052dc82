/* A Perfetto trace: its clock, processes and threads. Time 0 is the earliest result's start. */
#include "export/perfetto/perfetto.h"

#include "base/each.h"
#include "export/hosts.h"

enum {
    CLOCK_ID_REALTIME = 1,
    CLOCK_ID_BOOTTIME = 6, /* the trace's own */
    MAX_TRACE_CPUS = 1024, /* Perfetto refuses a trace with more */
    NICE_0_PRIORITY = 120,
};

static void write_clocks(ebs_trace *trace, int64_t start_realtime_ns)
{
    Perfetto__Clock own = PERFETTO__CLOCK__INIT, wall = PERFETTO__CLOCK__INIT;
    own.clock_id = CLOCK_ID_BOOTTIME;
    wall.clock_id = CLOCK_ID_REALTIME;
    wall.timestamp = (uint64_t)start_realtime_ns;
    Perfetto__ClockSnapshot snapshot = PERFETTO__CLOCK_SNAPSHOT__INIT;
    snapshot.n_clocks = 2;
    snapshot.clocks = (Perfetto__Clock *[]){&own, &wall};
    Perfetto__Packet packet = ebs_trace_packet(0);
    packet.clock_snapshot = &snapshot;
    ebs_trace_emit(trace, &packet);
}

static ebs_trace_thread *number_threads(ebs_trace *trace, ebs_tid_numbering *numbers, size_t host)
{
    const ebs_result *result = trace->view->result;
    g_autofree int32_t *tids = ebs_number_threads(numbers, host, result);
    ebs_trace_thread *threads = g_new(ebs_trace_thread, result->threads->len);
    for (uint32_t id = 0; id < result->threads->len; id++) {
        const ebs_thread *thread = ebs_result_thread(result, id);
        threads[id] = (ebs_trace_thread){.tid = tids[id],
                                         .pid = tids[ebs_export_process(result, id)],
                                         .name = ebs_catalog_intern(trace->catalog, thread->name),
                                         .priority = NICE_0_PRIORITY + thread->priority};
    }
    return threads;
}

/* Among many results, "app@node1:3" is rank 3. */
static char *process_name(const ebs_trace *trace, uint32_t id, bool among_many)
{
    const ebs_setup *setup = trace->view->result->setup;
    GString *name = g_string_new(ebs_catalog_text(trace->catalog, trace->threads[id].name));
    if (among_many)
        g_string_append_printf(name, "@%s", setup->host);
    if (among_many && setup->rank >= 0)
        g_string_append_printf(name, ":%d", setup->rank);
    return g_string_free(name, FALSE);
}

static void describe_thread(ebs_trace *trace, uint32_t id, bool among_many)
{
    const ebs_thread *recorded = ebs_result_thread(trace->view->result, id);
    Perfetto__Thread thread = PERFETTO__THREAD__INIT;
    thread.tid = trace->threads[id].tid;
    thread.tgid = trace->threads[id].pid;
    thread.name = ebs_catalog_text(trace->catalog, trace->threads[id].name);

    g_autofree char *name = process_name(trace, id, among_many);
    Perfetto__Process process = PERFETTO__PROCESS__INIT;
    process.pid = thread.tgid;
    process.ppid = ebs_is_thread_id(recorded->parent) ? trace->threads[recorded->parent].pid : 0;
    process.n_cmdline = 1;
    process.cmdline = &name;

    Perfetto__ProcessTree tree = PERFETTO__PROCESS_TREE__INIT;
    tree.n_threads = 1;
    tree.threads = (Perfetto__Thread *[]){&thread};
    tree.n_processes = thread.tid == thread.tgid && !recorded->foreign;
    tree.processes = (Perfetto__Process *[]){&process};
    Perfetto__Packet packet = ebs_trace_packet(0);
    packet.process_tree = &tree;
    ebs_trace_emit(trace, &packet);
}

/* Perfetto counts these, and warns of them when the trace is opened. */
static void write_losses(ebs_trace *trace)
{
    const ebs_view *view = trace->view;
    EBS_EACH(const ebs_gap, gap, view->result->gaps) {
        if (!gap->records || gap->cpu < 0 || gap->end_ns < view->from_ns ||
            gap->start_ns >= view->to_ns || (view->cpus && !view->cpus[gap->cpu]))
            continue;
        Perfetto__PerfSample loss = PERFETTO__PERF_SAMPLE__INIT;
        loss.cpu = trace->first_cpu + gap->cpu;
        loss.has_kernel_records_lost = true;
        loss.kernel_records_lost = gap->records;
        Perfetto__Packet packet =
            ebs_trace_packet(MAX(gap->start_ns, view->from_ns) + view->offset_ns);
        packet.perf_sample = &loss;
        ebs_trace_emit(trace, &packet);
    }
}

ebs_error *ebs_export_perfetto(const ebs_export_request *request, FILE *out, ebs_notices *notices)
{
    g_autoptr(GArray) events = NULL;
    EBS_TRY(ebs_export_sampled_events(request, &events));
    size_t count = ebs_selection_count(request->selection);
    g_autofree ebs_host *hosts = ebs_number_hosts(request->selection, notices);
    for (size_t i = 0; i < count; i++)
        if (hosts[i].first_cpu + hosts[i].cpu_count > MAX_TRACE_CPUS)
            return ebs_error_usage("Perfetto reads at most %d CPUs, and these hosts have more; "
                                   "export fewer hosts at a time",
                                   MAX_TRACE_CPUS);

    g_autoptr(GByteArray) packed = g_byte_array_new();
    g_autoptr(ebs_catalog) catalog = ebs_catalog_new(request, EBS_LOCATE_FUNCTIONS);
    g_autoptr(ebs_database) slices = ebs_database_new(-1);
    g_autoptr(ebs_tid_numbering) numbers = ebs_tid_numbering_new();
    ebs_trace trace = {
        .out = out, .packed = packed, .catalog = catalog, .slices = slices, .sequence_count = 1};
    write_clocks(&trace, ebs_selection_origin(request->selection)->start_realtime_ns);
    ebs_trace_begin_slices(&trace);
    for (size_t i = 0; i < count; i++) {
        g_autoptr(ebs_view) view = NULL;
        EBS_TRY(ebs_selection_open(request->selection, i, &view));
        ebs_catalog_use(catalog, view->result);
        trace.view = view;
        trace.first_cpu = hosts[i].first_cpu;
        g_autofree ebs_trace_thread *threads = number_threads(&trace, numbers, hosts[i].index);
        trace.threads = threads;
        for (uint32_t id = 0; id < view->result->threads->len; id++)
            describe_thread(&trace, id, count > 1);
        for (guint j = 0; j < events->len; j++)
            ebs_trace_add_samples(&trace, g_array_index(events, ebs_export_event, j).name);
        ebs_trace_add_spans(&trace);
        ebs_trace_add_regions(&trace);
        write_losses(&trace);
    }
    return ebs_trace_end_slices(&trace, notices);
}
