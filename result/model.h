/* What a result holds. Times are nanoseconds since the activity's start, in whole EBS_TICKs.
 * An ID is an index into the matching table. Names from the system are raw bytes, not always
 * UTF-8. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define EBS_FORMAT_VERSION 1
#define EBS_TICK 100
#define EBS_NONE UINT32_MAX /* no such ID, or the kernel did not tell */
#define EBS_NO_TIME INT64_MIN

enum {
    EBS_MAX_CPUS = 8192,
    EBS_MAX_EVENTS = 256,
    EBS_MAX_DEPTH = 1024
};

typedef struct {
    char *name;
    char *requested;
    char *encoding;
    bool is_clock; /* its weights are nanoseconds of CPU time */
    bool calibrated;
    bool user;   /* user code was sampled */
    bool kernel; /* kernel code was sampled */
    int precise;
} ebs_recorded_event;

typedef struct {
    char *name;
    uint32_t of; /* event IDs */
    uint32_t per;
} ebs_ratio;

/* What was known before the run. Its texts are UTF-8. */
typedef struct {
    char *ebs_version;
    char *activity; /* canonical XML */
    char *target;   /* the command line, "pid 12,13" or "system-wide" */
    char *host;
    char *kernel;
    char *architecture;
    char *processor;
    char *job; /* empty outside a batch job */
    int rank;  /* -1 outside MPI and Slurm */
    int64_t start_realtime_ns;
    int utc_offset_s;    /* of the recording's time zone, at the start */
    GArray *cpus;        /* of int, rising: the mask */
    GArray *online_cpus; /* of int, rising */
    GArray *events;      /* of ebs_recorded_event */
    GArray *ratios;      /* of ebs_ratio */
    int rate;
    bool whole_machine; /* every thread on the masked CPUs, not one application's */
    bool has_stacks;
    bool has_lifetimes; /* threads' births, parents and ends */
    bool has_switches;
    bool has_next_threads;
    bool has_wakers;
    bool has_switch_stacks;
} ebs_setup;

ebs_setup *ebs_setup_new(void); /* empty arrays, NULL texts, no rank */
void ebs_setup_free(ebs_setup *setup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_setup, ebs_setup_free)

typedef enum {
    EBS_STOP_NOT_YET, /* in a file: the recording was cut off, which `info` calls "error" */
    EBS_STOP_APPLICATION_EXIT,
    EBS_STOP_DURATION,
    EBS_STOP_MAX_SAMPLES,
    EBS_STOP_MAX_SIZE,
    EBS_STOP_INTERRUPTED,
    EBS_STOP_ERROR,
} ebs_stop_reason;

const char *ebs_stop_reason_name(ebs_stop_reason reason);

typedef struct {
    uint64_t samples;
    uint64_t estimated; /* the sum of the samples' weights, scaled for multiplexing */
    uint64_t counted;   /* read from the counter, scaled for multiplexing */
    uint64_t lost;      /* samples; known per event from Linux 6.0 */
    uint64_t throttles;
    uint64_t throttled_ns;
    uint64_t sample_after;   /* the last in force; the mean weight if still in frequency mode */
    double running_fraction; /* the share of the time that it had a counter */
} ebs_event_totals;

/* How the run stood at `time_ns`. */
typedef struct {
    int64_t time_ns;
    ebs_stop_reason stop_reason;
    uint64_t samples;
    uint64_t complete_stacks;
    uint64_t lost;         /* records of every kind */
    uint64_t lost_samples; /* those of `lost` that were in the sample rings */
    uint64_t stolen_ns;    /* that a hypervisor took from the masked CPUs while sampling */
    ebs_event_totals events[EBS_MAX_EVENTS];
} ebs_totals;

/* Counted, but in no sample. */
static inline uint64_t ebs_event_unsampled(const ebs_event_totals *totals)
{
    return totals->counted > totals->estimated ? totals->counted - totals->estimated : 0;
}

typedef enum {
    EBS_MODULE_ELF,
    EBS_MODULE_VDSO,
    EBS_MODULE_KERNEL,
    EBS_MODULE_JIT,     /* executable memory with no file, one module per process */
    EBS_MODULE_UNKNOWN, /* no known mapping, or a file that could not be read */
} ebs_module_kind;

