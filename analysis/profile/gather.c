#include "analysis/profile/gather.h"

#include "analysis/measures.h"
#include "analysis/profile/groups.h"
#include "analysis/profile/places.h"
#include "analysis/select/slices.h"
#include "base/units.h"

enum {
    MOST_STACKS = (1 << 17) - 1, /* that are summed before they are walked */
    MOST_QUEUED = 64,
    SEGMENT_BYTES = 12 * EBS_MIB, /* for its tables and their names */
    ALL_SLICES_BYTES = 192 * EBS_MIB
};

typedef struct {
    const ebs_result *result;
    const ebs_query *query;
    ebs_part *part;
    bool needs_stacks;
    uint32_t series_of[EBS_MAX_EVENTS];
    ebs_groups *groups;
    ebs_ledger *stacks; /* a node's parent is a group, and its label a stack and a state */
    /* Samples that wait to be added to `stacks` together. */
    size_t queued;
    ebs_node queued_nodes[MOST_QUEUED];
    uint32_t queued_series[MOST_QUEUED];
    uint64_t queued_weights[MOST_QUEUED];
} gathering;

/* A label holds a stack's ID plus 1, which a reader keeps under 2^28, and above it a state. */
#define STATE_SHIFT 28
G_STATIC_ASSERT(EBS_SPAN_KINDS <= 1 << (32 - STATE_SHIFT));

static void add_stack(const gathering *self, ebs_places *places, uint32_t node)
{
    uint32_t group = self->stacks->nodes[node].parent, label = self->stacks->nodes[node].label;
    const ebs_sums *sums = ebs_ledger_sums(self->stacks, node);
    if (!self->needs_stacks)
        ebs_ledger_add_flat(self->part->ledger, group, NULL, 0, sums);
    else
        ebs_places_add(places, group, label % (1 << STATE_SHIFT) - 1, label >> STATE_SHIFT, sums);
}

/* The nodes of `stacks`, with those of one group together. The groups are below `group_limit`. */
static uint32_t *sort_by_group(const ebs_ledger *stacks, uint32_t group_limit)
{
    g_autofree uint32_t *starts = g_new0(uint32_t, (size_t)group_limit + 1);
    for (uint32_t node = 0; node < stacks->count; node++)
        starts[stacks->nodes[node].parent + 1]++;
    for (uint32_t group = 0; group < group_limit; group++)
        starts[group + 1] += starts[group];
    uint32_t *sorted = g_new0(uint32_t, stacks->count);
    for (uint32_t node = 0; node < stacks->count; node++)
        sorted[starts[stacks->nodes[node].parent]++] = node;
    return sorted;
}

static void count(ebs_sums *sums, uint64_t weight, bool sampled)
{
    sums->self += weight;
    sums->samples++;
    if (sampled)
        sums->squares += (double)weight * (double)weight;
}

static void add_queued(gathering *self)
{
    ebs_ledger_prefetch(self->stacks, self->queued_nodes, self->queued);
    for (size_t i = 0; i < self->queued; i++) {
        const ebs_node *wanted = &self->queued_nodes[i];
        uint32_t node = ebs_ledger_node(self->stacks, wanted->parent, wanted->label);
        count(&ebs_ledger_sums(self->stacks, node)[self->queued_series[i]], self->queued_weights[i],
              true);
    }
    self->queued = 0;
}

/* Moves what was summed by stack into the part, after which no stack's ID is held. It takes a
 * group at a time, since one group's sums fit in the processor's cache where all of them do not. */
static void flush_stacks(void *context)
{
    gathering *self = context;
    add_queued(self);
    if (!self->stacks->count)
        return;
    g_autoptr(ebs_places) places = ebs_places_new(self->result, self->query, self->part);
    g_autofree uint32_t *sorted = sort_by_group(self->stacks, self->part->ledger->count);
    for (uint32_t i = 0; i < self->stacks->count; i++)
        add_stack(self, places, sorted[i]);
    ebs_ledger_empty(self->stacks);
    ebs_groups_forget_values(self->groups);
}

static ebs_node node_for(gathering *self, const ebs_weight *weight)
{
    if (self->stacks->count + self->queued >= MOST_STACKS)
        flush_stacks(self);
    uint32_t label = (uint32_t)weight->state << STATE_SHIFT | (weight->stack + 1);
    return (ebs_node){ebs_groups_find(self->groups, weight), self->needs_stacks ? label : 0};
}

