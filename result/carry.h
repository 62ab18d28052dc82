/* Within result/: what the writer remembers, so that each segment can open with all that it needs
 * from those before, and end with a summary. */
#pragma once

#include "result/records.h"

typedef struct ebs_carry ebs_carry;

ebs_carry *ebs_carry_new(void);
void ebs_carry_free(ebs_carry *carry);

const ebs_thread *ebs_carry_thread(const ebs_carry *carry, uint32_t id); /* or NULL */
void ebs_carry_add_thread(ebs_carry *carry, const ebs_thread *thread);

/* Takes the batch's windows, periods, notices and mappings. */
void ebs_carry_add(ebs_carry *carry, const ebs_batch *batch);

/* For a summary: the threads and windows of this segment. */
void ebs_carry_encode_changes(ebs_carry *carry, ebs_column *columns);

/* For an opening: forgets what has ended, puts the rest of the history in the columns, and adds the
 * live mappings to `opening`. */
void ebs_carry_open(ebs_carry *carry, const ebs_switches_encoder *switches, int64_t time_ns,
                    ebs_batch *opening, ebs_column *columns);

/* Copies into `opening` the stacks of `earlier` that threads' states have, or that are held, and
 * makes the states and `shift` those of the new segment. `opening` borrows the texts. */
void ebs_carry_stacks(const ebs_code_encoder *earlier, ebs_switches_encoder *switches,
                      const GArray *held_stacks, ebs_id_shift *shift, ebs_batch *opening);
