/* Tells a signal that was sent to ebs alone from one sent to its whole group or job, which the
 * application has had already. The kernel does not say which it was, so an idle child stands by
 * with all signals blocked and is asked whether it got the signal too. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    pid_t pid; /* 0 if it could not be started: it then saw nothing */
    int socket;
} ebs_witness;

/* The child closes `unwanted`, an array of descriptors. */
ebs_witness ebs_witness_start(const GArray *unwanted);
void ebs_witness_stop(ebs_witness *witness);

/* Takes up to 30 ms, since a job's processes are signalled one by one. */
bool ebs_witness_saw(const ebs_witness *witness, int number);
