/* From an activity's XML to a draft. */
#pragma once

#include "activity/draft.h"

/* `file` is a path, or the name of a shipped activity. */
ebs_error *ebs_draft_read_file(ebs_draft *draft, const char *file);
