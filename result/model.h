/* What a result holds. Times are nanoseconds since the activity's start, in whole EBS_TICKs.
 * An ID is an index into the matching table. Names from the system are raw bytes, not always
 * UTF-8.
 *
 * A result is a run of segments: stretches of time that can each be read alone. Events and threads
 * keep their IDs throughout. Functions, frames and stacks are numbered anew in each segment. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define EBS_FORMAT_VERSION 2
#define EBS_TICK 100
#define EBS_NONE UINT32_MAX /* no such ID, or the kernel did not tell */
#define EBS_NO_TIME INT64_MIN

enum {
    EBS_MAX_CPUS = 8192,
    EBS_MAX_EVENTS = 256,
    EBS_MAX_DEPTH = 1024
};

/* One bit for each ebs_field (result/fields.h). */
typedef uint32_t ebs_field_set;

typedef struct {
    char *name;
    char *requested;
    char *encoding;
    bool is_clock; /* its weights are nanoseconds of CPU time */
    bool calibrated;
    bool user;   /* user code was sampled */
    bool kernel; /* kernel code was sampled */
    int precise;
    bool counted_only;    /* it has counts, or values in its group's samples, but no samples */
    int group;            /* the events of one group share a number from 1; 0 if it is in none */
    ebs_field_set fields; /* that its samples may carry */
    char *pmu;            /* "cpu_core"; empty or NULL if not known */
    GBytes *attr;         /* its perf_event_attr, of any size; NULL if not known */
} ebs_recorded_event;

typedef struct {
    char *name;
    uint32_t of; /* event IDs */
    uint32_t per;
} ebs_ratio;

/* Its formula (base/formula.h) stands alone: the operands are names of the result's events, and
 * "elapsed". */
typedef struct {
    char *name;
    char *formula;
    char *unit;   /* these three are empty where it has none */
    char *parent; /* the metric that it is a part of */
    char *description;
} ebs_metric;

/* An array of ebs_metric that owns their texts. Each metric is followed by its parts. */
GArray *ebs_metrics_new(void);

/* What was known before the run. Its texts are UTF-8. */
typedef struct {
    char *ebs_version;
    char *activity; /* canonical XML */
    char *target;   /* the command line, "pid 12,13" or "system-wide" */
    char *host;
    char *kernel;
    char *architecture;
    char *processor;
    char *cpu_id;        /* as perf spells it: "GenuineIntel-6-55-4" */
    char *imported_from; /* "perf 6.1"; empty if ebs recorded it */
    char *job;           /* empty outside a batch job */
    int rank;            /* -1 outside MPI and Slurm */
    int64_t start_realtime_ns;
    int64_t start_clock_ns; /* the same moment on the clock of the kernel's records */
    int utc_offset_s;       /* of the recording's time zone, at the start */
    GArray *cpus;           /* of int, rising: the mask */
    GArray *online_cpus;    /* of int, rising */
    GArray *events;         /* of ebs_recorded_event */
    GArray *metrics;        /* of ebs_metric */
    GArray *ratios;         /* of ebs_ratio: the metrics that are plain ratios; set by the reader */
    int rate;
    bool whole_machine; /* every thread on the masked CPUs, not one application's */
    bool has_stacks;
    bool has_lifetimes; /* threads' births, parents and ends */
    bool has_switches;
    bool has_next_threads;
    bool has_wakers;
    bool has_switch_stacks;
    bool has_waker_stacks;
    bool has_wait_addresses;
    bool has_mappings;
    bool has_counts;
    bool has_cgroups;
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
    EBS_STOP_ROTATION, /* the run went on in another part */
    EBS_STOP_SNAPSHOT, /* the run went on, and this is a copy */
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
    uint32_t line;    /* in `file` */
    uint64_t address; /* in an ELF file's own tables; a caller's is its return address less 1 */
    /* These are NULL unless no debug information will be there later: a JIT's code has the first,
     * and a container's has both. */
    const char *file;
    /* For each function inlined here, the innermost first: "NAME\tFILE\tLINE\n", with the place of
     * its call. */
    const char *inlined;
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
    /* These are the last that it had, or NULL if not known. */
    const char *command_line; /* on a process's first thread, with spaces between the arguments */
    const char *cgroup;       /* "/system.slice/nginx.service" */
} ebs_thread;

