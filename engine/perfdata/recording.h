/* What a perf.data file says about itself, and where its records lie. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "pmu/perf_file.h"

#define EBS_PERF_KERNEL "[kernel.kallsyms]" /* what perf calls the kernel itself */

typedef struct {
    struct perf_event_attr attr; /* zeros past the size that the file's perf knew */
    char *name;                  /* NULL if the file does not say */
    uint32_t group;              /* from 1; 0 if it is in none */
} ebs_perf_event;

/* One opening of an event, which has an ID of its own. */
typedef struct {
    uint64_t id;
    uint32_t event;
    int32_t cpu; /* -1 if not known */
} ebs_perf_opening;

/* A run of records. `perf record --threads` writes several, each in a file of its own. */
typedef struct {
    GMappedFile *file;
    size_t offset;
    size_t size;
} ebs_perf_part;

typedef enum {
    EBS_PERF_WHOLE,
    EBS_PERF_UNFINISHED,        /* perf did not get to complete the header */
    EBS_PERF_CUT,               /* the file ends among the records */
    EBS_PERF_CUT_AFTER_RECORDS, /* it ends among the features */
} ebs_perf_state;

typedef struct {
    char *name; /* of the file, for messages */
    uint64_t size;
    int64_t mtime_ns;
    ebs_perf_state state;
    GArray *parts;        /* of ebs_perf_part */
    GArray *events;       /* of ebs_perf_event */
    GHashTable *openings; /* from a pointer to an ID, to its ebs_perf_opening */

    /* From the features. A text is NULL, and a number 0, if the file does not say. */
    char *host;
    char *kernel_release;
    char *perf_version;
    char *architecture;
    char *processor;
    char *cpu_id;
    GPtrArray *command_line;
    GHashTable *build_ids; /* from a path to hexadecimal */
    GHashTable *pmus;      /* from an attribute's type to a name */
    uint32_t cpu_count;
    int64_t realtime_offset_ns; /* add it to a record's time to get the time of day */
    bool from_simpleperf;
    bool from_perf_stat;
    bool in_folder; /* more records are in files beside this one */
    unsigned damaged_features;
} ebs_perf_recording;

ebs_perf_recording *ebs_perf_recording_new(const char *name);
void ebs_perf_recording_free(ebs_perf_recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_perf_recording, ebs_perf_recording_free)

static inline ebs_perf_event *ebs_perf_event_at(const ebs_perf_recording *recording, size_t index)
{
    return &g_array_index(recording->events, ebs_perf_event, index);
}

/* Adds an event from an attribute of any size, and `id_count` IDs. Neither need be aligned. */
void ebs_perf_add_event(ebs_perf_recording *recording, const uint8_t *attr, size_t attr_size,
                        const uint8_t *ids, size_t id_count);

static inline ebs_perf_opening *ebs_perf_opening_of(const ebs_perf_recording *recording,
                                                    uint64_t id)
{
    return g_hash_table_lookup(recording->openings, &id);
}

/* Whether perf started the program, and recorded that alone. */
bool ebs_perf_launched_program(const ebs_perf_recording *recording);

/* The index of the event that wrote one of the kernel's records, or -1 if no event has its ID. */
int ebs_perf_event_of(const ebs_perf_recording *recording, const struct perf_event_header *record);

static inline bool ebs_perf_is_from_guest(const struct perf_event_header *record)
{
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    return mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
}
