/* What the readers of data addresses agree on. */
#pragma once

#include "base/error.h"
#include "result/fields.h"

#define EBS_CACHE_LINE UINT64_C(64)

/* "pmu", "fault" or "registers". */
const char *ebs_address_source_name(const ebs_sample_fields *fields);

/* An error that says how to record addresses, if the result at `path` has none. */
ebs_error *ebs_require_addresses(const ebs_setup *setup, const char *path);
