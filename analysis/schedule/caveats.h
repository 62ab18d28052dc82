/* What a reader of figures made from context switches must be told about the results. */
#pragma once

#include "analysis/select/tally.h"

typedef struct {
    GMutex lock; /* all zeros is a valid start */
    ebs_tally no_switches;
    ebs_tally no_lifetimes;
    ebs_tally no_next_threads;
    ebs_tally no_wakers;
    ebs_tally paused; /* within the range, after sampling first began */
    ebs_window first_pause;
    ebs_tally lost; /* switch records, within the range */
    uint64_t lost_records;
    uint64_t most_stolen_ns;
} ebs_caveats;

/* Safe to call from several threads at once. */
void ebs_caveats_add(ebs_caveats *caveats, size_t index, const ebs_view *view);

/* Pauses, losses and stolen time, in words. */
void ebs_caveats_explain(const ebs_caveats *caveats, const ebs_selection *selection,
                         ebs_notices *notices);

/* A notice if some result has context switches, but not the stacks at them. */
void ebs_note_stackless_waits(const ebs_selection *selection, ebs_notices *notices);

/* An error if no result has context switches; a notice if only some lack them. */
ebs_error *ebs_require_switches(const ebs_selection *selection, ebs_notices *notices);
