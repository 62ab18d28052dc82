/* Loaders that put code on huge pages replace a file's mapping by a copy at the same address. The
 * kernel then calls it anonymous, but it still lies among the file's other parts. */
#pragma once

#include "binary/elf/process_maps.h"

/* Gives each such entry of `maps` the file and offset that it was copied from. */
void ebs_find_moved_code(pid_t pid, GArray *maps);
