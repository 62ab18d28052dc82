/* What stands around the records of a perf.data file: the header, the events and the features. */
#pragma once

#include "export/perf/writer.h"

typedef struct {
    const ebs_setup *setup; /* of the first result, which describes the machine */
    GPtrArray *events;      /* of ebs_recorded_event; each one's ID is its index and 1 */
    uint64_t sample_type;   /* the same for all, since older readers expect that */
    int cpu_count;
    GHashTable *build_ids; /* from a path as perf spells it to its build ID, in hexadecimal */
} ebs_perf_contents;

/* Where the records begin. */
uint64_t ebs_perf_data_offset(const ebs_perf_contents *contents);

/* Call it where the records end. It adds the features, and seeks back to write the rest. */
void ebs_perf_finish(ebs_perf_writer *writer, const ebs_perf_contents *contents);
