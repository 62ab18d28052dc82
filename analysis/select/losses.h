/* What results are missing of what happened while sampling was on. */
#pragma once

#include "result/reader.h"

typedef struct {
    uint64_t records; /* that did not fit in a buffer */
    uint64_t samples; /* among those */
    uint64_t dropped; /* samples that the kernel counted as lost before they reached a buffer */
    bool uncounted;   /* more is missing: the file is cut or damaged, or a gap has no count */
} ebs_losses;

/* As far as the result has been read. */
ebs_losses ebs_result_losses(const ebs_result *result);

void ebs_losses_add(ebs_losses *sum, const ebs_losses *more);

static inline bool ebs_losses_any(const ebs_losses *losses)
{
    return losses->records || losses->dropped || losses->uncounted;
}

/* As far as the file tells. */
static inline bool ebs_result_was_on(const ebs_result *result)
{
    return result->sampling_start_ns < result->sampling_end_ns;
}

/* The run ended in order, but in its delay or its first pause. */
bool ebs_result_was_never_on(const ebs_result *result);

const char *ebs_gap_kind_name(ebs_gap_kind kind);
