/* From call trees to flame graphs. */
#include "export/svg/svg.h"

#include "analysis/diff/change.h"
#include "analysis/diff/diff.h"
#include "analysis/profile/shares.h"
#include "base/each.h"
#include "base/figures.h"
#include "export/events.h"
#include "export/svg/flame.h"

/* A picture has hundreds of boxes, so one is coloured only for a change that is this unlikely. */
#define CHANCE_OF_COLOUR 0.002

static GArray *new_frames(void)
{
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(ebs_flame_frame));
    return g_array_append_val(frames, ((ebs_flame_frame){.function = "all"}));
}

static void describe_profile(const ebs_profile *profile, ebs_notices *notes)
{
    const ebs_setup *setup = ebs_selection_origin(profile->selection);
    size_t count = ebs_selection_count(profile->selection);
    g_autofree char *source =
        count > 1 ? g_strdup_printf("%zu results", count) : g_strdup(setup->host);
    g_autofree char *samples =
        g_strdup_printf(" in %s sample%s", ebs_count_figure(profile->whole->samples).text,
                        ebs_plural(profile->whole->samples));
    ebs_notice(
        notes, "%s: %s%s; %s%s. Callers are below their callees, and the kernel is green.",
        (char *)profile->events->pdata[0],
        ebs_weight_figure((double)profile->whole->self, ebs_profile_event(profile, 0)->is_clock)
            .text,
        ebs_derived_measure(profile->query.event) ? "" : samples, source,
        profile->filtered ? "; only some of the time, threads or CPUs" : "");
    ebs_profile_note_filter(profile, notes);
    ebs_quality_doubts(&profile->quality, 0, notes);
}

ebs_error *ebs_export_svg(const ebs_export_request *request, FILE *out, ebs_notices *notices)
{
    g_autoptr(GArray) events = NULL;
    EBS_TRY(ebs_export_stack_events(request, &events, notices));
    const char *event = g_array_index(events, ebs_export_event, 0).name;
    if (events->len > 1)
        ebs_notice(notices, "a flame graph shows one event, here %s; --event chooses another",
                   event);
    ebs_query query = {.keys = EBS_BY_FUNCTION,
                       .shape = EBS_TOP_DOWN,
                       .event = event,
                       .locator = request->locator,
                       .filter = request->stack_filter,
                       .inlining = EBS_INLINED_FRAMES};
    g_autoptr(ebs_profile) profile = NULL;
    EBS_TRY(ebs_profile_new(request->selection, &query, &profile));
    EBS_TRY(ebs_stack_filter_check(request->stack_filter, notices));

    /* There is one group, which is node 0, so nodes and frames have the same numbers. */
    g_autoptr(GArray) frames = new_frames();
    g_array_index(frames, ebs_flame_frame, 0).weights[0] = (double)profile->whole->self;
    for (uint32_t node = 1; node < profile->ledger->count; node++) {
        const ebs_label *label = ebs_profile_label(profile, node);
        ebs_flame_frame frame = {
            .parent = profile->ledger->nodes[node].parent,
            .function = label->text[EBS_LABEL_FUNCTION],
            .module = label->text[EBS_LABEL_MODULE],
            .weights = {(double)ebs_ledger_sums(profile->ledger, node)->total}};
        g_array_append_val(frames, frame);
    }
    if (!profile->whole->self)
        ebs_notice(notices, "the export is empty: no sample of %s was recorded or selected", event);
    g_autoptr(ebs_notices) notes = ebs_notices_new();
    describe_profile(profile, notes);
    ebs_flame_draw(&(ebs_flame){.frames = frames,
                                .title = ebs_selection_origin(request->selection)->target,
                                .notes = notes,
                                .is_time = ebs_profile_event(profile, 0)->is_clock},
                   out);
    return NULL;
}

typedef struct {
    const ebs_svg_comparison *comparison;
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
            ebs_flame_frame frame = {.parent = merged[parent],
                                     .function = label.text[EBS_LABEL_FUNCTION],
                                     .module = label.text[EBS_LABEL_MODULE]};
            g_array_append_val(self->frames, frame);
        }
        g_array_index(self->frames, ebs_flame_frame, merged[node]).weights[side] +=
            (double)ebs_ledger_sums(profile->ledger, node)[series].total /
            self->comparison->runs->runs[side]->len;
    }
}

static void mark_changes(const merger *self)
{
    const ebs_runs *runs = self->comparison->runs;
    double typical[2] = {ebs_typical_weight(runs, 0, self->event),
                         ebs_typical_weight(runs, 1, self->event)};
    EBS_EACH(ebs_flame_frame, frame, self->frames) {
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

ebs_error *ebs_export_svg_comparison(const ebs_export_request *request, FILE *out,
                                     ebs_notices *notices)
{
    const ebs_runs *runs = request->comparison->runs;
    const char *event = runs->events->pdata[0];
    uint32_t series;
    const ebs_profile *first =
        ebs_run_profile(&g_array_index(runs->runs[0], ebs_compared_run, 0), event, &series);
    if (!first)
        return ebs_error_usage("%s has no stacks to draw; give --event wall", event);
    if (runs->events->len > 1)
        ebs_notice(notices, "a flame graph shows one event, here %s; --event chooses another",
                   event);
    g_autoptr(ebs_ledger) tree = ebs_ledger_new(0);
    ebs_ledger_node(tree, EBS_NONE, 0);
    g_autoptr(GArray) frames = new_frames();
    merger self = {request->comparison, event, tree, frames};
    for (int side = 0; side < 2; side++)
        EBS_EACH(const ebs_compared_run, run, runs->runs[side])
            add_run(&self, side, run);
    mark_changes(&self);

    g_autoptr(ebs_notices) notes = ebs_notices_new();
    ebs_notice(notes,
               "%s, with both graphs on one scale. Red grew and blue shrank, the more the deeper; "
               "grey is within sampling error.",
               event);
    if (request->comparison->note)
        ebs_notice(notes, "%s", request->comparison->note);
    ebs_flame_draw(&(ebs_flame){.frames = frames,
                                .title = request->comparison->title,
                                .notes = notes,
                                .is_time = ebs_profile_event(first, series)->is_clock,
                                .compares = true},
                   out);
    return NULL;
}
