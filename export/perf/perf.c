/* perf.data, with samples whose call chains are already unwound. It holds only the kinds of record
 * that every reader takes: AutoFDO makes an empty profile of a file with any newer kind. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "analysis/frames.h"
#include "base/cleanup.h"
#include "base/each.h"
#include "base/new_file.h"
#include "export/events.h"
#include "export/hosts.h"
#include "export/perf/header.h"
#include "export/perf/mappings.h"
#include "result/fields.h"

enum {
    LONGEST_COMM = 15,
    SAMPLES_IN_ROUND = 10000, /* perf holds two rounds in memory, to sort them */
};

typedef struct {
    const ebs_export_request *request;
    ebs_perf_writer writer;
    ebs_perf_contents contents;
    uint64_t samples;

    /* Of the result at hand. */
    const ebs_view *view;
    ebs_frames *frames;
    ebs_perf_mappings *mappings;
    const int32_t *tids;                /* by thread ID */
    bool *named;                        /* by thread ID: its name has been written */
    uint64_t event_ids[EBS_MAX_EVENTS]; /* 0 for one that is left out */
    int first_cpu;

    /* Of the sample at hand. Each frame of the chain may follow a mark of user or kernel. */
    uint64_t chain[2 * EBS_MAX_DEPTH];
    size_t chain_length;
    uint64_t branches[EBS_MAX_BRANCHES][3];
} exporter;

static void name_thread(exporter *self, uint32_t thread, ebs_perf_origin origin)
{
    if (self->named[thread])
        return;
    self->named[thread] = true;
    origin.tid = self->tids[thread];
    ebs_perf_begin_record(&self->writer, PERF_RECORD_COMM, 0);
    ebs_perf_add32(&self->writer, (uint32_t)origin.pid);
    ebs_perf_add32(&self->writer, (uint32_t)origin.tid);
    ebs_perf_add_padded(&self->writer, ebs_result_thread(self->view->result, thread)->name,
                        LONGEST_COMM, sizeof(uint64_t));
    ebs_perf_end_record(&self->writer, &origin);
}

/* A caller's address stays inside its call, as perf's own unwinder gives it. */
static void map_chain(exporter *self, const ebs_perf_sample *at, const ebs_named_stack *stack)
{
    uint64_t context = 0;
    self->chain_length = 0;
    for (size_t i = 0; i < MIN(stack->depth, EBS_MAX_DEPTH); i++) {
        ebs_perf_address place =
            ebs_perf_map_frame(self->mappings, at, stack->frames[stack->ids[i]].frame);
        uint64_t wanted = place.in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
        if (context != wanted)
            self->chain[self->chain_length++] = context = wanted;
        self->chain[self->chain_length++] = place.address;
    }
}

/* As in perf_branch_entry, whose bit fields differ between versions of the kernel's header. */
static uint64_t branch_flags(const ebs_branch *branch)
{
    G_STATIC_ASSERT(EBS_BRANCH_MISPREDICTED == 1 && EBS_BRANCH_PREDICTED == 2 &&
                    EBS_BRANCH_IN_TRANSACTION == 4 && EBS_BRANCH_ABORTED == 8);
    return (branch->flags & 0xfU) | (uint64_t)branch->cycles << 4 |
           (uint64_t)(branch->type & 0xf) << 20;
}

static void map_fields(exporter *self, const ebs_perf_sample *at, const ebs_sample_fields *fields)
{
    for (uint32_t i = 0; i < fields->branch_count; i++) {
        const ebs_branch *branch = &fields->branches[i];
        self->branches[i][0] = ebs_perf_map_frame(self->mappings, at, branch->from).address;
        self->branches[i][1] = ebs_perf_map_frame(self->mappings, at, branch->to).address;
        self->branches[i][2] = branch_flags(branch);
    }
    if (fields->data_address)
        ebs_perf_map_data(self->mappings, at, fields->data_address);
}

static uint64_t data_source(const ebs_sample_fields *fields)
{
    if (fields->present & EBS_FIELD_BIT(EBS_FIELD_DATA_SOURCE))
        return fields->data_source;
    uint64_t operation = (fields->access & EBS_ACCESS_LOAD ? PERF_MEM_S(OP, LOAD) : 0) |
                         (fields->access & EBS_ACCESS_STORE ? PERF_MEM_S(OP, STORE) : 0);
    return (operation ?: PERF_MEM_S(OP, NA)) | PERF_MEM_S(LVL, NA) | PERF_MEM_S(SNOOP, NA) |
           PERF_MEM_S(TLB, NA) |
           (fields->access & EBS_ACCESS_LOCKED ? PERF_MEM_S(LOCK, LOCKED) : PERF_MEM_S(LOCK, NA));
}

