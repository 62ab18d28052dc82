/* Finds in /proc the tasks that no fork record announced: those that were there first, those
 * that joined the target, and those whose record was lost. It also keeps the counters' list of
 * tasks in step with the recorder's. */
#pragma once

#include "engine/live/feed.h"
#include "engine/live/newcomers.h"
#include "engine/live/target.h"

typedef struct {
    ebs_feed *feed;
    const ebs_target *target;
    bool adding_covered;   /* the tasks that are being added have inherited the events */
    bool missed_exit;      /* an adopted task was gone already, and may have left others */
    uint64_t gaps_made_up; /* of the feed's `mapping_gaps` */
    int64_t next_search_ns;
    uint64_t searches;        /* in mid-run, for threads that attaching may have missed */
    ebs_newcomers *newcomers; /* NULL unless the target has criteria */
    bool may_have_unused_openings;
    int64_t next_closing_ns; /* of those */
} ebs_discovery;

void ebs_discovery_clear(ebs_discovery *discovery);

ebs_task_observer ebs_discovery_observer(ebs_discovery *discovery);

/* Gives the recorder the held application, and opens the events that start at its exec. */
ebs_error *ebs_discovery_hold(ebs_discovery *discovery, bool sampling);

/* Finds every task of the target, and opens events on it. */
ebs_error *ebs_discovery_attach(ebs_discovery *discovery);

/* Searches again, if a loss, a race or the time calls for it. Call it just after draining the
 * rings. */
void ebs_discovery_update(ebs_discovery *discovery);
int64_t ebs_discovery_next_update_ns(const ebs_discovery *discovery);
