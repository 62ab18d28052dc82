/* Looks in /proc for the tasks that have come to meet a target's criteria. The kernel tells nobody
 * when a task changes its cgroup, and tells only root of other processes' names and users.
 *
 * Most newcomers are young processes, so those are looked at often. All the others are looked at as
 * often as a small share of one CPU allows. Times are on the rings' clock. */
#pragma once

#include "engine/plan/plan.h"

typedef struct ebs_newcomers ebs_newcomers;

typedef struct {
    void *context;
    bool (*is_followed)(void *context, pid_t tid);
    /* Called when all tasks are looked at: the time to look for those that have left. Or NULL. */
    void (*review)(void *context);
} ebs_follower;

/* Borrows `plan`, which must have criteria. */
ebs_newcomers *ebs_newcomers_new(const ebs_plan *plan, ebs_follower follower);
void ebs_newcomers_free(ebs_newcomers *newcomers);

int64_t ebs_newcomers_next_look_ns(const ebs_newcomers *newcomers);

/* Whether some task meets the criteria, may be watched and is not followed. False until it is time
 * to look again. */
bool ebs_newcomers_look(ebs_newcomers *newcomers);

/* Call it when events have been opened on a newcomer, to count what they came too late for. */
void ebs_newcomers_note_attached(ebs_newcomers *newcomers, pid_t pid, pid_t tid);

void ebs_newcomers_add_notice(const ebs_newcomers *newcomers);
