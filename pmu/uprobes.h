/* Makes tracepoints out of places in programs, through tracefs's uprobe_events.
 *
 * The kernel's uprobe PMU would need no clearing up, but its events cannot be inherited: at each
 * fork the kernel reads the file's path again, from the memory of the program that forks. A
 * definition in tracefs outlives its maker, so an idle child, `probe-remover`, removes them all
 * when ebs ends in any way. Should that be killed too, the next ebs to define a probe does it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* How the system's name of each such tracepoint begins. */
#define EBS_UPROBE_SYSTEM "ebs_probes_"

typedef struct ebs_uprobes ebs_uprobes;

/* Offsets in the file. */
typedef struct {
    uint64_t offset;
    uint64_t semaphore; /* 0 for none */
} ebs_uprobe_site;

/* Why this user cannot set probes here, or NULL. */
ebs_error *ebs_uprobes_check(void);

/* Forks, so call it before there are threads. */
ebs_error *ebs_uprobes_new(ebs_uprobes **out);

/* Close their events first. Returns once the definitions are gone. */
void ebs_uprobes_free(ebs_uprobes *uprobes);

/* Defines one tracepoint that fires at each of `sites`, and gives its "system:name". */
ebs_error *ebs_uprobes_add(ebs_uprobes *uprobes, int file, const GArray *sites, char **tracepoint);

/* At a switch between a parent and its child, the kernel may swap their inherited events. It keeps
 * a uprobe only in the processes for which events were made, so one's exit then takes it out of the
 * other. From Linux 6.12 an event with these sample fields is never swapped. Before, this is 0, and
 * the probes are put into every process that maps the file. */
uint64_t ebs_uprobe_sample_fields(void);
