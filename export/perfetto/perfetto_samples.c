/* Each event of each result is a packet sequence of its own, which names its event and defines
 * each stack before the first sample that has it. Perfetto's IDs start at 1. */
#include <string.h>

#include "export/perfetto/perfetto.h"

enum {
    SEQUENCE_CLEARED = 1,
    SEQUENCE_NEEDS_STATE = 2,
    MODE_KERNEL = 1,
    MODE_USER = 2,
};

typedef struct {
    ebs_trace *trace;
    uint32_t id;
    GArray
        *stack_modes; /* by stack of the segment at hand: its CPU mode, or 0 until it is defined */
    uint64_t first_stack; /* the trace's ID for that segment's stack 0 */
    GHashTable *defined;  /* the catalog's modules, locations and texts */
    GArray *frames;       /* of uint64_t; scratch */
} sequence;

static void emit(const sequence *self, Perfetto__Packet *packet)
{
    packet->trusted_packet_sequence_id = self->id;
    packet->sequence_flags |= SEQUENCE_NEEDS_STATE;
    ebs_trace_emit(self->trace, packet);
}

static void define(const sequence *self, Perfetto__InternedData *data)
{
    Perfetto__Packet packet = ebs_trace_packet(0);
    packet.interned_data = data;
    emit(self, &packet);
}

static Perfetto__InternedString interned(uint64_t id, const void *bytes, size_t size)
{
    Perfetto__InternedString string = PERFETTO__INTERNED_STRING__INIT;
    string.iid = id;
    string.str = (ProtobufCBinaryData){size, (uint8_t *)bytes};
    return string;
}

static void define_module(const sequence *self, const ebs_catalog_module *module)
{
    /* Perfetto puts a slash before each part of a path; here the whole path is one part. */
    const char *path = ebs_catalog_text(self->trace->catalog, module->path);
    path += *path == '/';
    g_autoptr(GString) bytes = g_string_new(NULL);
    for (const char *hex = ebs_catalog_text(self->trace->catalog, module->build_id);
         g_ascii_isxdigit(hex[0]) && g_ascii_isxdigit(hex[1]); hex += 2)
        g_string_append_c(bytes, g_ascii_xdigit_value(hex[0]) << 4 | g_ascii_xdigit_value(hex[1]));

    Perfetto__InternedString name = interned(module->id, path, strlen(path));
    Perfetto__InternedString build_id = interned(module->id, bytes->str, bytes->len);
    Perfetto__Mapping mapping = PERFETTO__MAPPING__INIT;
    mapping.iid = mapping.build_id = module->id;
    mapping.n_path_string_ids = 1;
    mapping.path_string_ids = &name.iid;
    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    data.n_mapping_paths = data.n_build_ids = data.n_mappings = 1;
    data.mapping_paths = (Perfetto__InternedString *[]){&name};
    data.build_ids = (Perfetto__InternedString *[]){&build_id};
    data.mappings = (Perfetto__Mapping *[]){&mapping};
    define(self, &data);
}

static void define_location(const sequence *self, const ebs_location *location)
{
    if (g_hash_table_add(self->defined, (void *)location->module))
        define_module(self, location->module);
    for (size_t i = 0; i < location->line_count; i++) {
        char *text = ebs_catalog_text(self->trace->catalog, location->lines[i].function);
        Perfetto__InternedString name =
            interned(location->lines[i].function + 1, text, strlen(text));
        Perfetto__Frame frame = PERFETTO__FRAME__INIT;
        frame.iid = location->first_line + i;
        frame.function_name_id = name.iid;
        frame.mapping_id = location->module->id;
        frame.rel_pc = location->address;
        Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
        data.n_function_names = g_hash_table_add(self->defined, text);
        data.function_names = (Perfetto__InternedString *[]){&name};
        data.n_frames = 1;
        data.frames = (Perfetto__Frame *[]){&frame};
        define(self, &data);
    }
}

