/* `ebs info` for people. */
#pragma once

#include "analysis/describe.h"

void ebs_info_print(const ebs_result *result);
void ebs_info_print_activity(const ebs_result *result, const char *indent);
