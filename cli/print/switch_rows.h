/* The rows of `ebs switches`. */
#pragma once

#include "analysis/schedule/switch_list.h"
#include "cli/print/table.h"

/* A terminal gets as many columns as it has room for. */
ebs_error *ebs_print_switches(const ebs_view *view, const ebs_switch_choice *choice, bool by_region,
                              ebs_format format, ebs_notices *notices);
