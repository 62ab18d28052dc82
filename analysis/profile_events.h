/* Which events and ratios a profile is to have. */
#pragma once

#include "analysis/profile.h"

/* Fills the profile's `events` and `ratios` from its query, or says why no result can answer. */
ebs_error *ebs_profile_choose_events(ebs_profile *profile, ebs_selection *selection);
