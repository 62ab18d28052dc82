/* A site is where one set of counters is open: a task, a CPU, or a task on a CPU. A task's counters
 * also count the threads and processes that it makes. */
#pragma once

#include "engine/live/counted_threads.h"

typedef struct {
    const ebs_plan *plan;
    const GArray *events; /* of uint32_t: the plan's events to count, each group's leader first */
    bool by_cpu;
    bool by_thread;
} ebs_count_request;

typedef struct {
    pid_t tid;       /* -1 for all */
    int cpu;         /* likewise */
    uint32_t thread; /* its ID where threads are followed, else EBS_NONE */
    bool from_exec;  /* the task's next exec turns the counters on; until then they are off */
    /* Inheritors report their own counts as they end. The kernel allows it only for one CPU. */
    bool reports_exits;
} ebs_count_place;

typedef struct ebs_count_site ebs_count_site;

/* Borrows `request`. A task that has gone gives a site that counts nothing. */
ebs_error *ebs_count_site_open(const ebs_count_request *request, ebs_count_place place,
                               ebs_count_site **out);
void ebs_count_site_free(ebs_count_site *site);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_count_site, ebs_count_site_free)

uint32_t ebs_count_site_thread(const ebs_count_site *site);
void ebs_count_site_set_enabled(ebs_count_site *site, bool enabled);

/* Call this often enough to keep the reports of inheritors that end from overflowing. */
void ebs_count_site_take_exits(ebs_count_site *site, ebs_counted_threads *threads);

/* Visits what has been counted since the last call, with no repeat and no times. `enabled_ns` is
 * the time for which the event could have counted. An inheritor that has not ended is part of the
 * site's own thread. */
void ebs_count_site_read(ebs_count_site *site,
                         void (*visit)(void *context, const ebs_recorded_count *count),
                         void *context);
