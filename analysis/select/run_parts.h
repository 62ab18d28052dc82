/* The files of one run with --keep or --rotate, and which of them a question needs. */
#pragma once

#include "base/notices.h"
#include "result/model.h"
#include "result/part.h"

typedef struct ebs_run_parts ebs_run_parts;

ebs_run_parts *ebs_run_parts_new(uint32_t run);
void ebs_run_parts_free(ebs_run_parts *parts);

/* In any order. A number that comes twice counts once. */
void ebs_run_parts_add(ebs_run_parts *parts, const char *path, uint32_t number);

/* What to call the run if it is all that a folder holds. */
void ebs_run_parts_set_folder(ebs_run_parts *parts, const char *folder);

/* Reads the setup, which is the caller's to free, and the time at which the first part begins. */
ebs_error *ebs_run_parts_peek(ebs_run_parts *parts, ebs_notices *warnings, ebs_setup **setup,
                              int64_t *begins_ns);

/* The time at which the last part ends. */
int64_t ebs_run_parts_end(ebs_run_parts *parts);

/* Parts that follow one another, as one result. `name` can be given to ebs to mean the same. */
typedef void (*ebs_series_visitor)(void *context, const char *name, ebs_input *input);

/* Visits the parts that the range touches, with one more on each side for the waits and regions
 * that reach in. Where a part is missing or cut, another series begins. The files that a recording
 * ebs removes next are held open, out of `*descriptors`. */
void ebs_run_parts_join(ebs_run_parts *parts, ebs_window range, unsigned *descriptors,
                        ebs_notices *warnings, ebs_series_visitor visit, void *context);
