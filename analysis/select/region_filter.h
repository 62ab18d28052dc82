/* --region and --slowest, and what they make of a view's spans. */
#pragma once

#include "analysis/select/regions.h"
#include "result/spans.h"

typedef struct ebs_region_filter ebs_region_filter;

/* `*out` is NULL if neither was given. */
ebs_error *ebs_region_filter_new(char *const *names, const char *slowest, ebs_region_filter **out);
void ebs_region_filter_free(ebs_region_filter *filter);

/* Notes which names a result has; the check then fails for any that none had. Both take NULL. */
void ebs_region_filter_survey(ebs_region_filter *filter, ebs_result *result);
ebs_error *ebs_region_filter_check(const ebs_region_filter *filter);

/* One view's regions, which its slices share. They are read when first needed. */
typedef struct ebs_view_regions ebs_view_regions;

/* `filter` may be NULL. Borrows it and `threads`. */
ebs_view_regions *ebs_view_regions_new(const ebs_region_filter *filter, ebs_result *result,
                                       const bool *threads, ebs_window range);
void ebs_view_regions_free(ebs_view_regions *regions);

/* Must not be the first call during a scan of `result`. Safe in threads. */
const ebs_region_index *ebs_view_regions_index(ebs_view_regions *regions, ebs_result *result);

/* The same, and from now on spans are cut wherever the innermost region changes. */
const ebs_region_index *ebs_view_regions_split(ebs_view_regions *regions, ebs_result *result);

bool ebs_view_regions_are_filtered(const ebs_view_regions *regions);
bool ebs_view_regions_cut_spans(const ebs_view_regions *regions); /* filtered or split */

/* Whether the filter, if there is one, keeps what the thread did then. */
bool ebs_view_regions_keep(const ebs_view_regions *regions, uint32_t thread, int64_t time_ns);

/* The innermost region's name if spans are split, else EBS_NONE. */
uint32_t ebs_view_regions_name(const ebs_view_regions *regions, uint32_t thread, int64_t time_ns);

/* Until when that stays the same. */
int64_t ebs_view_regions_until(const ebs_view_regions *regions, uint32_t thread, int64_t time_ns);

/* Visits the pieces of `span` that the filter keeps. A piece has a switch or a wake-up only if it
 * has the span's end at which that happened. */
void ebs_view_regions_cut(const ebs_view_regions *regions, const ebs_span *span,
                          ebs_span_visitor visit, void *context);
