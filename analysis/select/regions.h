/* A result's regions, put together from its marks. Each has one thread, or is a phase of the whole
 * run; a thread's own regions count as nested in the phase. */
#pragma once

#include "result/reader.h"

typedef enum {
    EBS_REGION_WHOLE,
    EBS_REGION_CUT,         /* its start or its end lies outside the recording */
    EBS_REGION_NEVER_ENDED, /* its thread or the program ended first */
} ebs_region_status;

/* One instance. */
typedef struct {
    int64_t start_ns;
    int64_t end_ns;
    uint32_t thread; /* EBS_NONE for a phase */
    uint32_t name;   /* its place among the names */
    uint32_t parent; /* the place of the one that it is in, on the same track; or EBS_NONE */
    uint8_t status;  /* an ebs_region_status */
    uint8_t depth;
    bool ended_twice; /* an end with no region open came next */
    bool is_chosen;   /* it, or one that it is in */
} ebs_region;

typedef struct {
    GPtrArray *names; /* they live as long as the result */
    /* By thread ID, and last for the phases: NULL, or an array of ebs_region by start. */
    GPtrArray *tracks;
    uint64_t stray_ends; /* that came before any region of their thread */
} ebs_region_index;

/* Has at least the regions that overlap the range, with their true ends. */
ebs_region_index *ebs_region_index_new(ebs_result *result, int64_t from_ns, int64_t to_ns);
void ebs_region_index_free(ebs_region_index *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_region_index, ebs_region_index_free)

/* Chooses the regions that have one of `names` (NULL for any), overlap `range` and are on one of
 * `threads`. Unless `slowest` is 0, only that many of them, or with `is_pct` that share. */
typedef struct {
    char *const *names;
    double slowest;
    bool is_pct;
} ebs_region_choice;

void ebs_region_index_choose(ebs_region_index *index, const ebs_region_choice *choice,
                             const bool *threads, ebs_window range);

/* Where a thread is at some moment. */
typedef struct {
    uint32_t name; /* of the innermost region, or EBS_NONE */
    bool is_chosen;
    int64_t until_ns; /* nothing changes before then */
} ebs_region_place;

ebs_region_place ebs_region_index_find(const ebs_region_index *index, uint32_t thread,
                                       int64_t time_ns);

#define EBS_NO_REGION "[no region]"

static inline const char *ebs_region_name(const ebs_region_index *index, uint32_t name)
{
    return name == EBS_NONE ? EBS_NO_REGION : index->names->pdata[name];
}

/* "never ended", "cut", "ended twice", or NULL. */
const char *ebs_region_flaw(const ebs_region *region);
