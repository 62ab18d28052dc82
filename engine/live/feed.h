/* Decodes the rings' records, and gives them to the recorder. */
#pragma once

#include "engine/live/counters.h"
#include "engine/live/execs.h"
#include "engine/live/regions.h"
#include "engine/live/wakeups.h"

typedef struct {
    uint64_t owner; /* an event's ID and a TID */
    uint64_t period;
} ebs_open_period;

enum {
    EBS_OPEN_PERIODS = 4093 /* a prime, so that both halves of an owner choose the slot */
};

typedef struct {
    const ebs_plan *plan;
    ebs_rings *rings;
    ebs_counters *counters;
    ebs_recorder *recorder;
    const ebs_recorder_status *status;
    ebs_wakeups wakeups;
    ebs_regions *regions; /* may be NULL */
    ebs_execs execs;

    pid_t held;                         /* the application until its exec has been seen, then 0 */
    uint64_t mapping_gaps;              /* how often records of mappings and tasks were lost */
    uint64_t set_aside[EBS_MAX_EVENTS]; /* counted, but by a second opening or after the end */
    bool reports_next_period[EBS_MAX_EVENTS];
    ebs_open_period open_periods[EBS_OPEN_PERIODS];
} ebs_feed;

/* `feed` starts as zeros. */
void ebs_feed_init(ebs_feed *feed, ebs_rings *rings, ebs_counters *counters, pid_t held);
void ebs_feed_clear(ebs_feed *feed);

/* Passes on every record up to now. */
void ebs_feed_drain(ebs_feed *feed);

/* An ebs_record_visitor whose context is the feed. */
void ebs_feed_take(void *context, ebs_cpu_ring *ring, const struct perf_event_header *record,
                   const ebs_record_origin *from);

/* The ring lost this many records since the last one that was read from it. */
void ebs_feed_loss(ebs_feed *feed, const ebs_cpu_ring *ring, uint64_t records);
