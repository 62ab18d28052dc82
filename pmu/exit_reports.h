/* Linux 5.13 to 6.18 drop the record in which an ending thread tells its own part of an inherited
 * counter. Some stable releases have the fix, so the version does not tell. */
#pragma once

#include <stdbool.h>

/* Tries it on a child process that ends at once. */
bool ebs_kernel_reports_exits(void);
