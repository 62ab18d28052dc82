/* What the parts of the Perfetto export share. */
#pragma once

#include "export/catalog.h"
#include "export/events.h"
#include "export/perfetto/perfetto.pb-c.h"
#include "export/sqlite/database.h"

/* A thread as the trace knows it: under a number that no other thread has. */
typedef struct {
    int32_t tid;
    int32_t pid;
    uint32_t name; /* a text ID */
    int priority;
} ebs_trace_thread;

typedef struct {
    FILE *out;
    GByteArray *packed;
    ebs_catalog *catalog;
    ebs_database *slices; /* of all results, until they can be sorted */
    uint32_t sequence_count;
    uint64_t track_count;
    /* The result at hand. */
    const ebs_view *view;
    int first_cpu;
    ebs_trace_thread *threads; /* by thread ID */
} ebs_trace;

/* A packet on the sequence that holds all but the samples. */
Perfetto__Packet ebs_trace_packet(int64_t time_ns);
void ebs_trace_emit(ebs_trace *trace, Perfetto__Packet *packet);

/* Writes one event's samples, if the result at hand has it. */
void ebs_trace_add_samples(ebs_trace *trace, const char *event);

void ebs_trace_add_regions(ebs_trace *trace);

void ebs_trace_begin_slices(ebs_trace *trace);
/* Writes the wake-ups of the result at hand, and keeps its slices. */
void ebs_trace_add_spans(ebs_trace *trace);
ebs_error *ebs_trace_end_slices(ebs_trace *trace, ebs_notices *notices);
