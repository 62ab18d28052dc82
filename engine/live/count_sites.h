/* Counters that only count, opened on everything that a target has. A site is where one set of them
 * is open: a task, a CPU, or a task on a CPU. */
#pragma once

#include "engine/live/target.h"

typedef struct {
    const ebs_plan *plan;
    const GArray *events; /* of uint32_t: the IDs of those of the plan's events that are counted */
    bool by_cpu;
} ebs_count_request;

typedef struct ebs_count_sites ebs_count_sites;

/* Borrows both. A launched application must still be held. Counting is off, unless `from_exec` lets
 * that application's exec turn it on. */
ebs_error *ebs_count_sites_open(const ebs_count_request *request, const ebs_target *target,
                                bool from_exec, ebs_count_sites **sites);
void ebs_count_sites_free(ebs_count_sites *sites);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_count_sites, ebs_count_sites_free)

void ebs_count_sites_set_enabled(ebs_count_sites *sites, bool enabled);

/* Appends what has been counted since the last call to `counts`, of ebs_recorded_count: one for
 * each event, or each event and CPU. Their runs and times are left 0. `enabled_ns` is the time for
 * which the event could have counted. */
void ebs_count_sites_read(ebs_count_sites *sites, GArray *counts);
