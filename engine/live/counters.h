/* Keeps every task of the target reached by every group of events, and takes a group over to a new
 * generation when its period or its stack copy changes: the kernel cannot change either in an event
 * that tasks have inherited.
 *
 * An "opening" is one generation opened on one task, on each CPU; whatever that task forks later
 * inherits it. A task is "covered" if some opening of the generation surely reaches it. Attaching
 * is the case in which no task starts out covered by the current generation.
 *
 * A group goes round these states:
 *
 *   STEADY    Only `current` exists, and perhaps `spare`.
 *      |      begin_generation: the tuner wants other values, and the group's rest is over.
 *   OPENING   `next` exists too, turned off. Each call of ebs_counters_serve opens it on tasks for
 *      |      a few milliseconds. If the kernel or the budget refuses, it is dropped: STEADY again.
 *      |      switch_generation: no task is pending.
 *   CLOSING   `next` has become `current`. The old one is `retired`: turned off, read for the last
 *      |      time, and closed a few descriptors at a time.
 *   STEADY
 *
 * Invariants:
 *
 *   1. At most one generation of a group is on. The old one is turned off before the new one is
 *      turned on, so nothing is counted twice.
 *   2. Every task is covered by `current`, `next` and `spare`, or is pending. `next` is turned on
 *      only when no task is pending.
 *   3. A child counts as covered only if its fork surely began after its parent was covered. The
 *      kernel does not say whether a child born at about that moment has inherited the events, so
 *      it is pending, and may end up with two openings.
 *   4. Openings have rising serial numbers, and a sample's ID tells its opening. A task's samples
 *      count only from the latest opening that is known to sample it. The weight of the others
 *      is set aside, and taken off the counter.
 *   5. A fork that is under way can miss an enable or a disable, so each is done again at the next
 *      call (`repeat_switch`).
 *   6. `past` and readings of `current` and `spare` make up all that was counted.
 *   7. A slot in the openings is used again only once the generation that had it is closed.
 *   8. Where the target has clones (see clones.h), the first generation is never retired. It
 *      becomes `spare`, so that the group can go back to it without opening anything. The
 *      generation that it replaces is then `spare` until another is wanted, since a closing also
 *      sets the task that it was opened on apart from its clones.
 */
#pragma once

#include "engine/live/groups.h"
#include "engine/live/openings.h"
#include "engine/recorder/recorder.h"

typedef struct {
    const ebs_plan *plan;
    const ebs_rings *rings;
    ebs_recorder *recorder;
    ebs_openings openings;
    GArray *groups; /* of ebs_live_group */
    GHashTable *streams;
    ebs_tuning wanted;
    uint64_t periods[EBS_MAX_EVENTS]; /* in force */
    bool sampling;
    bool repeat_switch;
    uint32_t serial; /* of the latest opening */
    size_t spare_descriptors;
    GArray *vanished;      /* of pid_t: tasks that had ended when ebs came to open events on them */
    GHashTable *forbidden; /* TIDs that this user may not watch */
    bool may_have_missed_forks; /* a task ran for a time without the mappings group */
    ebs_usage past;             /* of retired generations */
} ebs_counters;

void ebs_counters_init(ebs_counters *counters, const ebs_plan *plan, const ebs_rings *rings,
                       ebs_recorder *recorder, size_t spare_descriptors);
void ebs_counters_clear(ebs_counters *counters);

ebs_error *ebs_counters_open_cpu_wide(ebs_counters *counters);
void ebs_counters_reopen(ebs_counters *counters, int cpu); /* those of that whole CPU */

void ebs_counters_reopen_cgroup(ebs_counters *counters);

/* Reports the mappings that a thread makes, though it is not followed. */
void ebs_counters_watch_mappings(ebs_counters *counters, pid_t tid);

/* Closes the openings that reach no followed task any more. */
void ebs_counters_close_unused(ebs_counters *counters);

/* For a held application: everything starts at its exec, sampling too if `sampling`. */
ebs_error *ebs_counters_open_at_exec(ebs_counters *counters, pid_t pid, bool sampling);

/* Does a few milliseconds of the work that is due. Call it just after draining the rings. An error
 * means that a task cannot be sampled. */
ebs_error *ebs_counters_serve(ebs_counters *counters);
bool ebs_counters_have_work(const ebs_counters *counters);

void ebs_counters_set_sampling(ebs_counters *counters, bool sampling);
void ebs_counters_disable_all(ebs_counters *counters);

typedef enum {
    EBS_MEASURED_GROUPS, /* those with a calibrated event that is not a clock */
    EBS_SAMPLED_GROUPS,
    EBS_ALL_GROUPS,
} ebs_group_choice;

/* The totals so far. Each event that is read interrupts its CPU, so choose as few as will do. */
void ebs_counters_read(const ebs_counters *counters, ebs_group_choice which, ebs_usage *usage);

static inline const ebs_stream *ebs_counters_stream(const ebs_counters *counters, uint64_t id)
{
    return g_hash_table_lookup(counters->streams, GSIZE_TO_POINTER(id));
}

/* Invariant 4. */
static inline bool ebs_counters_is_duplicate(ebs_counters *counters, const ebs_stream *stream,
                                             const ebs_sample_id *origin)
{
    return counters->serial && ebs_openings_is_duplicate(&counters->openings, origin->tid,
                                                         stream->slot, stream->serial);
}
