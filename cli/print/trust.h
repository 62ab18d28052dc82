/* What a reader must know to trust a profile, in a few lines. */
#pragma once

#include <stdio.h>

#include "analysis/profile/profile.h"

/* Each event's amount and samples, then losses and whole stacks, then the doubts. */
void ebs_print_trust(FILE *out, const ebs_profile *profile);

/* What is missing or distorted; nothing for a clean recording. */
ebs_notices *ebs_profile_doubts(const ebs_profile *profile);
