#include "analysis/profile/ledger.h"

#include <string.h>

enum {
    FIRST_CAPACITY = 256
};

static inline size_t first_index(const ebs_ledger *ledger, uint32_t parent, uint32_t label)
{
    return (((uint64_t)parent << 32 | label) * UINT64_C(0x9e3779b97f4a7c15)) >>
           __builtin_clzll((size_t)ledger->capacity * 2 - 1);
}

/* GHashTable would do, but this is the inner loop of every report and takes a third the memory. */
static inline uint32_t *find_slot(const ebs_ledger *ledger, uint32_t parent, uint32_t label)
{
    size_t mask = (size_t)ledger->capacity * 2 - 1, index = first_index(ledger, parent, label);
    for (;; index = (index + 1) & mask) {
        uint32_t node = ledger->slots[index];
        if (node == EBS_NONE ||
            (ledger->nodes[node].parent == parent && ledger->nodes[node].label == label))
            return &ledger->slots[index];
    }
}

static void reserve(ebs_ledger *ledger, uint32_t capacity)
{
    ledger->capacity = capacity;
    ledger->nodes = g_renew(ebs_node, ledger->nodes, capacity);
    ledger->sums = g_renew(ebs_sums, ledger->sums, (size_t)capacity * MAX(ledger->series, 1));
    ledger->visits = g_renew(uint32_t, ledger->visits, capacity);
    ledger->slots = g_renew(uint32_t, ledger->slots, (size_t)capacity * 2);
    memset(ledger->slots, 0xff, (size_t)capacity * 2 * sizeof *ledger->slots);
    for (uint32_t node = 0; node < ledger->count; node++)
        *find_slot(ledger, ledger->nodes[node].parent, ledger->nodes[node].label) = node;
}

ebs_ledger *ebs_ledger_new(uint32_t series)
{
    ebs_ledger *ledger = g_new0(ebs_ledger, 1);
    ledger->series = series;
    ledger->nodes = g_new0(ebs_node, FIRST_CAPACITY);
    ledger->sums = g_new0(ebs_sums, (size_t)FIRST_CAPACITY * MAX(series, 1));
    ledger->last_nodes = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    reserve(ledger, FIRST_CAPACITY);
    return ledger;
}

void ebs_ledger_free(ebs_ledger *ledger)
{
    if (!ledger)
        return;
    g_free(ledger->nodes);
    g_free(ledger->sums);
    g_free(ledger->slots);
    g_free(ledger->visits);
    g_array_unref(ledger->last_nodes);
    g_free(ledger);
}

void ebs_ledger_empty(ebs_ledger *ledger)
{
    ledger->count = 0;
    reserve(ledger, FIRST_CAPACITY);
}

uint32_t ebs_ledger_node(ebs_ledger *ledger, uint32_t parent, uint32_t label)
{
    if (ledger->count == ledger->capacity)
        reserve(ledger, ledger->capacity * 2);
    uint32_t *slot = find_slot(ledger, parent, label);
    if (*slot == EBS_NONE) {
        *slot = ledger->count++;
        ledger->nodes[*slot] = (ebs_node){parent, label};
        ledger->visits[*slot] = 0;
        memset(ebs_ledger_sums(ledger, *slot), 0, ledger->series * sizeof(ebs_sums));
    }
    return *slot;
}

void ebs_ledger_prefetch(const ebs_ledger *ledger, const ebs_node *wanted, size_t count)
{
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&ledger->slots[first_index(ledger, wanted[i].parent, wanted[i].label)]);
    for (size_t i = 0; i < count; i++) {
        uint32_t node = ledger->slots[first_index(ledger, wanted[i].parent, wanted[i].label)];
        node = node == EBS_NONE ? 0 : node;
        __builtin_prefetch(&ledger->nodes[node]);
        __builtin_prefetch(ebs_ledger_sums(ledger, node));
    }
}

void ebs_sums_add(ebs_sums *sum, const ebs_sums *more)
{
    sum->self += more->self;
    sum->total += more->total;
    sum->samples += more->samples;
    sum->total_samples += more->total_samples;
    sum->squares += more->squares;
}

static void add_self(ebs_ledger *ledger, uint32_t node, const ebs_sums *own)
{
    ebs_sums *sums = ebs_ledger_sums(ledger, node);
    for (uint32_t i = 0; i < ledger->series; i++) {
        sums[i].self += own[i].self;
        sums[i].samples += own[i].samples;
        sums[i].squares += own[i].squares;
    }
}

static void add_total(ebs_ledger *ledger, uint32_t node, const ebs_sums *own)
{
    ebs_sums *sums = ebs_ledger_sums(ledger, node);
    for (uint32_t i = 0; i < ledger->series; i++) {
        sums[i].total += own[i].self;
        sums[i].total_samples += own[i].samples;
    }
}

/* False if the current path has been here already. */
static bool visit(ebs_ledger *ledger, uint32_t node)
{
    bool first = ledger->visits[node] != ledger->paths;
    ledger->visits[node] = ledger->paths;
    return first;
}

static void begin_path(ebs_ledger *ledger, uint32_t group, const ebs_sums *own)
{
    ledger->paths++;
    add_self(ledger, group, own);
    add_total(ledger, group, own);
}

