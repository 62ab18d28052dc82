/* Sets of time, as arrays of ebs_window. */
#pragma once

#include "result/model.h"

GArray *ebs_windows_new(void);

/* Adds a stretch, unless it has no length. */
void ebs_windows_add(GArray *windows, int64_t start_ns, int64_t end_ns);

/* Sorts them, and joins those that touch. */
void ebs_windows_tidy(GArray *windows);

/* How much of a stretch lies within tidy `windows`, which may be NULL. */
int64_t ebs_windows_overlap(const GArray *windows, int64_t start_ns, int64_t end_ns);
