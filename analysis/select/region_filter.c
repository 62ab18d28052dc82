#include "analysis/select/region_filter.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

enum {
    MOST_SUGGESTED = 20
};

struct ebs_region_filter {
    GStrv names;
    ebs_region_choice choice;
    GHashTable *found;  /* those of `names` that a result has */
    GHashTable *others; /* some that it has besides */
};

struct ebs_view_regions {
    const ebs_region_filter *filter;
    ebs_window range;
    GMutex lock;
    ebs_region_index *index;
    bool splits;
};

static ebs_error *parse_slowest(const char *text, ebs_region_choice *choice)
{
    char *end;
    choice->slowest = g_ascii_strtod(text, &end);
    choice->is_pct = *end == '%';
    bool is_valid = choice->slowest > 0 && !end[choice->is_pct] &&
                    (choice->is_pct ? choice->slowest <= 100
                                    : choice->slowest < 1e15 &&
                                          choice->slowest == (double)(int64_t)choice->slowest);
    return is_valid ? NULL
                    : ebs_error_usage("--slowest: '%s' is neither a number of instances, such as "
                                      "10, nor a share, such as 1%%",
                                      text);
}

ebs_error *ebs_region_filter_new(char *const *names, const char *slowest, ebs_region_filter **out)
{
    *out = NULL;
    if (slowest && !names)
        return ebs_error_usage("--slowest chooses among the instances of a region; add --region "
                               "NAME ('ebs regions' lists them)");
    if (!names)
        return NULL;
    ebs_region_choice choice = {0};
    if (slowest)
        EBS_TRY(parse_slowest(slowest, &choice));
    ebs_region_filter *filter = *out = g_new(ebs_region_filter, 1);
    *filter = (ebs_region_filter){g_strdupv((char **)names), choice,
                                  g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                  g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    filter->choice.names = filter->names;
    return NULL;
}

void ebs_region_filter_free(ebs_region_filter *filter)
{
    if (!filter)
        return;
    g_strfreev(filter->names);
    g_hash_table_unref(filter->found);
    g_hash_table_unref(filter->others);
    g_free(filter);
}

static void note_name(void *context, const ebs_mark *mark)
{
    ebs_region_filter *filter = context;
    if (mark->kind != EBS_MARK_BEGIN)
        return;
    bool is_wanted = g_strv_contains((const char *const *)filter->names, mark->name);
    GHashTable *set = is_wanted ? filter->found : filter->others;
    if (!g_hash_table_contains(set, mark->name) &&
        (is_wanted || g_hash_table_size(set) < MOST_SUGGESTED * MOST_SUGGESTED))
        g_hash_table_add(set, g_strdup(mark->name));
}

void ebs_region_filter_survey(ebs_region_filter *filter, ebs_result *result)
{
    if (filter)
        ebs_result_scan_marks(result, 0, INT64_MAX, note_name, filter);
}

ebs_error *ebs_region_filter_check(const ebs_region_filter *filter)
{
    for (char **name = filter ? filter->names : NULL; name && *name; name++) {
        if (g_hash_table_contains(filter->found, *name))
            continue;
        guint count;
        g_autofree const char **others =
            (const char **)g_hash_table_get_keys_as_array(filter->others, &count);
        if (!count && !g_hash_table_size(filter->found))
            return ebs_error_usage("--region: no region was recorded; a program marks them with "
                                   "ebs.h, and a script with 'mark NAME' on --control");
        g_autofree char *hint =
            count && (count <= MOST_SUGGESTED || ebs_text_nearest(*name, others))
                ? ebs_text_suggest(*name, others)
                : g_strdup("'ebs regions' lists them");
        return ebs_error_usage("--region: no region is called '%s'; %s", *name, hint);
    }
    return NULL;
}

ebs_view_regions *ebs_view_regions_new(const ebs_region_filter *filter, ebs_result *result,
                                       const bool *threads, ebs_window range)
{
    ebs_view_regions *regions = g_new(ebs_view_regions, 1);
    *regions = (ebs_view_regions){.filter = filter, .range = range};
    g_mutex_init(&regions->lock);
    if (filter) {
        regions->index = ebs_region_index_new(result, range.start_ns, range.end_ns);
        ebs_region_index_choose(regions->index, &filter->choice, threads, range);
    }
    return regions;
}

void ebs_view_regions_free(ebs_view_regions *regions)
{
    ebs_region_index_free(regions->index);
    g_mutex_clear(&regions->lock);
    g_free(regions);
}

static const ebs_region_index *load(ebs_view_regions *regions, ebs_result *result, bool splits)
{
    g_mutex_lock(&regions->lock);
    if (!regions->index)
        regions->index =
            ebs_region_index_new(result, regions->range.start_ns, regions->range.end_ns);
    if (splits && !regions->splits)
        regions->splits = true;
    g_mutex_unlock(&regions->lock);
    return regions->index;
}

const ebs_region_index *ebs_view_regions_index(ebs_view_regions *regions, ebs_result *result)
{
    return load(regions, result, false);
}

const ebs_region_index *ebs_view_regions_split(ebs_view_regions *regions, ebs_result *result)
{
    return load(regions, result, true);
}

bool ebs_view_regions_are_filtered(const ebs_view_regions *regions)
{
    return regions->filter;
}

bool ebs_view_regions_cut_spans(const ebs_view_regions *regions)
{
    return regions->filter || regions->splits;
}

bool ebs_view_regions_keep(const ebs_view_regions *regions, uint32_t thread, int64_t time_ns)
{
    return !regions->filter || ebs_region_index_find(regions->index, thread, time_ns).is_chosen;
}

uint32_t ebs_view_regions_name(const ebs_view_regions *regions, uint32_t thread, int64_t time_ns)
{
    return regions->splits ? ebs_region_index_find(regions->index, thread, time_ns).name : EBS_NONE;
}

int64_t ebs_view_regions_until(const ebs_view_regions *regions, uint32_t thread, int64_t time_ns)
{
    return regions->splits ? ebs_region_index_find(regions->index, thread, time_ns).until_ns
                           : INT64_MAX;
}

static void visit_piece(const ebs_span *span, int64_t start_ns, int64_t end_ns,
                        ebs_span_visitor visit, void *context)
{
    ebs_span piece = *span;
    piece.start_ns = start_ns;
    piece.end_ns = end_ns;
    bool is_off_cpu = span->kind == EBS_SPAN_WAITING || span->kind == EBS_SPAN_PREEMPTED;
    if (is_off_cpu ? start_ns > span->start_ns : end_ns < span->end_ns) {
        piece.leave = EBS_LEAVE_UNSEEN;
        piece.next_thread = EBS_NONE;
    }
    if (is_off_cpu ? span->woken_ns > end_ns : start_ns > span->start_ns)
        piece.woken_ns = EBS_NO_TIME;
    if (end_ns < span->end_ns)
        piece.resumed_cpu = -1;
    visit(context, &piece);
}

void ebs_view_regions_cut(const ebs_view_regions *regions, const ebs_span *span,
                          ebs_span_visitor visit, void *context)
{
    if (!ebs_view_regions_cut_spans(regions)) {
        visit(context, span);
        return;
    }
    int64_t start_ns = span->start_ns;
    ebs_region_place first = ebs_region_index_find(regions->index, span->thread, start_ns);
    for (int64_t end_ns = first.until_ns;;) {
        ebs_region_place next = first;
        if (end_ns < span->end_ns)
            next = ebs_region_index_find(regions->index, span->thread, end_ns);
        if (end_ns >= span->end_ns || next.is_chosen != first.is_chosen ||
            (regions->splits && next.name != first.name)) {
            if (!regions->filter || first.is_chosen)
                visit_piece(span, start_ns, MIN(end_ns, span->end_ns), visit, context);
            if (end_ns >= span->end_ns)
                return;
            start_ns = end_ns;
            first = next;
        }
        end_ns = next.until_ns;
    }
}
