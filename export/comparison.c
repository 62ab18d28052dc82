#include "export/comparison.h"

#include "analysis/diff/change.h"
#include "base/each.h"

/* A flame graph has hundreds of boxes, so one is marked only for a change that is this unlikely. */
#define CHANCE_OF_COLOUR 0.002

GArray *ebs_tree_new(void)
{
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(ebs_tree_frame));
    return g_array_append_val(frames, ((ebs_tree_frame){.function = "all"}));
}

typedef struct {
    const ebs_comparison *comparison;
    const char *event;
    ebs_ledger *tree; /* numbers the frames, by their parent and their function's ID */
    GArray *frames;
} merger;

static void add_run(const merger *self, int side, const ebs_compared_run *run)
{
    const ebs_matching *matching = self->comparison->matching;
    uint32_t series;
    const ebs_profile *profile = ebs_run_profile(run, self->event, &series);
    g_autofree uint32_t *merged = g_new0(uint32_t, profile->ledger->count + 1);
    for (uint32_t node = 0; node < profile->ledger->count; node++) {
        uint32_t parent = profile->ledger->nodes[node].parent,
                 id = ebs_matching_id(matching, profile, node);
        merged[node] = parent == EBS_NONE ? 0 : ebs_ledger_node(self->tree, merged[parent], id);
        if (merged[node] == self->frames->len) {
            ebs_label label = ebs_matching_label(matching, id);
            ebs_tree_frame frame = {.parent = merged[parent],
                                    .function = label.text[EBS_LABEL_FUNCTION],
                                    .module = label.text[EBS_LABEL_MODULE]};
            g_array_append_val(self->frames, frame);
        }
        g_array_index(self->frames, ebs_tree_frame, merged[node]).weights[side] +=
            (double)ebs_ledger_sums(profile->ledger, node)[series].total /
            self->comparison->runs->runs[side]->len;
    }
}

static void mark_changes(const merger *self)
{
    const ebs_runs *runs = self->comparison->runs;
    double typical[2] = {ebs_typical_weight(runs, 0, self->event),
                         ebs_typical_weight(runs, 1, self->event)};
    EBS_EACH(ebs_tree_frame, frame, self->frames) {
        ebs_side sides[2];
        for (int side = 0; side < 2; side++) {
            double count = runs->runs[side]->len;
            sides[side] = (ebs_side){.runs = count,
                                     .sum = frame->weights[side] * count,
                                     .typical_weight = typical[side]};
        }
        frame->changed = ebs_test_samples(&(ebs_change){sides[0], sides[1]}).p < CHANCE_OF_COLOUR;
    }
}

GArray *ebs_comparison_tree(const ebs_comparison *comparison, const char *event)
{
    g_autoptr(ebs_ledger) tree = ebs_ledger_new(0);
    ebs_ledger_node(tree, EBS_NONE, 0);
    merger self = {comparison, event, tree, ebs_tree_new()};
    for (int side = 0; side < 2; side++)
        EBS_EACH(const ebs_compared_run, run, comparison->runs->runs[side])
            add_run(&self, side, run);
    mark_changes(&self);
    return self.frames;
}
