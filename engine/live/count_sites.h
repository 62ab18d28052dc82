/* Counters that only count, opened on everything that a plan follows. */
#pragma once

#include "engine/plan/plan.h"

typedef struct {
    double count;
    double cpu_s; /* busy time on the CPUs where it was counted */
    bool scaled;  /* it had to share its counter for part of the time */
} ebs_count;

typedef struct ebs_count_sites ebs_count_sites;

/* `events` holds ebs_planned_event pointers. `held` is the application before its exec, or 0.
 * Counting is off, unless `from_exec` lets that exec turn it on. */
ebs_error *ebs_count_sites_open(const ebs_plan *plan, const GPtrArray *events, pid_t held,
                                bool from_exec, ebs_count_sites **sites);
void ebs_count_sites_free(ebs_count_sites *sites);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_count_sites, ebs_count_sites_free)

void ebs_count_sites_set_enabled(ebs_count_sites *sites, bool enabled);

/* Of the event at `index` in `events`, once counting is off. */
ebs_count ebs_count_sites_read(const ebs_count_sites *sites, guint index);
