/* Writes an activity back as its author wrote it, but for what has changed since it was read. */
#pragma once

#include "activity/draft.h"

/* Gives one of the draft's events a value that no run will calibrate. */
void ebs_draft_fix_value(ebs_draft *draft, ebs_event_setting *event, uint64_t sample_after);

/* The bytes of a file for the absolute `folder` that reads as `draft->activity`. It keeps the
 * comments, layout and encoding of the draft's file, and its relative paths lead to the same files.
 * A group's event that has a value gets an <event> of its own. Without a file, the form is the
 * canonical one. */
ebs_error *ebs_draft_rewrite(const ebs_draft *draft, const char *folder, GBytes **bytes);
