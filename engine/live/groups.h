/* The groups of events that a plan needs, and their attributes. */
#pragma once

#include "engine/live/generation.h"

typedef enum {
    EBS_GROUP_MAPPINGS, /* mappings, names, forks and exits */
    EBS_GROUP_SWITCHES,
    EBS_GROUP_TRACEPOINT,
    EBS_GROUP_SWITCH_STACKS,
    EBS_GROUP_WAKER_STACKS,
    EBS_GROUP_SAMPLES, /* the only kind that is off during a delay or a pause */
} ebs_group_role;

/* The first generation has a slot to itself, and later ones use the other two in turn. */
enum {
    EBS_GROUP_SLOTS = 3
};

/* What can change during a run. */
typedef struct {
    uint64_t periods[EBS_MAX_EVENTS]; /* 0 for frequency mode */
    size_t copy;
    int bpf_program; /* 0 for none */
} ebs_tuning;

typedef struct {
    ebs_group_role role;
    uint32_t number;                  /* in the plan, for sampled events */
    const ebs_tracepoint *tracepoint; /* for the two kinds that have one */
    unsigned first_slot;              /* of its EBS_GROUP_SLOTS in a task's openings */
    ebs_generation *current;
    ebs_generation *next;    /* being opened, and still off */
    ebs_generation *retired; /* off, and being closed */
    ebs_generation *spare;   /* off, and kept open */
    int64_t rest_until_ns;   /* it takes no new generation before this */
    int64_t next_started_ns;
} ebs_live_group;

/* An array of ebs_live_group, with no generations yet. */
GArray *ebs_groups_plan(const ebs_plan *plan);

ebs_generation *ebs_group_make_generation(const ebs_live_group *group, const ebs_plan *plan,
                                          const ebs_tuning *tuning, GHashTable *streams);

/* Whether this generation of the group is the one that `tuning` would give. */
bool ebs_group_is_tuned(const ebs_live_group *group, const ebs_generation *generation,
                        const ebs_plan *plan, const ebs_tuning *tuning);

/* Whether the event's value follows from its rate during the run. */
static inline bool ebs_is_measured(const ebs_planned_event *planned)
{
    return planned->calibrated && planned->event->kind != EBS_EVENT_CLOCK;
}

/* The period of a member, or 0 in frequency mode. */
static inline uint64_t ebs_member_period(const ebs_member *member)
{
    return member->attr.freq ? 0 : member->attr.sample_period;
}
