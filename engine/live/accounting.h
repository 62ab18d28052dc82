/* Sets what the kernel counted beside what was sampled: gives the recorder the counters' readings,
 * finds the losses that no record reported, and words the notices that these call for. */
#pragma once

#include <sys/resource.h>

#include "engine/live/feed.h"
#include "engine/procfs.h"

typedef struct {
    ebs_feed *feed;
    ebs_usage usage; /* as last read */
    bool in_window;
    bool had_window;
    ebs_cpu_times window_times; /* at the start of the open window */
    ebs_cpu_times past_times;   /* summed over the closed ones */
    ebs_cpu_times recent_times; /* over all windows, as of `recent_ns` */
    int64_t recent_ns;
} ebs_accounting;

/* Call it whenever sampling has gone on or off. */
void ebs_accounting_set_sampling(ebs_accounting *accounting, bool sampling);

void ebs_accounting_read_counters(ebs_accounting *accounting, ebs_group_choice which);
void ebs_accounting_give_readings(ebs_accounting *accounting);

/* Call it after a last reading of all the counters, and before the recorder is told to stop. */
void ebs_accounting_count_hidden_losses(ebs_accounting *accounting);

/* `usage` is the application's, or NULL. */
void ebs_accounting_add_notices(const ebs_accounting *accounting, const struct rusage *usage);
