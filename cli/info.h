/* The two forms of `ebs info`. */
#pragma once

#include <jansson.h>

#include "result/reader.h"

json_t *ebs_info_object(const ebs_result *result);
void ebs_info_print(const ebs_result *result);
void ebs_info_print_activity(const ebs_result *result, const char *indent);

const char *ebs_info_gap_name(ebs_gap_kind kind);
/* The profiled threads, or processes. */
size_t ebs_info_threads(const ebs_result *result, bool processes);