/* One scan serves all the sampled events. */
static void take_sample(void *context, const ebs_sample *sample)
{
    gathering *self = context;
    uint32_t series = self->series_of[sample->event];
    ebs_weight weight = ebs_sample_weight(sample, sample->weight);
    if (series == EBS_NONE)
        return;
    ebs_node node = node_for(self, &weight);
    self->queued_nodes[self->queued] = node;
    self->queued_series[self->queued] = series;
    self->queued_weights[self->queued] = sample->weight;
    if (++self->queued == MOST_QUEUED)
        add_queued(self);
}

static void take_derived(void *context, const ebs_weight *weight)
{
    gathering *self = context;
    ebs_node node = node_for(self, weight);
    ebs_sums *sums =
        ebs_ledger_sums(self->stacks, ebs_ledger_node(self->stacks, node.parent, node.label));
    /* Samples only share out running time among places: a group's time is measured. */
    bool sampled = weight->stack != EBS_NONE && weight->state == EBS_SPAN_RUNNING &&
                   self->query->keys & EBS_BY_PLACE;
    count(&sums[EBS_SERIES_WHOLE], weight->weight, sampled);
    if (self->stacks->series < EBS_SWITCH_SERIES)
        return;
    if (weight->state == EBS_SPAN_PREEMPTED || weight->state == EBS_SPAN_FOR_CPU)
        count(&sums[EBS_SERIES_PREEMPTION], weight->weight, false);
    if (weight->state == EBS_SPAN_WAITING || weight->state > EBS_SPAN_FOR_CPU)
        count(&sums[EBS_SERIES_SYNCHRONIZATION], weight->weight, false);
}

static ebs_part gather_slice(const ebs_view *view, const ebs_query *query, const GPtrArray *events)
{
    const ebs_measure *derived = ebs_derived_measure(query->event);
    uint32_t series = derived && derived->from_switches ? EBS_SWITCH_SERIES : events->len;
    ebs_part part = {.labels = ebs_labels_new(), .ledger = ebs_ledger_new(series)};
    g_autoptr(ebs_groups) groups = ebs_groups_new(view, query, part.labels, part.ledger);
    g_autoptr(ebs_ledger) stacks = ebs_ledger_new(series);
    gathering self = {.result = view->result,
                      .query = query,
                      .part = &part,
                      .needs_stacks =
                          query->filter ||
                          query->keys & (query->groups_only ? EBS_BY_LINE : EBS_BY_PLACE),
                      .groups = groups,
                      .stacks = stacks};
    g_autoptr(ebs_segment_watch) watch G_GNUC_UNUSED =
        ebs_result_watch_segments(view->result, flush_stacks, &self);
    if (derived) {
        ebs_view_scan_weights(view, query->event, take_derived, &self);
    } else {
        for (uint32_t id = 0; id < view->result->setup->events->len; id++)
            if (!g_ptr_array_find_with_equal_func((GPtrArray *)events,
                                                  ebs_result_event(view->result, id)->name,
                                                  g_str_equal, &self.series_of[id]))
                self.series_of[id] = EBS_NONE;
        ebs_view_scan_samples(view, take_sample, &self);
    }
    flush_stacks(&self);
    return part;
}

typedef struct {
    const ebs_query *query;
    const GPtrArray *events;
    ebs_part *parts;
} slicing;

static void fill_part(void *context, size_t index, const ebs_view *slice)
{
    const slicing *self = context;
    self->parts[index] = gather_slice(slice, self->query, self->events);
}

ebs_part ebs_gather(const ebs_view *view, const ebs_query *query, const GPtrArray *events)
{
    /* A derived measure follows threads through time, and a tree would be held twice. */
    size_t slice_bytes = SEGMENT_BYTES + MOST_STACKS * (20 + sizeof(ebs_sums) * events->len);
    size_t count = ebs_derived_measure(query->event) || query->shape != EBS_FLAT
                       ? 1
                       : ebs_view_count_slices(view, ALL_SLICES_BYTES / slice_bytes);
    g_autofree ebs_part *parts = g_new(ebs_part, count);
    ebs_view_for_slices(view, count, fill_part, &(slicing){query, events, parts});
    for (size_t i = 1; i < count; i++)
        ebs_part_absorb(&parts[0], &parts[i]);
    return parts[0];
}
