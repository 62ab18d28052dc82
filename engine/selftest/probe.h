/* Counts or samples a piece of work in this thread, with the events that a run would plan. */
#pragma once

#include "engine/plan/plan.h"
#include "engine/selftest/workloads.h"
#include "pmu/decode.h"

typedef struct {
    const char *option; /* "--events" or "--metrics" */
    const char *value;
    bool counting;
    bool addresses;
    bool branches;
} ebs_probe_request;

typedef struct {
    ebs_activity *activity;
    ebs_plan *plan;
    int cpu;        /* the one that this thread is bound to */
    double *counts; /* by event, of the last piece of work; NaN if it did not run there */
} ebs_probe;

ebs_error *ebs_probe_plan(ebs_probe *probe, const ebs_probe_request *request, int cpu);
void ebs_probe_clear(ebs_probe *probe);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_probe, ebs_probe_clear)

/* The ID of the first event that its CPU has, or EBS_NONE. */
uint32_t ebs_probe_first_event(const ebs_probe *probe);

typedef void ebs_probe_visitor(void *context, const ebs_decoded_sample *sample);

/* Fills in `counts`. A sampling probe takes its first event alone, and has each sample visited. */
ebs_error *ebs_probe_run(ebs_probe *probe, ebs_workload *work, uint64_t rounds,
                         ebs_probe_visitor *visit, void *context);
