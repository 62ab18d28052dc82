/* What a run follows, as it is now: its processes, and whether they have ended. */
#pragma once

#include "engine/plan/plan.h"

typedef struct {
    ebs_target_kind kind;
    pid_t application; /* the launched one, even beside a whole machine; else 0 */
    GArray *attached;  /* of pid_t: those of --pid */
    GArray *pidfds;    /* of int, one for each of those; -1 where the kernel gave none */
} ebs_target;

void ebs_target_init(ebs_target *target, const ebs_plan *plan, pid_t application);
void ebs_target_clear(ebs_target *target);

/* These give arrays of pid_t. Only a whole machine includes ebs itself. */
GArray *ebs_target_processes(const ebs_target *target);
GArray *ebs_target_threads(const ebs_target *target);

/* Whether any attached process still runs. If so, `*exit_fd` becomes readable when that may have
 * changed; if it is -1, the caller has to ask again from time to time. */
bool ebs_target_is_attached(const ebs_target *target, int *exit_fd);

/* Whether a thread on which an event fails to open with `errnum` is simply left out: it has gone,
 * or it is one of many and not this user's to follow. */
bool ebs_target_may_skip(ebs_target_kind kind, int errnum);
