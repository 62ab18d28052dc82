/* The layouts of the kernel's records, as ebs asks for them. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Every event asks for these two, and for `sample_id_all`. A tracepoint that is traced, not
 * sampled, adds PERF_SAMPLE_RAW. */
#define EBS_TRACE_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

/* A sampled event asks for these, and may add a period, a call chain, registers and stack. */
#define EBS_SAMPLE_FIELDS (EBS_TRACE_FIELDS | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP)

/* The task that was on the CPU. An ID is 0 outside ebs's PID namespace, and -1 once released. */
typedef struct {
    int32_t pid;
    int32_t tid;
    uint64_t time;
} ebs_record_origin;

typedef struct {
    struct perf_event_header header;
    int32_t pid;
    int32_t tid;
    uint64_t start;
    uint64_t length;
    uint64_t file_offset;
    uint32_t major;
    uint32_t minor;
    uint64_t inode;
    uint64_t generation;
    uint32_t protection;
    uint32_t flags;
    char path[];
} ebs_mmap_record;

typedef struct {
    struct perf_event_header header;
    int32_t pid;
    int32_t tid;
    char name[];
} ebs_comm_record;

/* A fork or an exit. */
typedef struct {
    struct perf_event_header header;
    int32_t pid;
    int32_t parent_pid;
    int32_t tid;
    int32_t parent_tid;
} ebs_task_record;

typedef struct {
    struct perf_event_header header;
    int32_t other_pid;
    int32_t other_tid;
} ebs_cpu_switch_record;

typedef struct {
    struct perf_event_header header;
    uint64_t id;
    uint64_t count;
} ebs_lost_record;

typedef struct {
    struct perf_event_header header;
    uint64_t time;
    uint64_t id;
} ebs_throttle_record;

typedef struct {
    struct perf_event_header header;
    ebs_record_origin origin;
    uint32_t raw_size;
    uint8_t raw[];
} ebs_trace_record;

typedef struct {
    struct perf_event_header header;
    uint64_t id;
    uint64_t ip;
    ebs_record_origin origin;
    uint64_t rest[];
} ebs_sample_record;

/* Where a record's ebs_record_origin is, in a ring of sampled events or in another. */
static inline size_t ebs_record_origin_offset(const struct perf_event_header *header, bool sampled)
{
    if (header->type == PERF_RECORD_SAMPLE)
        return sampled ? offsetof(ebs_sample_record, origin) : offsetof(ebs_trace_record, origin);
    return header->size - sizeof(ebs_record_origin) - (sampled ? sizeof(uint64_t) : 0);
}
