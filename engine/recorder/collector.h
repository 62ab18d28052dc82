/* Turns the kernel's records into a result. Times are on the rings' clock. The work is parted
 * among collector.c (its life, windows and batches), records.c (each record), discovery.c (tasks
 * that no record announced) and totals.c (the sums, and what they show). */
#pragma once

#include "engine/live/collector.h"
#include "engine/live/hotplug.h"
#include "engine/live/tuner.h"
#include "engine/recorder/neighbours.h"
#include "engine/recorder/switching.h"

typedef struct {
    pid_t exiting_tid;   /* waits for its last switch */
    uint32_t last_ended; /* whose samples these are, once the kernel gives no TID */
    bool going_idle;     /* in a PID namespace, where idle and outsiders both have TID 0 */
    int64_t throttled_ns;
    int64_t switched_out_ns; /* the last time that a task left it */
    pid_t switched_out_tid;
    ebs_cpu_watch watch;
} ebs_cpu_state;

typedef struct {
    uint64_t samples;
    uint64_t weight;
    uint64_t set_aside; /* counted, but by a second opening or after the end */
    uint64_t throttles;
    uint64_t throttled_ns;
} ebs_event_state;

typedef struct {
    uint64_t owner; /* an event's ID and a TID */
    uint64_t period;
} ebs_open_period;

enum {
    EBS_OPEN_PERIODS = 4093
}; /* a prime, so that both halves of an owner choose the slot */

struct ebs_collector {
    const ebs_plan *plan;
    ebs_journal journal;
    ebs_code_files files;
    ebs_tasks tasks;
    ebs_neighbours neighbours;
    ebs_switching switching;
    ebs_rings rings;
    ebs_counters counters;
    ebs_stacks_builder *stacks;
    ebs_tuner tuner;

    ebs_cpu_state *cpus;
    ebs_event_state events[EBS_MAX_EVENTS];
    ebs_open_period open_periods[EBS_OPEN_PERIODS];
    struct {
        int woken_tid;
        int next_tid;
    } trace_offsets;
    uint32_t idle_thread;
    uint32_t unknown_thread;
    pid_t root_pid;     /* the application's, or 0 */
    bool mappings_lost; /* and not yet made up for */
    int64_t last_mapping_loss_ns;
    int64_t next_search_ns;
    uint64_t searches; /* in mid-run, for threads that attaching may have missed */

    int64_t time_ns; /* records up to here have been read */
    int64_t next_flush_ns;
    size_t batch_budget;
    uint64_t samples;
    uint64_t lost[EBS_RING_KINDS];
    ebs_usage usage;            /* as last read */
    ebs_cpu_times window_times; /* at the start of the open window */
    ebs_cpu_times past_times;   /* summed over the closed ones */

    ebs_stop_reason stop_reason; /* set when the collector itself must stop */
    ebs_error *error;
};

/* Between the collector's own files. */

void ebs_collector_drain(ebs_collector *collector);
void ebs_collector_after_record(ebs_collector *collector); /* minds the limits */
void ebs_collector_take_record(void *context, ebs_cpu_ring *ring,
                               const struct perf_event_header *record,
                               const ebs_record_origin *origin);
void ebs_collector_add_gap(ebs_collector *collector, const ebs_cpu_ring *ring, uint64_t records);
void ebs_collector_end_task(ebs_collector *collector, ebs_task *task, int cpu, uint32_t next);
void ebs_collector_end_exiting(ebs_collector *collector, int cpu, uint32_t next);

/* A task that a record names, though none announced it. */
ebs_task *ebs_collector_adopt(ebs_collector *collector, pid_t pid, pid_t tid);
ebs_error *ebs_collector_attach(ebs_collector *collector);
void ebs_collector_rescan_tasks(ebs_collector *collector);

ebs_cpu_times ebs_collector_cpu_times(const ebs_collector *collector); /* while sampling */
void ebs_collector_sum(const ebs_collector *collector, ebs_totals *totals);
void ebs_collector_count_hidden_losses(ebs_collector *collector);
void ebs_collector_add_notices(const ebs_collector *collector, const ebs_totals *totals,
                               const struct rusage *usage);
