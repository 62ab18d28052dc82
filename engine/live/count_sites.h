/* Counters that only count, opened on everything that a target has. */
#pragma once

#include "engine/live/count_site.h"

typedef struct ebs_count_sites ebs_count_sites;

/* Borrows both. A launched application must still be held; if `enabled`, its exec turns counting
 * on. */
ebs_error *ebs_count_sites_open(const ebs_count_request *request, const ebs_target *target,
                                bool enabled, ebs_count_sites **sites);
void ebs_count_sites_free(ebs_count_sites *sites);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_count_sites, ebs_count_sites_free)

void ebs_count_sites_set_enabled(ebs_count_sites *sites, bool enabled);

/* Does what is due between reads, and returns how soon it needs to be called again. With
 * `read_early`, the counts will be read while threads still run. */
int64_t ebs_count_sites_step(ebs_count_sites *sites, bool read_early);

/* What has been counted since the last call: an ebs_recorded_count for each event, and each CPU or
 * thread that was asked for, with no repeat and no times. */
GArray *ebs_count_sites_read(ebs_count_sites *sites);

/* Of ebs_thread, with times on the rings' clock; NULL unless counting by thread. */
const GArray *ebs_count_sites_threads(const ebs_count_sites *sites);
