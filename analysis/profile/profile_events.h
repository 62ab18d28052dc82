/* Which events and ratios a profile is to have. */
#pragma once

#include "analysis/profile/profile.h"

/* Fills the profile's `events` and `ratios` from its query, or says why no result can answer. */
ebs_error *ebs_profile_choose_events(ebs_profile *profile, ebs_selection *selection);

/* Whether results that are summed, because they agree in `keys`, differ in which of the two events
 * they have. */
bool ebs_events_are_mixed(const ebs_selection *selection, unsigned keys, const char *one,
                          const char *other);
