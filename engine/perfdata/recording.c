#include "engine/perfdata/recording.h"

#include "pmu/decode.h"

static void clear_part(void *part)
{
    g_mapped_file_unref(((ebs_perf_part *)part)->file);
}

static void clear_event(void *event)
{
    g_free(((ebs_perf_event *)event)->name);
}

ebs_perf_recording *ebs_perf_recording_new(const char *name)
{
    ebs_perf_recording *recording = g_new(ebs_perf_recording, 1);
    *recording = (ebs_perf_recording){
        .name = g_strdup(name),
        .parts = g_array_new(FALSE, FALSE, sizeof(ebs_perf_part)),
        .events = g_array_new(FALSE, FALSE, sizeof(ebs_perf_event)),
        .openings = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
        .command_line = g_ptr_array_new_with_free_func(g_free),
        .build_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .pmus = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    g_array_set_clear_func(recording->parts, clear_part);
    g_array_set_clear_func(recording->events, clear_event);
    return recording;
}

void ebs_perf_recording_free(ebs_perf_recording *recording)
{
    g_free(recording->name);
    g_array_unref(recording->parts);
    g_array_unref(recording->events);
    g_hash_table_unref(recording->openings);
    g_free(recording->host);
    g_free(recording->kernel_release);
    g_free(recording->perf_version);
    g_free(recording->architecture);
    g_free(recording->processor);
    g_free(recording->cpu_id);
    g_ptr_array_unref(recording->command_line);
    g_hash_table_unref(recording->build_ids);
    g_hash_table_unref(recording->pmus);
    g_free(recording);
}

void ebs_perf_add_event(ebs_perf_recording *recording, const uint8_t *attr, size_t attr_size,
                        const uint8_t *ids, size_t id_count)
{
    ebs_perf_event event = {0};
    memcpy(&event.attr, attr, MIN(attr_size, sizeof event.attr));
    for (size_t i = 0; i < id_count; i++) {
        ebs_perf_opening *opening = g_new(ebs_perf_opening, 1);
        *opening = (ebs_perf_opening){.event = recording->events->len, .cpu = -1};
        memcpy(&opening->id, ids + i * sizeof opening->id, sizeof opening->id);
        g_hash_table_replace(recording->openings, &opening->id, opening);
    }
    g_array_append_val(recording->events, event);
}

/* perf gives all of a file's events their ID at one place, so the first event tells where. */
int ebs_perf_event_of(const ebs_perf_recording *recording, const struct perf_event_header *record)
{
    const struct perf_event_attr *first = &ebs_perf_event_at(recording, 0)->attr;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    if (recording->events->len == 1 || !(is_sample || first->sample_id_all))
        return 0;
    const uint64_t *words = (const uint64_t *)record;
    size_t count = record->size / sizeof *words;
    ebs_sample_id origin = {0};
    if (first->sample_type & PERF_SAMPLE_IDENTIFIER && count > 1)
        origin.id = words[is_sample ? 1 : count - 1];
    else
        ebs_decode_sample_id(first, record, &origin);
    const ebs_perf_opening *opening = ebs_perf_opening_of(recording, origin.id);
    /* The records that perf makes up itself, for what ran before it began, have no ID. */
    return opening ? (int)opening->event : is_sample && origin.id ? -1 : 0;
}

bool ebs_perf_launched_program(const ebs_perf_recording *recording)
{
    for (guint i = 0; i < recording->events->len; i++)
        if (ebs_perf_event_at(recording, i)->attr.enable_on_exec)
            return true;
    return false;
}
