#include "analysis/branches/branch_table.h"

#include <inttypes.h>

#include "analysis/profile/groups.h"

#define ROW_KEY_SIZE offsetof(ebs_branch_row, counts)

typedef struct {
    const ebs_profile *profile;
    ebs_query query;
    ebs_branch_table *table;
    GHashTable *rows;
    ebs_ledger *group_nodes;

    /* Of the result at hand. */
    const ebs_result *result;
    ebs_groups *groups;
    ebs_frames *frames;
    bool wanted[EBS_MAX_EVENTS];

    /* Of its segment at hand. */
    ebs_ledger *edges; /* a tree whose levels are a group, a source's frame and a target's */
    GArray *counts;    /* of ebs_branch_counts, by node of `edges` */
    GArray *ends;      /* of ebs_branch_end, by frame; with no name until it is needed */
} summer;

static guint hash_row(const void *key)
{
    const ebs_branch_row *row = key;
    return (guint)((uintptr_t)row->source.name * 31 + (uintptr_t)row->target.name * 7 + row->group);
}

static gboolean same_row(const void *one, const void *other)
{
    return memcmp(one, other, ROW_KEY_SIZE) == 0;
}

static ebs_branch_end name_end(const summer *self, uint32_t id)
{
    ebs_selection *selection = self->profile->selection;
    const ebs_frame *frame = ebs_result_frame(self->result, id);
    const ebs_function *function = ebs_result_function(self->result, frame->function);
    const char *module = ebs_result_module(self->result, function->module)->name;
    ebs_branch_end end = {.module = ebs_selection_keep(selection, module)};
    ebs_key_set place = self->query.keys & EBS_BY_PLACE;
    end.name = end.module;
    if (place == EBS_BY_MODULE)
        return end;

    bool with_line = !place || place & EBS_BY_LINE;
    ebs_source_place places[EBS_MAX_INLINED];
    size_t count = ebs_locator_expand(self->query.locator, self->result, id,
                                      with_line ? EBS_LOCATE_LINES : EBS_LOCATE_FUNCTIONS, places);
    end.name = end.function = ebs_selection_keep(selection, places[count - 1].function);
    if (with_line && places[0].file) {
        end.file = ebs_selection_keep(selection, places[0].file);
        end.line = places[0].line;
    }
    g_autofree char *name = NULL;
    if (!place) {
        end.address = frame->address;
        bool named =
            function->start && (function->named || strcmp(end.function, function->name) != 0);
        name = g_strdup_printf("%s+0x%" PRIx64, named ? end.function : module,
                               frame->address - (named ? function->start : 0));
    } else if (end.file) {
        const char *slash = strrchr(end.file, '/');
        name = g_strdup_printf("%s:%" PRIu64, slash ? slash + 1 : end.file, end.line);
    }
    if (name)
        end.name = ebs_selection_keep(selection, name);
    return end;
}

static ebs_branch_end end_at(summer *self, uint32_t frame)
{
    if (frame >= self->ends->len)
        g_array_set_size(self->ends, frame + 1);
    ebs_branch_end *end = &g_array_index(self->ends, ebs_branch_end, frame);
    if (!end->name)
        *end = name_end(self, frame);
    return *end;
}

/* Moves the segment's sums into the rows, after which no frame's ID is held. */
static void flush_edges(void *context)
{
    summer *self = context;
    const ebs_node *nodes = self->edges->nodes;
    for (uint32_t id = 0; id < self->counts->len; id++) {
        const ebs_branch_counts *counts = &g_array_index(self->counts, ebs_branch_counts, id);
        if (!counts->taken)
            continue;
        const ebs_node *source = &nodes[nodes[id].parent];
        uint32_t label = self->group_nodes->nodes[nodes[source->parent].label].label;
        ebs_branch_row wanted = {.source = end_at(self, source->label),
                                 .target = end_at(self, nodes[id].label),
                                 .group = label};
        ebs_branch_row *row = g_hash_table_lookup(self->rows, &wanted);
        if (!row) {
            g_hash_table_add(self->rows, row = g_memdup2(&wanted, sizeof wanted));
            g_ptr_array_add(self->table->rows, row);
        }
        ebs_branch_counts_add(&row->counts, counts);
        ebs_branch_counts_add(&self->table->whole, counts);
    }
    ebs_ledger_empty(self->edges);
    g_array_set_size(self->counts, 0);
    g_array_set_size(self->ends, 0);
    ebs_groups_forget_values(self->groups);
}

