/* The processor records only the branches that it takes. But between one record's target and the
 * next one's source it ran straight on, so every branch in that stretch was reached and not taken.
 */
#include "analysis/annotate/annotate_branches.h"

#include <linux/perf_event.h>

#include "result/fields.h"

typedef struct {
    const ebs_result *result;
    uint32_t event;
    ebs_frames *frames;
    GPtrArray *annotations;
    bool has_every_branch; /* and not only calls, say */
} counter;

static uint64_t address_of(const counter *self, uint32_t frame)
{
    return ebs_result_frame(self->result, frame)->address;
}

static bool is_in(const counter *self, const ebs_annotation *annotation, uint32_t frame)
{
    const ebs_function *function =
        ebs_result_function(self->result, ebs_result_frame(self->result, frame)->function);
    if (function->start != annotation->function.start)
        return false;
    const ebs_module *module = ebs_result_module(self->result, function->module);
    return g_str_equal(module->path, annotation->module->path) &&
           g_str_equal(module->build_id, annotation->module->build_id);
}

static void count_taken(ebs_annotated_cost *cost, const ebs_branch *branch)
{
    cost->taken++;
    cost->mispredicted += !!(branch->flags & EBS_BRANCH_MISPREDICTED);
}

/* `earlier` is the record before `branch`, or NULL. */
static void count_branch(const counter *self, ebs_annotation *annotation, const ebs_branch *branch,
                         const ebs_branch *earlier)
{
    ebs_annotated_instruction *source =
        is_in(self, annotation, branch->from)
            ? ebs_annotation_instruction_at(annotation, address_of(self, branch->from))
            : NULL;
    if (!source)
        return;
    source->is_branch = true;
    count_taken(&annotation->cost, branch);
    count_taken(&source->cost, branch);
    count_taken(source->line ? &source->line->cost : &annotation->unplaced, branch);
    if (!earlier || !self->has_every_branch || !is_in(self, annotation, earlier->to) ||
        address_of(self, earlier->to) > source->address)
        return;
    source->reached++;
    const ebs_annotated_instruction *first = (const void *)annotation->instructions->data;
    for (ebs_annotated_instruction *passed = source;
         passed > first && passed[-1].address >= address_of(self, earlier->to);) {
        (--passed)->reached++;
        passed->not_taken++;
    }
}

static void take_sample(void *context, const ebs_sample *sample)
{
    const counter *self = context;
    if (sample->event != self->event || !ebs_sample_has(sample, EBS_FIELD_BRANCHES) ||
        !ebs_frames_keeps(self->frames, sample->stack, EBS_SPAN_RUNNING))
        return;
    const ebs_branch *branches = sample->fields->branches;
    for (uint32_t i = 0, count = sample->fields->branch_count; i < count; i++)
        for (guint k = 0; k < self->annotations->len; k++)
            count_branch(self, self->annotations->pdata[k], &branches[i],
                         i + 1 < count ? &branches[i + 1] : NULL);
}

static bool has_every_branch(const ebs_recorded_event *event)
{
    size_t size = 0;
    const struct perf_event_attr *attr = event->attr ? g_bytes_get_data(event->attr, &size) : NULL;
    return size >= PERF_ATTR_SIZE_VER2 && attr->branch_sample_type & PERF_SAMPLE_BRANCH_ANY;
}

void ebs_annotate_branches(const ebs_view *view, uint32_t event, ebs_frames *frames,
                           GPtrArray *annotations)
{
    const ebs_recorded_event *recorded = ebs_result_event(view->result, event);
    if (recorded->fields & EBS_FIELD_BIT(EBS_FIELD_BRANCHES))
        ebs_view_scan_samples(
            view, take_sample,
            &(counter){view->result, event, frames, annotations, has_every_branch(recorded)});
}
