/* The one description of a result, which `ebs info` prints and the page carries. */
#pragma once

#include <jansson.h>

#include "analysis/select/losses.h"

json_t *ebs_describe_result(const ebs_result *result);

/* The profiled threads, or processes. */
size_t ebs_count_threads(const ebs_result *result, bool processes);
