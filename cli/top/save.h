/* Keeps a snapshot as a result. */
#pragma once

#include "cli/top/figures.h"

/* On success, `notices` ends with its name, and the report that shows what `query` does. */
ebs_error *ebs_top_save(const ebs_top_settings *settings, int snapshot, const ebs_top_query *query,
                        ebs_notices *notices);
