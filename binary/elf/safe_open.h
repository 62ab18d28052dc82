/* Opens files in places that another user controls. */
#pragma once

#include "base/strangers.h"

/* Closes the O_PATH descriptor `located`, which may be -1, and opens that same file for reading if
 * it is a regular one. Opening anything else could block or set off a device. */
int ebs_open_located(int located, struct stat *status);