static void take_sample(void *context, const ebs_sample *sample)
{
    summer *self = context;
    if (!self->wanted[sample->event] || !ebs_sample_has(sample, EBS_FIELD_BRANCHES) ||
        !ebs_frames_keeps(self->frames, sample->stack, EBS_SPAN_RUNNING))
        return;
    self->table->samples++;
    ebs_weight weight = ebs_sample_weight(sample, sample->weight);
    uint32_t group = ebs_ledger_node(self->edges, EBS_NONE, ebs_groups_find(self->groups, &weight));
    for (uint32_t i = 0; i < sample->fields->branch_count; i++) {
        const ebs_branch *branch = &sample->fields->branches[i];
        uint32_t edge = ebs_ledger_node(
            self->edges, ebs_ledger_node(self->edges, group, branch->from), branch->to);
        if (edge >= self->counts->len)
            g_array_set_size(self->counts, edge + 1);
        ebs_branch_count(&g_array_index(self->counts, ebs_branch_counts, edge), branch);
    }
}

static void add_view(summer *self, const ebs_view *view)
{
    g_autoptr(ebs_groups) groups =
        ebs_groups_new(view, &self->query, self->table->labels, self->group_nodes);
    g_autoptr(ebs_frames) frames =
        ebs_frames_new(view->result, &(ebs_naming){.locator = self->query.locator,
                                                   .filter = self->query.filter,
                                                   .inlined = true});
    g_autoptr(ebs_segment_watch) watch G_GNUC_UNUSED =
        ebs_result_watch_segments(view->result, flush_edges, self);
    self->result = view->result;
    self->groups = groups;
    self->frames = frames;
    for (uint32_t id = 0; id < view->result->setup->events->len; id++)
        self->wanted[id] = g_ptr_array_find_with_equal_func(
            self->profile->events, ebs_result_event(view->result, id)->name, g_str_equal, NULL);
    ebs_view_scan_samples(view, take_sample, self);
    flush_edges(self);
}

static int most_taken_first(const void *left, const void *right)
{
    const ebs_branch_row *a = *(ebs_branch_row *const *)left, *b = *(ebs_branch_row *const *)right;
    return (a->counts.taken < b->counts.taken) - (a->counts.taken > b->counts.taken)
               ?: strcmp(a->source.name, b->source.name)
                      ?: strcmp(a->target.name, b->target.name);
}

ebs_error *ebs_branch_table_new(const ebs_profile *profile, ebs_key_set keys,
                                ebs_branch_table **out)
{
    EBS_TRY(ebs_keys_check(keys, profile->selection));
    g_autoptr(ebs_branch_table) table = g_new0(ebs_branch_table, 1);
    table->rows = g_ptr_array_new_with_free_func(g_free);
    table->labels = ebs_labels_new();
    g_autoptr(GHashTable) rows = g_hash_table_new(hash_row, same_row);
    g_autoptr(ebs_ledger) group_nodes = ebs_ledger_new(0), edges = ebs_ledger_new(0);
    g_autoptr(GArray) counts = g_array_new(FALSE, TRUE, sizeof(ebs_branch_counts));
    g_autoptr(GArray) ends = g_array_new(FALSE, TRUE, sizeof(ebs_branch_end));
    summer self = {.profile = profile,
                   .query = profile->query,
                   .table = table,
                   .rows = rows,
                   .group_nodes = group_nodes,
                   .edges = edges,
                   .counts = counts,
                   .ends = ends};
    self.query.keys = keys & ~EBS_BY_BRANCH;
    for (size_t i = 0; i < ebs_selection_count(profile->selection); i++) {
        g_autoptr(ebs_view) view = NULL;
        EBS_TRY(ebs_selection_open(profile->selection, i, &view));
        add_view(&self, view);
    }
    g_ptr_array_sort(table->rows, most_taken_first);
    *out = g_steal_pointer(&table);
    return NULL;
}

void ebs_branch_table_free(ebs_branch_table *table)
{
    g_ptr_array_unref(table->rows);
    ebs_labels_free(table->labels);
    g_free(table);
}
