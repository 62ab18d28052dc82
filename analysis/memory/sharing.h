/* The cache lines that threads fight over.
 *
 * A line is contended if it keeps coming back to threads that had it before, from other CPUs and
 * after a write; or if the PMU saw loads fetch it, modified, from another core. So a line that is
 * only read is not, nor one that is handed on and never comes back. */
#pragma once

#include "analysis/frames.h"
#include "analysis/select/selection.h"

/* What one thread did to some bytes of a line, from one place in the code. */
typedef struct {
    uint32_t thread;
    unsigned offset;
    unsigned size; /* 0 if it is not known */
    ebs_source_place place;
    char *data;      /* "counters.hits" */
    unsigned access; /* EBS_ACCESS_* */
    uint64_t weight;
    uint64_t samples;
} ebs_line_use;

/* "load", "store", "load+store", "atomic", or NULL if that is not known. */
const char *ebs_line_use_access(const ebs_line_use *use);

typedef struct {
    uint64_t address;     /* in the first process that was seen to touch it */
    char *data;           /* the variables that were touched, or else the mapping */
    bool is_true_sharing; /* most of its weight is on bytes that one thread writes and another uses
                           */
    unsigned thread_count;
    uint64_t offsets; /* a bit for each at which a use begins */
    uint64_t weight;
    int64_t
        modified_hits; /* samples that found it modified in another core; -1 with no snoop data */
    const char *address_source;
    GPtrArray *uses; /* of ebs_line_use, the heaviest first */
} ebs_shared_line;

typedef struct {
    GPtrArray *lines; /* of ebs_shared_line, the heaviest first */
    uint64_t weight;  /* of all selected samples of the events that were looked at */
    uint64_t samples;
    uint64_t samples_with_address;
    bool from_registers;
} ebs_sharing;

void ebs_sharing_clear(ebs_sharing *sharing);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_sharing, ebs_sharing_clear)

/* The texts of places live as long as the result and the locator. `filter` may be NULL. */
ebs_error *ebs_find_sharing(const ebs_view *view, ebs_locator *locator, ebs_stack_filter *filter,
                            ebs_sharing *sharing);
