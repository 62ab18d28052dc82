#include "analysis/select/losses.h"

ebs_losses ebs_result_losses(const ebs_result *result)
{
    const ebs_totals *totals = &result->totals;
    uint64_t by_events = 0;
    for (uint32_t id = 0; id < result->setup->events->len; id++)
        by_events += totals->events[id].lost;
    return (ebs_losses){
        .records = totals->lost,
        .samples = totals->lost_samples,
        .dropped = by_events - MIN(by_events, totals->lost_samples),
        .uncounted =
            (!result->complete && !result->still_recording) || (result->gaps->len && !totals->lost),
    };
}

void ebs_losses_add(ebs_losses *sum, const ebs_losses *more)
{
    sum->records += more->records;
    sum->samples += more->samples;
    sum->dropped += more->dropped;
    sum->uncounted |= more->uncounted;
}

bool ebs_result_was_never_on(const ebs_result *result)
{
    return result->complete && !ebs_result_was_on(result);
}

const char *ebs_gap_kind_name(ebs_gap_kind kind)
{
    static const char *const names[] = {[EBS_LOST_SAMPLES] = "samples",
                                        [EBS_LOST_SWITCHES] = "switches",
                                        [EBS_LOST_MAPPINGS] = "mappings",
                                        [EBS_LOST_MARKS] = "marks"};
    return names[kind];
}
