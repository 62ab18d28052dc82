/* The two forms of `ebs info`. */
#pragma once

#include <jansson.h>

#include "analysis/select/losses.h"

json_t *ebs_info_object(const ebs_result *result);
void ebs_info_print(const ebs_result *result);
void ebs_info_print_activity(const ebs_result *result, const char *indent);

/* The profiled threads, or processes. */
size_t ebs_info_threads(const ebs_result *result, bool processes);
