#include "engine/perfdata/survey.h"

#include "engine/perfdata/mapping.h"
#include "engine/perfdata/order.h"

enum {
    MOST_KERNEL_PARTS = 1 << 16
};

typedef struct {
    const ebs_perf_recording *recording;
    ebs_perf_survey *survey;
} surveying;

static void note_mapping(const surveying *state, const struct perf_event_header *record)
{
    GPtrArray *parts = state->survey->kernel_parts;
    if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER)
        return;
    g_autoptr(ebs_perf_mapping) mapping = ebs_perf_mapping_new(state->recording, record);
    if (mapping && mapping->in_kernel && parts->len < MOST_KERNEL_PARTS)
        g_ptr_array_add(parts, g_steal_pointer(&mapping));
}

static bool note_record(void *context, const struct perf_event_header *record, uint32_t event,
                        const ebs_sample_id *origin)
{
    const surveying *state = context;
    ebs_perf_survey *survey = state->survey;
    if (origin->time) {
        survey->first_time = MIN(survey->first_time ?: UINT64_MAX, origin->time);
        survey->last_time = MAX(survey->last_time, origin->time);
    }
    survey->cpu_count = MAX(survey->cpu_count, (uint32_t)(origin->cpu + 1));
    survey->has_lifetimes |= record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT;
    survey->has_cpu_wide_switches |= record->type == PERF_RECORD_SWITCH_CPU_WIDE;
    survey->has_switches |= record->type == PERF_RECORD_SWITCH || survey->has_cpu_wide_switches;
    if (record->type == PERF_RECORD_SAMPLE) {
        survey->sampled[event] = true;
        survey->has_idle_samples |= origin->tid == 0;
    } else {
        note_mapping(state, record);
    }
    return true;
}

ebs_perf_survey *ebs_perf_survey_new(const ebs_perf_recording *recording)
{
    ebs_perf_survey *survey = g_new0(ebs_perf_survey, 1);
    survey->sampled = g_new0(bool, recording->events->len);
    survey->kernel_parts = g_ptr_array_new_with_free_func((GDestroyNotify)ebs_perf_mapping_free);
    ebs_perf_read_records(recording, EBS_IN_FILE_ORDER, note_record,
                          &(surveying){recording, survey});
    return survey;
}

void ebs_perf_survey_free(ebs_perf_survey *survey)
{
    g_free(survey->sampled);
    g_ptr_array_unref(survey->kernel_parts);
    g_free(survey);
}
