/* Settings that cannot hold together. None may be accepted and then ignored. */
#pragma once

#include "activity/draft.h"

/* A file's setting gives way to an option that it conflicts with; any other conflict is an error.
 */
ebs_error *ebs_draft_settle_conflicts(ebs_draft *draft);
