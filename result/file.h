/* Within result/: what the reader knows about its file, which all the decoders share. */
#pragma once

#include "result/chunk.h"
#include "result/segments.h"

/* A name that a frame was given after its segment's tables were written. */
typedef struct {
    uint32_t frame;
    uint32_t line;
    uint64_t start;
    const char *name;
    const char *file;
} ebs_renaming;

struct ebs_result_file {
    /* These hold for the whole run. A copy (ebs_result_copy) borrows them from `original`. */
    ebs_result *original;
    ebs_input *input;
    GArray *segments;       /* of ebs_segment */
    GHashTable *module_ids; /* from a module's identity, as a text */
    /* Where older segments were dropped, the file's thread IDs have holes and the reader's none. */
    GArray *carried_threads; /* of uint32_t, rising: the file's IDs of the reader's first threads */
    uint32_t first_new_thread; /* the file's ID of the one after those */
    size_t command_line_bytes;
    bool switches_follow; /* the last tables announced a chunk of switches */
    bool online[EBS_MAX_CPUS];
    bool masked[EBS_MAX_CPUS];

    GStringChunk *strings;
    GPtrArray *watches; /* of ebs_segment_watch */
    bool without_stacks;
    uint32_t listed; /* the segment whose chunks are in `chunks`, or EBS_NONE */
    GArray *chunks;  /* of ebs_chunk */

    /* Of the segment at hand. */
    uint32_t loaded;         /* which that is, or EBS_NONE */
    GArray *modules;         /* of uint32_t: the result's ID for each of the segment's */
    GArray *last_starts;     /* of uint64_t, likewise: that of its last function */
    GArray *depths;          /* of uint16_t, by stack ID */
    uint32_t frames_used;    /* by stack nodes so far */
    uint32_t functions_used; /* by frames so far */
    GPtrArray *paths;        /* of the mappings, in order of first use */
    struct ebs_address_log *mappings;
    GArray *variables; /* of ebs_variable; by process and start once the segment is loaded */
};

static inline ebs_segment *ebs_file_segment(const ebs_result *result, uint32_t index)
{
    return &g_array_index(result->file->segments, ebs_segment, index);
}

/* A copy of `text` that lives as long as the result; equal texts get one. */
static inline const char *ebs_file_text(const ebs_result *result, const char *text)
{
    return g_string_chunk_insert_const(result->file->strings, text);
}

uint32_t ebs_file_carried_thread(const struct ebs_result_file *file, uint64_t id);

/* The reader's ID for one of the file's, or EBS_NONE if there is no such thread. */
static inline uint32_t ebs_file_thread(const ebs_result *result, uint64_t id)
{
    const struct ebs_result_file *file = result->file;
    if (G_UNLIKELY(id < file->first_new_thread))
        return ebs_file_carried_thread(file, id);
    id = id - file->first_new_thread + file->carried_threads->len;
    return id < result->threads->len ? (uint32_t)id : EBS_NONE;
}

/* Reads what ebs_put_id wrote for a thread or a marker. A thread that ended in a dropped segment
 * becomes EBS_NONE. */
static inline uint32_t ebs_get_thread(const ebs_result *result, ebs_cursor *cursor)
{
    uint32_t id = ebs_get_id(cursor, EBS_OTHER_NAMESPACE);
    if (!ebs_is_thread_id(id))
        return id;
    uint32_t own = ebs_file_thread(result, id);
    if (own == EBS_NONE && id >= result->file->first_new_thread)
        ebs_cursor_fail(cursor);
    return own;
}

/* Whether a record may name this CPU. Only an imported one may have none. */
static inline bool ebs_file_has_cpu(const ebs_result *result, const bool *cpus, int32_t cpu)
{
    return cpu < 0 ? *result->setup->imported_from : cpus[cpu];
}

void ebs_file_sort_gaps(ebs_result *result);
void ebs_file_mark_switches_lost(ebs_result *result, int64_t start_ns, int64_t end_ns);

/* Notes the damage on the result. */
void ebs_file_skip_chunk(ebs_result *result, const ebs_chunk *chunk);
