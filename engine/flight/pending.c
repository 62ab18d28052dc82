#include "engine/flight/pending.h"

#include <inttypes.h>

#include "base/figures.h"
#include "base/units.h"

#define USUAL_SPACING_NS (60 * EBS_SECOND)

/* The end of a wait tells who ended it, but that of a deadlock never comes. */
#define LONGEST_WAIT_FOR_END_NS (5 * EBS_SECOND)

enum {
    MOST_REASONS = 5
};

void ebs_pending_init(ebs_pending *pending, const ebs_activity *activity)
{
    *pending = (ebs_pending){.activity = activity, .reasons = ebs_notices_new()};
}

void ebs_pending_clear(ebs_pending *pending)
{
    g_clear_pointer(&pending->reasons, g_ptr_array_unref);
}

void ebs_pending_add(ebs_pending *pending, const ebs_firing *firing)
{
    int64_t keep_ns = pending->activity->keep_ns;
    if (!pending->trigger && pending->allowed_ns - firing->at_ns > keep_ns + EBS_SECOND) {
        pending->passed_over++;
        return;
    }
    if (!pending->trigger) {
        pending->trigger = firing->trigger;
        pending->first_ns = firing->at_ns;
        pending->from_ns = INT64_MAX;
    }
    pending->from_ns = MIN(pending->from_ns, MIN(firing->at_ns - keep_ns, firing->start_ns));
    if (pending->reasons->len == MOST_REASONS)
        pending->more++;
    else
        ebs_notice(pending->reasons, "the trigger '%s' fired: %s, from %.3fs",
                   firing->trigger->text, firing->text, ebs_seconds(firing->start_ns));
}

bool ebs_pending_is_due(const ebs_pending *pending, int64_t lasted_until_ns, int64_t now_ns)
{
    int64_t end_ns = MIN(lasted_until_ns, pending->first_ns + LONGEST_WAIT_FOR_END_NS);
    return pending->trigger && now_ns > end_ns + pending->activity->trigger_after_ns &&
           now_ns >= pending->allowed_ns;
}

ebs_notices *ebs_pending_take(ebs_pending *pending, int64_t now_ns)
{
    const ebs_activity *activity = pending->activity;
    ebs_notices *reasons = g_steal_pointer(&pending->reasons);
    if (pending->more)
        ebs_notice(reasons, "triggers fired %" PRIu64 " more time%s", pending->more,
                   ebs_plural(pending->more));
    pending->reasons = ebs_notices_new();
    pending->trigger = NULL;
    pending->more = 0;
    pending->allowed_ns =
        now_ns + (activity->trigger_every_ns ?: MIN(activity->keep_ns, USUAL_SPACING_NS));
    return reasons;
}