static void write_sample(exporter *self, const ebs_perf_sample *at, const ebs_sample_fields *fields)
{
    ebs_perf_writer *writer = &self->writer;
    uint64_t type = self->contents.sample_type;
    bool in_kernel = self->chain_length && self->chain[0] == (uint64_t)PERF_CONTEXT_KERNEL;
    ebs_perf_begin_record(
        writer, PERF_RECORD_SAMPLE,
        (in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER) |
            (fields->flags & EBS_SAMPLE_EXACT_ADDRESS ? PERF_RECORD_MISC_EXACT_IP : 0));
    ebs_perf_add64(writer, self->chain_length ? self->chain[1] : 0);
    ebs_perf_add32(writer, (uint32_t)at->origin.pid);
    ebs_perf_add32(writer, (uint32_t)at->origin.tid);
    ebs_perf_add64(writer, at->origin.time);
    if (type & PERF_SAMPLE_ADDR)
        ebs_perf_add64(writer, fields->data_address);
    ebs_perf_add64(writer, at->origin.id);
    ebs_perf_add64(writer, (uint32_t)at->origin.cpu);
    ebs_perf_add64(writer, at->sample->weight);
    if (type & PERF_SAMPLE_CALLCHAIN) {
        ebs_perf_add64(writer, self->chain_length);
        ebs_perf_add(writer, self->chain, self->chain_length * sizeof *self->chain);
    }
    if (type & PERF_SAMPLE_BRANCH_STACK) {
        ebs_perf_add64(writer, fields->branch_count);
        ebs_perf_add(writer, self->branches, fields->branch_count * sizeof *self->branches);
    }
    if (type & PERF_SAMPLE_WEIGHT)
        ebs_perf_add64(writer, fields->latency);
    if (type & PERF_SAMPLE_DATA_SRC)
        ebs_perf_add64(writer, data_source(fields));
    ebs_perf_end_record(writer, NULL);
}

static void export_sample(void *context, const ebs_sample *sample)
{
    static const ebs_sample_fields no_fields;
    exporter *self = context;
    const ebs_view *view = self->view;
    ebs_named_stack stack;
    if (!self->event_ids[sample->event] ||
        !ebs_frames_unfold(self->frames, sample->stack, EBS_SPAN_RUNNING, EBS_MARK_NOTHING, &stack))
        return;
    uint32_t process = ebs_export_process(view->result, sample->thread);
    ebs_perf_sample at = {view->result,
                          sample,
                          {.pid = self->tids[process],
                           .tid = self->tids[sample->thread],
                           .time = ebs_export_clock_ns(view, sample->time_ns),
                           .id = self->event_ids[sample->event],
                           .cpu = sample->cpu < 0 ? -1 : self->first_cpu + sample->cpu}};
    name_thread(self, process, at.origin);
    name_thread(self, sample->thread, at.origin);
    map_chain(self, &at, &stack);
    map_fields(self, &at, sample->fields ?: &no_fields);
    write_sample(self, &at, sample->fields ?: &no_fields);

    /* A round promises that time does not go back, which it does from one result to the next. */
    if (++self->samples % SAMPLES_IN_ROUND == 0 && ebs_selection_count(view->selection) == 1) {
        ebs_perf_begin_record(&self->writer, EBS_PERF_RECORD_FINISHED_ROUND, 0);
        ebs_perf_end_record(&self->writer, NULL);
    }
}

static void export_result(exporter *self, const ebs_view *view, const int32_t *tids, int first_cpu)
{
    const ebs_export_request *request = self->request;
    const ebs_result *result = view->result;
    /* Only a filter needs names, and finding those can take long. */
    ebs_naming naming = {.locator = request->stack_filter ? request->locator : NULL,
                         .filter = request->stack_filter};
    g_autoptr(ebs_frames) frames = ebs_frames_new(result, &naming);
    g_autoptr(ebs_perf_mappings) mappings =
        ebs_perf_mappings_new(&self->writer, request->locator, self->contents.build_ids);
    g_autofree bool *named = g_new0(bool, result->threads->len);
    self->view = view;
    self->frames = frames;
    self->mappings = mappings;
    self->tids = tids;
    self->named = named;
    self->first_cpu = first_cpu;
    memset(self->event_ids, 0, sizeof self->event_ids);
    for (guint i = 0; i < self->contents.events->len; i++) {
        const ebs_recorded_event *event = self->contents.events->pdata[i];
        uint32_t id = ebs_find_event(result->setup, event->name);
        if (id != EBS_NONE && !self->event_ids[id])
            self->event_ids[id] = i + 1;
    }
    ebs_view_scan_samples(view, export_sample, self);
}

