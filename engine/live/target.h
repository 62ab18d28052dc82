/* What a run follows, as it is now: its processes, and whether they have ended. */
#pragma once

#include "engine/plan/plan.h"

typedef struct {
    ebs_target_kind kind;
    const ebs_criteria *criteria; /* or NULL */
    pid_t application;            /* the launched one, even beside a whole machine; else 0 */
    GArray *attached;             /* of pid_t: those of --pid or --tid */
    GArray *pidfds;               /* of int, one for each of those; -1 where the kernel gave none */
    GArray *cgroup_dummies;       /* of int: events that keep the kernel's cgroup clocks right */
} ebs_target;

void ebs_target_init(ebs_target *target, const ebs_plan *plan, pid_t application);
void ebs_target_clear(ebs_target *target);

/* Call this before reading or turning off a cgroup's events, so that their times are up to date. */
void ebs_target_update_cgroup_clocks(const ebs_target *target);

/* These give arrays of pid_t. Only events of whole CPUs reach ebs itself. */
GArray *ebs_target_processes(const ebs_target *target);
GArray *ebs_target_threads(const ebs_target *target);

/* Where only some threads of those processes may be part of the target, the set of those that are
 * now; else NULL. */
GHashTable *ebs_target_chosen_threads(const ebs_target *target);

static inline bool ebs_is_chosen(GHashTable *chosen_threads, pid_t tid)
{
    return !chosen_threads || g_hash_table_contains(chosen_threads, GINT_TO_POINTER(tid));
}

/* Of `tids`, which were followed a moment ago, keeps those that have left the target's cgroup or
 * changed their user, or have ended. */
void ebs_target_keep_leavers(const ebs_target *target, GArray *tids);

/* systemd makes a unit's cgroup anew when it restarts the unit. If that has happened, this points
 * the plan's `cgroup_fd` at the new one and returns true: its events must then be opened again. */
bool ebs_target_renew_cgroup(const ebs_plan *plan);

/* Whether any attached process still runs. If so, `*exit_fd` becomes readable when that may have
 * changed; if it is -1, the caller has to ask again from time to time. */
bool ebs_target_is_attached(const ebs_target *target, int *exit_fd);

/* Whether a thread on which an event fails to open with `errnum` is simply left out: it has gone,
 * or it is one of many and not this user's to follow. */
bool ebs_target_may_skip(ebs_target_kind kind, int errnum);
