/* Weights summed in a tree. Each root is a group, such as a thread; below it hang places in the
 * code, side by side or as a call tree. A node has sums for each of the ledger's series. */
#pragma once

#include "result/model.h"

typedef struct {
    uint64_t self;
    uint64_t total;
    uint64_t samples;       /* in `self` */
    uint64_t total_samples; /* in `total` */
    double squares;         /* of the weights in `self` that were sampled, not measured */
} ebs_sums;

typedef struct {
    uint32_t parent; /* a lower ID, or EBS_NONE */
    uint32_t label;
} ebs_node;

typedef struct {
    uint32_t series;
    uint32_t count;
    uint32_t capacity;
    ebs_node *nodes;
    ebs_sums *sums;
    uint32_t *slots;  /* a hash table of node IDs, twice the capacity */
    uint32_t *visits; /* by node: the last path that added to its total */
    uint32_t paths;
    GArray *last_nodes; /* by label: where a flat path last found it */
} ebs_ledger;

ebs_ledger *ebs_ledger_new(uint32_t series);
void ebs_ledger_free(ebs_ledger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_ledger, ebs_ledger_free)

/* Removes every node. */
void ebs_ledger_empty(ebs_ledger *ledger);

/* Finds or makes a node. */
uint32_t ebs_ledger_node(ebs_ledger *ledger, uint32_t parent, uint32_t label);

/* Finding a node and its sums takes three cache misses, one after the other. Before many are found,
 * this lets their misses overlap. */
void ebs_ledger_prefetch(const ebs_ledger *ledger, const ebs_node *wanted, size_t count);

/* A node's sums, by series. Making a node may move them. */
static inline ebs_sums *ebs_ledger_sums(const ebs_ledger *ledger, uint32_t node)
{
    return &ledger->sums[(size_t)node * ledger->series];
}

void ebs_sums_add(ebs_sums *sum, const ebs_sums *more);

/* These take a stack's labels, the leaf first, and what was seen there in each series' `self`.
 * Both add it to the group too. In a flat list, a place counts once however often it recurs. */
void ebs_ledger_add_flat(ebs_ledger *ledger, uint32_t group, const uint32_t *path, size_t length,
                         const ebs_sums *own);
void ebs_ledger_add_calls(ebs_ledger *ledger, uint32_t group, const uint32_t *path, size_t length,
                          const ebs_sums *own);

/* Adds to the total of one node below `parent`, and to its self if `is_self`. Returns the node. */
uint32_t ebs_ledger_add_below(ebs_ledger *ledger, uint32_t parent, uint32_t label,
                              const ebs_sums *own, bool is_self);

/* At most how many nodes ebs_ledger_invert would make, found without making them. */
double ebs_ledger_count_inverted(const ebs_ledger *calls);

/* The bottom-up tree of a top-down one: each place with weight of its own, and below it its
 * callers, with the parts of that place's self and total that came through them. */
ebs_ledger *ebs_ledger_invert(const ebs_ledger *calls);