/* Paths come a group at a time, so a label's node is mostly the one that it had last. */
static uint32_t place_in_group(ebs_ledger *ledger, uint32_t group, uint32_t label)
{
    if (label >= ledger->last_nodes->len)
        g_array_set_size(ledger->last_nodes, label + 1);
    uint32_t *last = &g_array_index(ledger->last_nodes, uint32_t, label);
    if (*last >= ledger->count || ledger->nodes[*last].parent != group ||
        ledger->nodes[*last].label != label)
        *last = ebs_ledger_node(ledger, group, label);
    return *last;
}

void ebs_ledger_add_flat(ebs_ledger *ledger, uint32_t group, const uint32_t *path, size_t length,
                         const ebs_sums *own)
{
    begin_path(ledger, group, own);
    for (size_t i = 0; i < length; i++) {
        uint32_t node = place_in_group(ledger, group, path[i]);
        if (i == 0)
            add_self(ledger, node, own);
        if (visit(ledger, node))
            add_total(ledger, node, own);
    }
}

void ebs_ledger_add_calls(ebs_ledger *ledger, uint32_t group, const uint32_t *path, size_t length,
                          const ebs_sums *own)
{
    begin_path(ledger, group, own);
    for (uint32_t node = group; length--;) {
        node = ebs_ledger_node(ledger, node, path[length]);
        add_total(ledger, node, own);
        if (!length)
            add_self(ledger, node, own);
    }
}

uint32_t ebs_ledger_add_below(ebs_ledger *ledger, uint32_t parent, uint32_t label,
                              const ebs_sums *own, bool is_self)
{
    uint32_t node = ebs_ledger_node(ledger, parent, label);
    add_total(ledger, node, own);
    if (is_self)
        add_self(ledger, node, own);
    return node;
}

static bool is_group(const ebs_ledger *ledger, uint32_t node)
{
    return ledger->nodes[node].parent == EBS_NONE;
}

static bool is_sampled_place(const ebs_ledger *ledger, uint32_t node)
{
    for (uint32_t i = 0; i < ledger->series; i++)
        if (ebs_ledger_sums(ledger, node)[i].samples)
            return !is_group(ledger, node);
    return false;
}

double ebs_ledger_count_inverted(const ebs_ledger *calls)
{
    g_autofree uint32_t *depths = g_new(uint32_t, calls->count + 1);
    double count = 0;
    for (uint32_t call = 0; call < calls->count; call++) {
        depths[call] = is_group(calls, call) ? 0 : depths[calls->nodes[call].parent] + 1;
        count += is_sampled_place(calls, call) ? depths[call] : 0;
    }
    return count;
}

/* Adds the total of a top-down node along its callers, as far as the bottom-up tree has them. */
static void add_through_callers(ebs_ledger *callers, uint32_t group, const ebs_ledger *calls,
                                uint32_t call, const ebs_sums *weight)
{
    for (uint32_t node = group; !is_group(calls, call); call = calls->nodes[call].parent) {
        node = *find_slot(callers, node, calls->nodes[call].label);
        if (node == EBS_NONE)
            return;
        add_total(callers, node, weight);
    }
}

/* For each top-down node, in `self`: its total, less what a recursive call below it counts. */
static ebs_sums *innermost_totals(const ebs_ledger *calls)
{
    ebs_sums *totals = g_new0(ebs_sums, (size_t)calls->count * calls->series + 1);
    for (uint32_t call = 0; call < calls->count; call++) {
        if (is_group(calls, call))
            continue;
        uint32_t outer = calls->nodes[call].parent;
        while (!is_group(calls, outer) && calls->nodes[outer].label != calls->nodes[call].label)
            outer = calls->nodes[outer].parent;
        for (uint32_t i = 0; i < calls->series; i++) {
            const ebs_sums *sums = &ebs_ledger_sums(calls, call)[i];
            totals[(size_t)call * calls->series + i].self += sums->total;
            totals[(size_t)call * calls->series + i].samples += sums->total_samples;
            totals[(size_t)outer * calls->series + i].self -= sums->total;
            totals[(size_t)outer * calls->series + i].samples -= sums->total_samples;
        }
    }
    return totals;
}

ebs_ledger *ebs_ledger_invert(const ebs_ledger *calls)
{
    ebs_ledger *callers = ebs_ledger_new(calls->series);
    g_autofree uint32_t *groups = g_new(uint32_t, calls->count + 1);
    for (uint32_t call = 0; call < calls->count; call++) {
        const ebs_node *from = &calls->nodes[call];
        groups[call] = is_group(calls, call) ? ebs_ledger_node(callers, EBS_NONE, from->label)
                                             : groups[from->parent];
        if (!is_sampled_place(calls, call))
            continue;
        const ebs_sums *own = ebs_ledger_sums(calls, call);
        begin_path(callers, groups[call], own);
        for (uint32_t at = call, node = groups[call]; !is_group(calls, at);
             at = calls->nodes[at].parent) {
            node = ebs_ledger_node(callers, node, calls->nodes[at].label);
            add_self(callers, node, own);
        }
    }
    g_autofree ebs_sums *totals = innermost_totals(calls);
    for (uint32_t call = 0; call < calls->count; call++)
        add_through_callers(callers, groups[call], calls, call,
                            &totals[(size_t)call * calls->series]);
    return callers;
}
