/* Decides when firings become a snapshot. It waits for what follows them, joins those that are
 * close, and keeps snapshots apart. Times are the result's. */
#pragma once

#include "activity/activity.h"
#include "engine/flight/watch.h"

typedef struct {
    const ebs_activity *activity;
    const ebs_trigger *trigger; /* the first that fired; NULL if nothing is pending */
    int64_t first_ns;           /* when it did */
    int64_t from_ns;            /* what the snapshot must reach back to */
    ebs_notices *reasons;       /* of the first few firings */
    uint64_t more;
    int64_t allowed_ns;   /* the next snapshot, by the limit on their rate */
    uint64_t passed_over; /* firings that came so early that nothing of them would be left then */
} ebs_pending;

void ebs_pending_init(ebs_pending *pending, const ebs_activity *activity);
void ebs_pending_clear(ebs_pending *pending);

void ebs_pending_add(ebs_pending *pending, const ebs_firing *firing);

/* `lasted_until_ns` is that of the watch. */
bool ebs_pending_is_due(const ebs_pending *pending, int64_t lasted_until_ns, int64_t now_ns);

/* For a snapshot that is taken now. Returns its reasons, and leaves nothing pending. */
ebs_notices *ebs_pending_take(ebs_pending *pending, int64_t now_ns);