/* Returns the CPU mode of its leaf. */
static uint8_t define_stack(const sequence *self, const ebs_weight *weight)
{
    ebs_call_chain chain;
    ebs_catalog_unfold_marked(self->trace->catalog, weight, &chain);
    g_array_set_size(self->frames, 0);
    for (size_t depth = chain.depth; depth-- > 0;) {
        const ebs_location *location = chain.locations[depth];
        if (g_hash_table_add(self->defined, (void *)location))
            define_location(self, location);
        for (size_t i = location->line_count; i-- > 0;) {
            uint64_t frame = location->first_line + i;
            g_array_append_val(self->frames, frame);
        }
    }
    Perfetto__Callstack callstack = PERFETTO__CALLSTACK__INIT;
    callstack.iid = self->first_stack + weight->stack;
    callstack.n_frame_ids = self->frames->len;
    callstack.frame_ids = (uint64_t *)(void *)self->frames->data;
    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    data.n_callstacks = 1;
    data.callstacks = (Perfetto__Callstack *[]){&callstack};
    define(self, &data);
    return chain.locations[0]->module->kind == EBS_MODULE_KERNEL ? MODE_KERNEL : MODE_USER;
}

static void write_sample(void *context, const ebs_weight *weight)
{
    const sequence *self = context;
    const ebs_trace *trace = self->trace;
    if (!ebs_catalog_keeps(trace->catalog, weight->stack, weight->state))
        return;
    if (weight->stack >= self->stack_modes->len)
        g_array_set_size(self->stack_modes, weight->stack + 1);
    uint8_t *mode = &g_array_index(self->stack_modes, uint8_t, weight->stack);
    if (!*mode)
        *mode = define_stack(self, weight);
    int cpu = MAX(weight->cpu, 0);
    Perfetto__PerfSample sample = PERFETTO__PERF_SAMPLE__INIT;
    sample.cpu = trace->first_cpu + cpu;
    sample.pid = trace->threads[weight->thread].pid;
    sample.tid = trace->threads[weight->thread].tid;
    sample.has_callstack_iid = true;
    sample.callstack_iid = self->first_stack + weight->stack;
    sample.cpu_mode = *mode;
    /* The field is meant for a running total, but Perfetto's flame graph sums it as it is. */
    sample.timebase_count = weight->weight;
    Perfetto__Packet packet = ebs_trace_packet(weight->time_ns + trace->view->offset_ns);
    packet.perf_sample = &sample;
    emit(self, &packet);
}

static void begin_sequence(const sequence *self, const char *event)
{
    Perfetto__Timebase timebase = PERFETTO__TIMEBASE__INIT;
    timebase.name = (char *)event;
    Perfetto__SampleDefaults sample_defaults = PERFETTO__SAMPLE_DEFAULTS__INIT;
    sample_defaults.timebase = &timebase;
    Perfetto__PacketDefaults defaults = PERFETTO__PACKET_DEFAULTS__INIT;
    defaults.perf_sample_defaults = &sample_defaults;
    Perfetto__Packet packet = ebs_trace_packet(0);
    packet.sequence_flags = SEQUENCE_CLEARED;
    packet.trace_packet_defaults = &defaults;
    emit(self, &packet);
}

static void forget_stacks(void *context)
{
    sequence *self = context;
    self->first_stack += self->stack_modes->len;
    g_array_set_size(self->stack_modes, 0);
}

void ebs_trace_add_samples(ebs_trace *trace, const char *event)
{
    g_autoptr(GArray) stack_modes = g_array_new(FALSE, TRUE, sizeof(uint8_t));
    g_autoptr(GHashTable) defined = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    sequence self = {trace, ++trace->sequence_count, stack_modes, 1, defined, frames};
    g_autoptr(ebs_segment_watch) watch G_GNUC_UNUSED =
        ebs_result_watch_segments(trace->view->result, forget_stacks, &self);
    begin_sequence(&self, event);
    ebs_view_scan_weights(trace->view, event, write_sample, &self);
}
