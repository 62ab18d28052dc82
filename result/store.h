/* Where a run with --keep or --rotate is written: a series of parts (result/part.h), in a folder or
 * in memory. The oldest are removed when they are too old, too many bytes, or in the way of a full
 * disk. A part that cannot be written even then is abandoned, and the run goes on in the next.
 *
 * Only one thread at a time may use a store, but any may ask for its status. */
#pragma once

#include "base/error.h"
#include "result/excerpt.h"
#include "result/model.h"

typedef struct ebs_store ebs_store;

/* Borrows `folder`, a descriptor; with -1 the parts are in memory. Limits of 0 are none. */
ebs_store *ebs_store_new(int folder, int64_t keep_ns, uint64_t max_size);
void ebs_store_free(ebs_store *store); /* the files stay */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_store, ebs_store_free)

/* Removes all the parts, for a run that never started. */
void ebs_store_discard(ebs_store *store);

/* Until the next call, age alone removes nothing after this time. INT64_MAX ends that. */
void ebs_store_pin(ebs_store *store, int64_t from_ns);

typedef struct {
    uint32_t run;    /* as in the parts' names */
    uint32_t number; /* of the latest part */
    uint64_t size;   /* of all the parts */
    bool wants_part; /* the latest part is too large, or was abandoned */
    bool dropped_for_size;
    int full_errno;    /* why parts were removed or abandoned; 0 unless the disk was full */
    bool has_lost_new; /* some part was abandoned */
} ebs_store_status;

ebs_store_status ebs_store_get_status(ebs_store *store);

/* The last unbroken series of parts, as far as it reaches past `from_ns`. */
ebs_error *ebs_store_excerpt(ebs_store *store, int64_t from_ns, const ebs_notices *reasons,
                             ebs_excerpt **out);

/* For result/writer.c. */

void ebs_store_describe(ebs_store *store, const ebs_setup *setup); /* borrows it while it writes */

/* Ends the latest part. The next write makes a new one, and has to bring the start of a result:
 * `first_segment` bytes of header and setup, and then a segment that begins at `begins_ns`. */
void ebs_store_begin_part(ebs_store *store, int64_t begins_ns, uint64_t first_segment);

/* Each call must leave the part readable. A full disk is no error. */
ebs_error *ebs_store_write(ebs_store *store, const void *bytes, size_t size);

/* The latest part's descriptor; -1 if that part was abandoned. */
int ebs_store_fd(const ebs_store *store);
