/* What the recorder is made of. Only the files that implement recorder.h include this. */
#pragma once

#include "engine/recorder/recorder.h"
#include "engine/recorder/sample_fields.h"
#include "engine/recorder/tracker.h"

typedef struct {
    uint64_t samples;
    uint64_t with_address; /* of those samples */
    uint64_t weight;
    uint64_t period; /* in force; 0 in frequency mode */
    uint64_t throttles;
    uint64_t throttled_ns;
    bool has_reading;
    ebs_event_reading reading;
} ebs_event_sums;

struct ebs_recorder {
    ebs_recorder_options options;
    ebs_journal journal;
    ebs_code_files files;
    ebs_tracker tracker;
    ebs_stacks_builder *stacks;
    ebs_branch branches[EBS_MAX_BRANCHES]; /* of the sample at hand */
    ebs_event_sums events[EBS_MAX_EVENTS];
    int64_t throttled_since_ns[EBS_MAX_CPUS + 1]; /* by CPU, after an entry for an unknown one */
    uint64_t stolen_ns;
    size_t batch_budget; /* bytes, as ebs_journal_pending counts them; SIZE_MAX before the start */
    uint64_t size_at_segment; /* of the file, when this segment began */
    bool ends_part;           /* at the next flush */
    ebs_error *error;
};

/* Moves the time on. False once the recorder has stopped. */
static inline bool begin_record(ebs_recorder *recorder, int64_t time_ns)
{
    ebs_recorder_status *status = &recorder->journal.status;
    if (status->stop_reason)
        return false;
    status->time_ns = MAX(status->time_ns, time_ns);
    return true;
}

/* Writes the batch if it is full, or its segment is. Call it only between records. */
void ebs_recorder_write_if_full(ebs_recorder *recorder);