static uint64_t sample_type_of(const ebs_setup *setup, const ebs_recorded_event *event)
{
    uint64_t type = setup->has_stacks ? PERF_SAMPLE_CALLCHAIN : 0;
    if (event->fields & EBS_FIELD_BIT(EBS_FIELD_DATA_ADDRESS))
        type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
    if (event->fields & EBS_FIELD_BIT(EBS_FIELD_LATENCY))
        type |= PERF_SAMPLE_WEIGHT;
    if (event->fields & EBS_FIELD_BIT(EBS_FIELD_BRANCHES))
        type |= PERF_SAMPLE_BRANCH_STACK;
    return type;
}

/* Each event as the first result that sampled it has it. */
static void describe_event(const ebs_selection *selection, const char *name,
                           ebs_perf_contents *contents)
{
    bool found = false;
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        const ebs_setup *setup = ebs_selection_setup(selection, i);
        EBS_EACH(ebs_recorded_event, event, setup->events) {
            if (!g_str_equal(event->name, name) || event->counted_only)
                continue;
            contents->sample_type |= sample_type_of(setup, event);
            if (!found)
                g_ptr_array_add(contents->events, event);
            found = true;
        }
    }
}

/* `out` is at its start, and can seek. */
static ebs_error *write_file(const ebs_export_request *request, FILE *out, ebs_notices *notices)
{
    ebs_selection *selection = request->selection;
    g_autoptr(GArray) wanted = NULL;
    EBS_TRY(ebs_export_only_samples(request, &wanted));
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    g_autoptr(GHashTable) build_ids =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree exporter *self = g_new0(exporter, 1);
    self->request = request;
    self->writer = (ebs_perf_writer){out, bytes};
    self->contents = (ebs_perf_contents){.setup = ebs_selection_setup(selection, 0),
                                         .events = events,
                                         .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD |
                                                        EBS_PERF_ORIGIN_FIELDS,
                                         .cpu_count = 1,
                                         .build_ids = build_ids};
    EBS_EACH(const ebs_export_event, event, wanted)
        describe_event(selection, event->name, &self->contents);

    g_autofree ebs_host *hosts = ebs_number_hosts(selection, notices);
    g_autoptr(ebs_tid_numbering) numbering = ebs_tid_numbering_new();
    fseeko(out, (off_t)ebs_perf_data_offset(&self->contents), SEEK_SET);
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        g_autoptr(ebs_view) view = NULL;
        EBS_TRY(ebs_selection_open(selection, i, &view));
        g_autofree int32_t *tids = ebs_number_threads(numbering, hosts[i].index, view->result);
        export_result(self, view, tids, hosts[i].first_cpu);
        self->contents.cpu_count =
            MAX(self->contents.cpu_count, hosts[i].first_cpu + hosts[i].cpu_count);
    }
    if (!self->samples)
        EBS_TRY(ebs_stack_filter_check(request->stack_filter, notices));
    if (!self->samples)
        return ebs_error_failed("no sample was recorded or selected, and perf refuses a file with "
                                "none; 'ebs info' tells what the result holds");
    ebs_perf_finish(&self->writer, &self->contents);
    return NULL;
}

/* The header holds the records' size, so a pipe gets a copy of a finished file. */
static ebs_error *write_through_temporary_file(const ebs_export_request *request, FILE *out,
                                               ebs_notices *notices)
{
    g_autoptr(FILE) file = ebs_temporary_file();
    if (!file)
        return ebs_error_errno(errno, "cannot make a temporary file; give -o FILE");
    EBS_TRY(write_file(request, file, notices));
    EBS_TRY(ebs_stream_check(file, "a temporary file"));
    rewind(file);
    char block[1 << 16];
    for (size_t size; !ferror(out) && (size = fread(block, 1, sizeof block, file));)
        fwrite(block, 1, size, out);
    return ferror(file) ? ebs_error_errno(errno, "cannot read a temporary file") : NULL;
}

ebs_error *ebs_export_perf(const ebs_export_request *request, FILE *out, ebs_notices *notices)
{
    bool can_seek = ftello(out) == 0 && !(fcntl(fileno(out), F_GETFL) & O_APPEND);
    return (can_seek ? write_file : write_through_temporary_file)(request, out, notices);
}