typedef enum {
    EBS_MAPPED,       /* hides whatever the process had at these addresses */
    EBS_SPACE_COPIED, /* by a fork: the process begins with the mappings of process `other` */
    EBS_SPACE_EMPTIED /* by an exec */
} ebs_mapping_kind;

/* A change to a process's address space. The members after `other` are for EBS_MAPPED alone. */
typedef struct {
    int64_t time_ns;
    ebs_mapping_kind kind;
    uint32_t process;    /* the ID of its first thread; EBS_NONE for the kernel */
    uint32_t other;      /* for EBS_MAPPED, the thread whose stack this is, or EBS_NONE */
    uint32_t protection; /* PROT_READ, PROT_WRITE and PROT_EXEC */
    bool shared;
    uint64_t start;
    uint64_t size;
    uint64_t offset;  /* in the file */
    uint64_t bias;    /* a run-time address, less this, is the address that a frame holds */
    const char *path; /* as its module has it; or "[heap]", "[stack]", "//anon" */
} ebs_recorded_mapping;

/* The name of data that a sample touched or a thread waited on. Each segment has its own. */
typedef struct {
    int64_t time_ns;  /* from when it holds */
    uint32_t process; /* the ID of its first thread; EBS_NONE for the kernel */
    uint32_t module;
    uint64_t start; /* at run time */
    uint64_t size;
    uint64_t file_address; /* of its start, in the ELF file's own tables */
    const char *name;
} ebs_variable;

typedef struct {
    int64_t time_ns;
    uint64_t weight; /* the events that it stands for; the reader scales it for multiplexing */
    uint32_t thread;
    uint32_t stack;
    uint32_t event;
    int32_t cpu;                            /* -1 if an imported file does not say */
    const struct ebs_sample_fields *fields; /* result/fields.h; NULL if it has none */
} ebs_sample;

/* What one counter counted from `start_ns` to `end_ns`. No two counts of one repeat overlap, so
 * they can be summed. */
typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    uint32_t event;
    uint32_t thread; /* EBS_NONE for all */
    int32_t cpu;     /* -1 for all */
    uint32_t repeat; /* which run of the command, from 0 */
    uint64_t value;  /* not scaled */
    uint64_t enabled_ns;
    uint64_t running_ns;
} ebs_recorded_count;

typedef enum {
    EBS_MARK_BEGIN,
    EBS_MARK_END, /* of the thread's innermost open region; needs no name */
    EBS_MARK_INSTANT,
} ebs_mark_kind;

typedef struct {
    int64_t time_ns; /* rising for each thread */
    uint32_t thread; /* EBS_NONE for a mark on the whole run */
    ebs_mark_kind kind;
    const char *name;
    /* The region was open already when ebs began to look, or still open when it stopped. */
    bool unseen;
} ebs_mark;

/* A stretch in which sampling was on. */
typedef struct {
    int64_t start_ns;
    int64_t end_ns;
} ebs_window;

typedef enum {
    EBS_LOST_SAMPLES,
    EBS_LOST_SWITCHES,
    EBS_LOST_MAPPINGS,
    EBS_LOST_MARKS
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

/* What a hypervisor took from the masked CPUs at some time within a stretch. */
typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    uint64_t ns;
} ebs_stolen_time;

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
    EBS_FOUND_WAITING, /* `other` holds the lock that it waits for, if that is known */
    EBS_FOUND_UNKNOWN,
    EBS_LEFT_RECORD, /* sampling was turned off */
    EBS_TRANSITION_KINDS,
} ebs_transition_kind;

typedef struct {
    int64_t time_ns; /* rising for each thread, and nearly so overall */
    uint32_t thread;
    uint32_t other;
    uint32_t stack; /* where it was switched out; for EBS_WOKEN, the waker's; or EBS_NONE */
    int16_t cpu;    /* -1 where there is none */
    uint8_t kind;   /* an ebs_transition_kind */
    /* For EBS_BLOCKED and EBS_FOUND_WAITING. */
    bool uninterruptible; /* the kernel's state D */
    uint64_t address;     /* of the futex that it waits on, or 0 */
} ebs_transition;
