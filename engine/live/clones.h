/* Tasks that inherited the same events have perf contexts that are clones, and the kernel switches
 * between two of them by swapping pointers. Opening an event on a task ends that for good: each of
 * its switches then stops and starts every counter and timer. Turning events on and off, and
 * reading them, does no such harm. */
#pragma once

#include "engine/live/openings.h"
#include "engine/plan/plan.h"

/* Whether the target's tasks get their events mostly by inheriting them, so that ebs takes care to
 * keep them clones. */
static inline bool ebs_target_has_clones(ebs_target_kind kind)
{
    return kind == EBS_TARGET_APPLICATION || kind == EBS_TARGET_PROCESSES;
}

/* Whether clones switch often, or are likely to: there are several tasks, and one that inherited
 * its events runs in short turns or waits for work. */
bool ebs_clones_are_needed(const ebs_openings *tasks);

/* The same, or some process has several threads, which could start to at any time. */
bool ebs_clones_may_be_needed(const ebs_openings *tasks);
