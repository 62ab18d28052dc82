#include "engine/perfdata/import.h"

#include <inttypes.h>

#include "engine/perfdata/binaries.h"
#include "engine/perfdata/feed.h"
#include "engine/perfdata/setup.h"

/* Returns whether records are missing at the end. */
static bool tell_of_the_end(const ebs_perf_recording *recording, const ebs_perf_omissions *omitted,
                            ebs_notices *notices)
{
    const ebs_perf_leftovers *left = &omitted->leftovers;
    const char *name = recording->name;
    const char *header_missing =
        "; the build IDs and event names that perf writes last are missing";
    if (omitted->too_many_mappings)
        ebs_notice(notices,
                   "%s has more mappings at once than a file of its size can rightly have, and the "
                   "rest of it is left out",
                   name);
    else if (left->end == EBS_STREAM_DAMAGED && recording->state != EBS_PERF_UNFINISHED)
        ebs_notice(notices, "%s is damaged near byte %" PRIu64 ", and what follows is left out",
                   name, left->end_offset);
    else if (recording->state == EBS_PERF_UNFINISHED)
        ebs_notice(notices,
                   "perf was killed, or is still running, and has not finished %s; this is what it "
                   "had written%s",
                   name, header_missing);
    else if (recording->state || left->end == EBS_STREAM_CUT)
        ebs_notice(notices, "%s is cut short at %" PRIu64 " bytes, and this is what is there%s",
                   name, recording->size,
                   recording->state && !g_hash_table_size(recording->build_ids) ? header_missing
                                                                                : "");
    else
        return false;
    return left->end || omitted->too_many_mappings ||
           recording->state != EBS_PERF_CUT_AFTER_RECORDS;
}

static void tell_of_omissions(const ebs_perf_recording *recording,
                              const ebs_perf_omissions *omitted, ebs_notices *notices)
{
    if (recording->damaged_features)
        ebs_notice(notices, "%s has a damaged description of its machine, events or binaries",
                   recording->name);
    uint64_t strays = omitted->leftovers.strays;
    if (strays)
        ebs_notice(notices, "the damaged records in %s (%" PRIu64 ") are left out", recording->name,
                   strays);
    if (omitted->unknown_records)
        ebs_notice(notices,
                   "%" PRIu64 " record%s of a newer kind than ebs knows, such as deferred call "
                   "chains, passed over",
                   omitted->unknown_records, omitted->unknown_records == 1 ? " is" : "s are");
    if (omitted->guest_samples)
        ebs_notice(notices, "the samples in virtual machines (%" PRIu64 ") count as [unknown]",
                   omitted->guest_samples);
}

static ebs_error *check_has_events(const ebs_perf_recording *recording, const ebs_setup *setup)
{
    if (recording->from_perf_stat)
        return ebs_error_failed("%s holds the counts of 'perf stat record', which ebs does not "
                                "import; use 'perf stat report' on it",
                                recording->name);
    if (!setup->events->len && !setup->has_switches)
        return ebs_error_failed("%s has no sampled event; if it holds a hardware trace, 'perf "
                                "inject --itrace' turns that into samples",
                                recording->name);
    return NULL;
}

ebs_error *ebs_perf_import(const char *path, const char *const *symbol_paths, int fd)
{
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    g_autoptr(ebs_perf_recording) recording = NULL;
    EBS_TRY(ebs_perf_recording_open(path, &recording));
    g_autoptr(ebs_perf_survey) survey = ebs_perf_survey_new(recording);
    g_autofree uint32_t *ids = g_new(uint32_t, recording->events->len);
    g_autoptr(ebs_setup) setup = NULL;
    EBS_TRY(ebs_perf_describe(recording, survey, notices, ids, &setup));
    EBS_TRY(check_has_events(recording, setup));

    g_autoptr(ebs_perf_binaries) binaries =
        ebs_perf_binaries_new(recording, survey, symbol_paths, notices);
    g_autoptr(ebs_recorder) recorder = ebs_recorder_new(&(ebs_recorder_options){
        .setup = setup, .machine = ebs_perf_binaries_machine(binaries), .notices = notices});
    EBS_TRY(ebs_recorder_start(recorder, fd, setup->start_clock_ns));
    for (guint i = 0; i < recording->events->len; i++) {
        const struct perf_event_attr *attr = &ebs_perf_event_at(recording, i)->attr;
        if (ids[i] != EBS_NONE)
            ebs_recorder_period(recorder, ids[i], 0, attr->freq ? 0 : attr->sample_period);
    }
    ebs_recorder_set_sampling(recorder, true);
    ebs_perf_omissions omitted = ebs_perf_feed(recording, setup, ids, recorder);
    bool ends_early = tell_of_the_end(recording, &omitted, notices);
    tell_of_omissions(recording, &omitted, notices);
    if (survey->has_switches && !survey->cpu_count)
        ebs_notice(notices, "the recording does not say which CPU a thread ran on, so the CPUs "
                            "look idle; record with perf's --sample-cpu");
    ebs_recorder_stop(recorder, ends_early                             ? EBS_STOP_ERROR
                                : ebs_perf_launched_program(recording) ? EBS_STOP_APPLICATION_EXIT
                                                                       : EBS_STOP_INTERRUPTED);
    return ebs_recorder_finish(recorder);
}
