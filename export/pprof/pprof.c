/* pprof's gzipped profile.proto: the samples first, then the tables that they point into. */
#include <errno.h>
#include <unistd.h>
#include <zlib.h>

#include "base/each.h"
#include "export/catalog.h"
#include "export/events.h"
#include "export/pprof/pprof.pb-c.h"
#include "export/protobuf.h"

enum {
    MAX_LABELS = 5
};

typedef struct {
    gzFile file;
    GByteArray *packed;
    ebs_catalog *catalog;
    const ebs_result *result;
    const GArray *events;
    int64_t *values; /* one for each event, all 0 between samples */
    guint event;
    int64_t start_ns; /* of the selected sampling, since the origin */
    int64_t end_ns;
    bool any;
} profile;

static void emit(profile *self, const Pprof__Profile *part)
{
    ebs_protobuf_pack(&part->base, self->packed);
    gzwrite(self->file, self->packed->data, self->packed->len);
}

/* Writes a profile that has one entry in one of its repeated fields. */
#define EMIT(self, field, entry)                                                                   \
    do {                                                                                           \
        Pprof__Profile part = PPROF__PROFILE__INIT;                                                \
        __auto_type only = (entry);                                                                \
        part.n_##field = 1;                                                                        \
        part.field = &only;                                                                        \
        emit(self, &part);                                                                         \
    } while (0)

static Pprof__Label text_label(profile *self, const char *key, const char *text)
{
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = ebs_catalog_intern(self->catalog, key);
    label.str = ebs_catalog_intern(self->catalog, text);
    return label;
}

static Pprof__Label number_label(profile *self, const char *key, int64_t number)
{
    Pprof__Label label = text_label(self, key, NULL);
    label.num = number;
    label.num_unit = label.key; /* pprof drops a 0 that has no unit */
    return label;
}

static size_t thread_labels(profile *self, uint32_t id, Pprof__Label labels[MAX_LABELS])
{
    const ebs_thread *thread = ebs_result_thread(self->result, id);
    size_t count = 0;
    labels[count++] = text_label(self, "thread", thread->name);
    labels[count++] = number_label(self, "tid", thread->tid);
    labels[count++] = number_label(self, "pid", thread->pid);
    labels[count++] = text_label(self, "host", self->result->setup->host);
    if (self->result->setup->rank >= 0)
        labels[count++] = number_label(self, "rank", self->result->setup->rank);
    return count;
}

static void write_sample(void *context, const ebs_weight *sum)
{
    profile *self = context;
    if (!ebs_catalog_keeps(self->catalog, sum->stack, sum->state))
        return;
    ebs_call_chain chain;
    ebs_catalog_unfold_marked(self->catalog, sum, &chain);
    uint64_t locations[G_N_ELEMENTS(chain.locations)];
    for (size_t i = 0; i < chain.depth; i++)
        locations[i] = chain.locations[i]->id;

    Pprof__Label labels[MAX_LABELS], *label_list[MAX_LABELS];
    for (size_t i = 0; i < MAX_LABELS; i++)
        label_list[i] = &labels[i];
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_label = thread_labels(self, sum->thread, labels);
    sample.label = label_list;
    sample.n_location_id = chain.depth;
    sample.location_id = locations;
    sample.n_value = self->events->len;
    sample.value = self->values;
    self->values[self->event] = (int64_t)sum->weight;
    EMIT(self, sample, &sample);
    self->values[self->event] = 0;
    self->any = true;
}

static void write_result(profile *self, const ebs_view *view)
{
    const ebs_result *result = self->result = view->result;
    ebs_catalog_use(self->catalog, result);
    for (self->event = 0; self->event < self->events->len; self->event++)
        ebs_export_sum(view, g_array_index(self->events, ebs_export_event, self->event).name,
                       write_sample, self);
    int64_t start = MAX(result->sampling_start_ns, view->from_ns);
    int64_t end = MIN(result->sampling_end_ns, view->to_ns);
    if (start < end) {
        self->start_ns = MIN(self->start_ns, start + view->offset_ns);
        self->end_ns = MAX(self->end_ns, end + view->offset_ns);
    }
}

