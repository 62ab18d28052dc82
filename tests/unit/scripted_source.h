/* A source whose records are a test's calls. Times are in microseconds, and every task is its own
 * process unless a PID is given. */
#pragma once

#include "engine/recorder/recorder.h"
#include "result/reader.h"

typedef struct {
    ebs_setup *setup;
    ebs_notices *notices;
    ebs_machine machine; /* knows nothing, unless the test fills it in */
    ebs_recorder *recorder;
    int fd;
    ebs_result *result;
} script;

/* A recording of one event and of switches on two CPUs. Change the setup, then start it. */
script *script_new(void);
void script_start(script *self, ebs_recorder_options options);
void script_free(script *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(script, script_free)

/* Completes the result, and reads it. */
ebs_result *script_finish(script *self, int64_t time_us);

ebs_sample_id script_origin(int64_t time_us, int cpu, pid_t tid);
void script_exec(script *self, int64_t time_us, pid_t tid, const char *name);
void script_fork(script *self, int64_t time_us, pid_t pid, pid_t tid, pid_t parent);
void script_exit(script *self, int64_t time_us, int cpu, pid_t tid);
void script_map(script *self, int64_t time_us, pid_t tid, uint64_t start, const char *path);
bool script_sample(script *self, int64_t time_us, int cpu, pid_t tid, uint64_t ip);

/* Both records of a whole CPU's switch. */
void script_switch(script *self, int64_t time_us, int cpu, pid_t from, pid_t to);

/* These give one line for each entry, and live as long as the script.
 *   threads: "LABEL NAME START..END"    samples: "LABEL MODULE"    spans: "KIND START..END" */
const char *script_threads(script *self);
const char *script_samples(script *self);
const char *script_spans(script *self, const char *label);