typedef struct {
    ebs_module_kind kind;
    const char *path;     /* or "[kernel]", "[ext4]", "[vdso]", "[jit]", "[unknown]" */
    const char *name;     /* the last part of `path`; set by the reader */
    const char *build_id; /* hexadecimal, or empty */
    uint64_t size;        /* with `mtime_ns`, tells a change in a file with no build ID */
    int64_t mtime_ns;
} ebs_module;

typedef struct {
    uint32_t module;
    bool named;       /* false if it has no symbol */
    const char *name; /* demangled; without a symbol the reader makes it "libz.so.1+0x2f40" */
    uint64_t start;   /* 0 for all of a module's addresses that are in no known function */
} ebs_function;

typedef struct {
    uint32_t function;
    uint64_t address; /* in an ELF file's own tables; a caller's is its return address less 1 */
} ebs_frame;

/* A stack is its innermost node. The first three nodes are roots, and have no frame. */
enum {
    EBS_ROOT_WHOLE,     /* reaches an entry point */
    EBS_ROOT_TRUNCATED, /* cut short: its outer callers are not known */
    EBS_ROOT_LEAF_ONLY, /* no stack was taken */
    EBS_ROOT_COUNT,
};

typedef struct {
    uint32_t parent; /* always a lower ID */
    uint32_t frame;
} ebs_stack_node;

/* A lifetime, not a TID. */
typedef struct {
    uint32_t id;
    int32_t pid;
    int32_t tid;
    uint32_t process;  /* the ID of its process's first thread */
    uint32_t parent;   /* the thread that made it, or EBS_NONE */
    const char *name;  /* the last one that it had */
    const char *label; /* "701.2"; set by the reader */
    int priority;      /* the nice value, when first seen */
    bool foreign;      /* not profiled; known only as the next thread or a waker of one that is */
    int64_t start_ns;  /* EBS_NO_TIME if it was there before; negative never */
    int64_t end_ns;    /* EBS_NO_TIME if it outlived the recording */
    int64_t unrecorded_cpu_ns; /* used before ebs attached, in the delay and in pauses */
} ebs_thread;

typedef struct {
    int64_t time_ns;
    uint64_t weight; /* the events that it stands for; the reader scales it for multiplexing */
    uint32_t thread;
    uint32_t stack;
    uint32_t event;
    int32_t cpu;
} ebs_sample;

/* A stretch in which sampling was on. */
typedef struct {
    int64_t start_ns;
    int64_t end_ns;
} ebs_window;

typedef enum {
    EBS_LOST_SAMPLES,
    EBS_LOST_SWITCHES,
    EBS_LOST_MAPPINGS
} ebs_gap_kind;

/* A stretch in which one CPU's records were lost. */
typedef struct {
    ebs_gap_kind kind;
    int32_t cpu;
    int64_t start_ns;
    int64_t end_ns;
    uint64_t records;
} ebs_gap;

typedef struct {
    uint32_t event;
    int64_t time_ns;
    uint64_t sample_after; /* 0 for frequency mode */
} ebs_period_change;

#define EBS_WOKEN_BY_INTERRUPT (EBS_NONE - 1)
#define EBS_IDLE (EBS_NONE - 1)            /* as a next thread: the CPU went idle */
#define EBS_OTHER_NAMESPACE (EBS_NONE - 2) /* a thread that has no TID where ebs ran */

static inline bool ebs_is_thread_id(uint32_t id)
{
    return id < EBS_OTHER_NAMESPACE;
}

/* What the collector writes about a thread; readers get spans instead (result/spans.h). */
typedef enum {
    EBS_SWITCHED_IN,
    EBS_PREEMPTED,     /* switched out while it could run; `other` ran next */
    EBS_BLOCKED,       /* switched out to wait; `other` ran next */
    EBS_EXITED,        /* left its CPU for good; `other` ran next */
    EBS_WOKEN,         /* by `other` */
    EBS_FOUND_RUNNING, /* the next four give its state where its record begins */
    EBS_FOUND_PREEMPTED,
    EBS_FOUND_WAITING,
    EBS_FOUND_UNKNOWN,
    EBS_LEFT_RECORD, /* sampling was turned off */
    EBS_TRANSITION_KINDS,
} ebs_transition_kind;

typedef struct {
    int64_t time_ns; /* rising for each thread, and nearly so overall */
    uint32_t thread;
    uint32_t other;
    uint32_t stack; /* where it was switched out, or EBS_NONE */
    int16_t cpu;    /* -1 where there is none */
    uint8_t kind;   /* an ebs_transition_kind */
} ebs_transition;