static void write_mappings(profile *self)
{
    /* pprof takes the first mapping for the program, so programs go before libraries. */
    for (int programs = 1; programs >= 0; programs--)
        for (guint i = 0; i < self->catalog->modules->len; i++) {
            const ebs_catalog_module *module = self->catalog->modules->pdata[i];
            const char *name = ebs_catalog_text(self->catalog, module->name);
            if ((module->kind == EBS_MODULE_ELF && !g_strrstr(name, ".so")) != programs)
                continue;
            Pprof__Mapping mapping = PPROF__MAPPING__INIT;
            mapping.id = module->id;
            mapping.memory_limit = MAX(module->highest_address, module->highest_address + 1);
            mapping.filename = module->path;
            mapping.build_id = module->build_id;
            /* These keep pprof from naming the addresses again, perhaps from a rebuilt binary. */
            mapping.has_functions = mapping.has_filenames = true;
            mapping.has_line_numbers = mapping.has_inline_frames = true;
            EMIT(self, mapping, &mapping);
        }
}

static uint64_t function_id(profile *self, GHashTable *ids, const ebs_catalog_line *line)
{
    void *key = (void *)((uintptr_t)line->file << 32 | line->function);
    guint id = GPOINTER_TO_UINT(g_hash_table_lookup(ids, key));
    if (id)
        return id;
    /* With no system name, pprof leaves the name as it is. */
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.id = g_hash_table_size(ids) + 1;
    function.name = line->function;
    function.filename = line->file;
    EMIT(self, function, &function);
    g_hash_table_insert(ids, key, GUINT_TO_POINTER(function.id));
    return function.id;
}

static void write_locations(profile *self)
{
    g_autoptr(GHashTable) function_ids = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < self->catalog->locations->len; i++) {
        const ebs_location *source = self->catalog->locations->pdata[i];
        Pprof__Line lines[EBS_MAX_INLINED], *line_list[EBS_MAX_INLINED];
        for (size_t j = 0; j < source->line_count; j++) {
            pprof__line__init(line_list[j] = &lines[j]);
            lines[j].function_id = function_id(self, function_ids, &source->lines[j]);
            lines[j].line = source->lines[j].line;
        }
        Pprof__Location location = PPROF__LOCATION__INIT;
        location.id = source->id;
        location.mapping_id = source->module->id;
        location.address = source->address;
        location.n_line = source->line_count;
        location.line = line_list;
        EMIT(self, location, &location);
    }
}

static void write_description(profile *self, const ebs_setup *origin)
{
    EBS_EACH(const ebs_export_event, event, self->events) {
        Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
        type.type = ebs_catalog_intern(self->catalog, event->name);
        type.unit = ebs_catalog_intern(self->catalog, event->is_time ? "nanoseconds" : "count");
        EMIT(self, sample_type, &type);
    }
    EMIT(self, comment, (int64_t)ebs_catalog_intern(self->catalog, origin->target));
    Pprof__Profile header = PPROF__PROFILE__INIT;
    header.default_sample_type =
        ebs_catalog_intern(self->catalog, g_array_index(self->events, ebs_export_event, 0).name);
    header.time_nanos = origin->start_realtime_ns + MIN(self->start_ns, self->end_ns);
    header.duration_nanos = MAX(self->end_ns - self->start_ns, 0);
    emit(self, &header);
}

static ebs_error *write_profile(profile *self, ebs_selection *selection, ebs_notices *notices)
{
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        g_autoptr(ebs_view) view = NULL;
        EBS_TRY(ebs_selection_open(selection, i, &view));
        write_result(self, view);
    }
    write_mappings(self);
    write_locations(self);
    write_description(self, ebs_selection_origin(selection));
    for (guint i = 0; i < self->catalog->texts->len; i++)
        EMIT(self, string_table, ebs_catalog_text(self->catalog, i));
    if (!self->any)
        ebs_notice(notices, "the export is empty: no sample was recorded or selected");
    return NULL;
}

ebs_error *ebs_export_pprof(const ebs_export_request *request, FILE *out, ebs_notices *notices)
{
    g_autoptr(GArray) events = NULL;
    EBS_TRY(ebs_export_stack_events(request, &events, notices));
    g_autoptr(ebs_catalog) catalog = ebs_catalog_new(request, EBS_LOCATE_LINES);
    g_autoptr(GByteArray) packed = g_byte_array_new();
    g_autofree int64_t *values = g_new0(int64_t, events->len);
    profile self = {.file = gzdopen(dup(fileno(out)), "wb3"),
                    .packed = packed,
                    .catalog = catalog,
                    .events = events,
                    .values = values,
                    .start_ns = INT64_MAX};
    if (!self.file)
        return ebs_error_errno(errno, "cannot write the profile");
    ebs_error *error = write_profile(&self, request->selection, notices);
    int earlier_failure;
    gzerror(self.file, &earlier_failure);
    if ((gzclose(self.file) != Z_OK || earlier_failure) && !error)
        return ebs_error_errno(errno, "cannot write the profile");
    return error;
}
