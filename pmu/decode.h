/* Decodes the kernel's records by the attribute of the event that wrote them. It serves both live
 * rings and perf.data files, so it trusts no length in a record. A record must be aligned to 8
 * bytes, and have `header.size` bytes that can be read. Nothing is copied: pointers lead into it.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Where and when a record was written. A field that the event did not ask for is -1 in `pid`,
 * `tid` and `cpu`, and 0 in the others. */
typedef struct {
    int32_t pid;
    int32_t tid;
    int32_t cpu;
    uint64_t time;
    uint64_t id; /* of the event that was opened, also in a child that inherited it */
} ebs_sample_id;

/* The counters that PERF_SAMPLE_READ or read() gave; see ebs_read_value_at. */
typedef struct {
    size_t count;
    uint64_t time_enabled;
    uint64_t time_running;
    const uint64_t *first;
    size_t stride;  /* these three count words */
    size_t id_at;   /* 0 if there are no IDs */
    size_t lost_at; /* 0 if there are no counts of losses */
} ebs_read_values;

typedef struct {
    uint64_t value;
    uint64_t id;
    uint64_t lost;
} ebs_read_value;

static inline ebs_read_value ebs_read_value_at(const ebs_read_values *values, size_t i)
{
    const uint64_t *entry = values->first + i * values->stride;
    return (ebs_read_value){entry[0], values->id_at ? entry[values->id_at] : 0,
                            values->lost_at ? entry[values->lost_at] : 0};
}

/* A field that the event did not ask for is 0 or NULL. */
typedef struct {
    ebs_sample_id origin;
    uint64_t ip;
    unsigned mode; /* PERF_RECORD_MISC_KERNEL, _USER and so on */
    bool exact_ip; /* the hardware gave `ip`, so it may be older than `registers` */
    uint64_t period;
    ebs_read_values values;

    const uint64_t *kernel_chain; /* innermost first, without the context markers */
    size_t kernel_length;
    const uint64_t *user_chain;
    size_t user_length;
    bool exact_chain; /* for a source to set if `user_chain` is no mere walk of frame pointers */
    uint64_t register_mask;
    const uint64_t *registers; /* those in the mask, or NULL */
    bool is_32_bit;            /* the code that `registers` are of */
    const uint8_t *stack;
    size_t stack_size;      /* really copied */
    size_t stack_requested; /* the room that the record has for it */

    const uint8_t *raw; /* a tracepoint's fields */
    size_t raw_size;
    const struct perf_branch_entry *branches; /* newest first */
    size_t branch_count;

    uint64_t address;     /* of the data */
    uint64_t latency;     /* what perf calls the weight; in cycles for a load */
    uint64_t data_source; /* a union perf_mem_data_src */
    uint64_t physical_address;
    uint64_t cgroup;
} ebs_decoded_sample;

/* Decodes a PERF_RECORD_SAMPLE. False if the record is too short for what it claims to hold. */
bool ebs_decode_sample(const struct perf_event_attr *attr, const struct perf_event_header *record,
                       ebs_decoded_sample *sample);

/* Reads only the origin: from a sample's first fields, or from the trailer that `sample_id_all`
 * adds to any other record. False if the record is too short. */
bool ebs_decode_sample_id(const struct perf_event_attr *attr,
                          const struct perf_event_header *record, ebs_sample_id *origin);

/* The bytes that `sample_id_all` adds to every record but a sample. */
size_t ebs_sample_id_size(const struct perf_event_attr *attr);

/* Decodes `size` bytes in an event's `read_format`. False if they are too few. */
bool ebs_decode_read_values(uint64_t read_format, const uint64_t *words, size_t size,
                            ebs_read_values *values);
