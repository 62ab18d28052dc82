/* The two sides of a comparison as runs, and whether they can be compared at all. */
#pragma once

#include "analysis/profile/profile.h"

typedef struct {
    GPtrArray *runs[2]; /* of ebs_profile, by function: before, then after */
    GPtrArray *events;  /* the names of those that every result has */
} ebs_runs;

/* Each side lists files or folders. A result is a run, but the ranks of one job are one together.
 * `event` may be NULL. */
ebs_error *ebs_runs_read(const char *const *before, const char *const *after, const char *event,
                         const ebs_filter *filter, ebs_notices *notices, ebs_runs *runs);

void ebs_runs_clear(ebs_runs *runs);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_runs, ebs_runs_clear)
