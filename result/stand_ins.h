/* Results that have no file name. An imported perf.data is read from one, under its own name. */
#pragma once

/* From now on the result at `path` is read from `fd`, which this takes over. Call it before any
 * thread reads a result. */
void ebs_stand_in_add(const char *path, int fd);

/* A new descriptor of the stand-in for `path`, or -1 if it has none. Its offset is shared. */
int ebs_stand_in_open(const char *path);
