/* From call trees to flame graphs. */
#include "analysis/profile/shares.h"
#include "base/figures.h"
#include "export/events.h"
#include "export/svg/flame.h"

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
    g_autoptr(GArray) frames = ebs_tree_new();
    g_array_index(frames, ebs_tree_frame, 0).weights[0] = (double)profile->whole->self;
    for (uint32_t node = 1; node < profile->ledger->count; node++) {
        const ebs_label *label = ebs_profile_label(profile, node);
        ebs_tree_frame frame = {.parent = profile->ledger->nodes[node].parent,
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
    g_autoptr(GArray) frames = ebs_comparison_tree(request->comparison, event);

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
