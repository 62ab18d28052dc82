#include "analysis/select/regions.h"

#include <math.h>

#include "base/each.h"

enum {
    DEEPEST = 255 /* ebs.h allows fewer; a damaged file must not make a search long */
};

typedef struct {
    uint32_t innermost;  /* of the open regions, or EBS_NONE */
    uint32_t last_ended; /* or EBS_NONE */
    uint64_t left_out;   /* open regions that are not kept */
    int64_t time_ns;     /* of the last mark */
} track_state;

typedef struct {
    ebs_region_index *index;
    int64_t to_ns;
    track_state *states;
    GHashTable *places; /* by name: its place plus 1 */
} builder;

static uint32_t place_of(builder *self, const char *name)
{
    uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(self->places, name));
    if (known)
        return known - 1;
    g_ptr_array_add(self->index->names, (char *)name);
    g_hash_table_insert(self->places, (char *)name, GUINT_TO_POINTER(self->index->names->len));
    return self->index->names->len - 1;
}

static void begin(builder *self, GArray *track, track_state *state, const ebs_mark *mark)
{
    unsigned depth = state->innermost == EBS_NONE
                         ? 0
                         : g_array_index(track, ebs_region, state->innermost).depth + 1U;
    if (state->left_out || depth > DEEPEST || state->time_ns >= self->to_ns) {
        state->left_out++;
        state->last_ended = EBS_NONE;
        return;
    }
    ebs_region region = {.start_ns = state->time_ns,
                         .thread = mark->thread,
                         .name = place_of(self, mark->name),
                         .parent = state->innermost,
                         .status = mark->unseen ? EBS_REGION_CUT : EBS_REGION_WHOLE,
                         .depth = (uint8_t)depth};
    state->innermost = track->len;
    g_array_append_val(track, region);
}

static void end(builder *self, GArray *track, track_state *state, const ebs_mark *mark)
{
    if (state->left_out) {
        state->left_out--;
    } else if (state->innermost != EBS_NONE) {
        ebs_region *region = &g_array_index(track, ebs_region, state->innermost);
        region->end_ns = state->time_ns;
        if (mark->unseen)
            region->status = EBS_REGION_CUT;
        state->last_ended = state->innermost;
        state->innermost = region->parent;
    } else if (state->last_ended != EBS_NONE) {
        g_array_index(track, ebs_region, state->last_ended).ended_twice = true;
    } else if (state->time_ns < self->to_ns) {
        self->index->stray_ends++;
    }
}

static void take_mark(void *context, const ebs_mark *mark)
{
    builder *self = context;
    GPtrArray *tracks = self->index->tracks;
    guint at = MIN(mark->thread, tracks->len - 1);
    track_state *state = &self->states[at];
    if (!tracks->pdata[at]) {
        tracks->pdata[at] = g_array_new(FALSE, FALSE, sizeof(ebs_region));
        *state = (track_state){.innermost = EBS_NONE, .last_ended = EBS_NONE};
    }
    state->time_ns = MAX(state->time_ns, mark->time_ns);
    if (mark->kind == EBS_MARK_BEGIN)
        begin(self, tracks->pdata[at], state, mark);
    else if (mark->kind == EBS_MARK_END)
        end(self, tracks->pdata[at], state, mark);
}

static void close_open_regions(const ebs_result *result, GArray *track, const track_state *state)
{
    for (uint32_t at = state->innermost; at != EBS_NONE;) {
        ebs_region *region = &g_array_index(track, ebs_region, at);
        int64_t exit_ns = region->thread == EBS_NONE
                              ? EBS_NO_TIME
                              : ebs_result_thread(result, region->thread)->end_ns;
        bool has_ended =
            exit_ns != EBS_NO_TIME || result->totals.stop_reason == EBS_STOP_APPLICATION_EXIT;
        region->status = has_ended ? EBS_REGION_NEVER_ENDED : EBS_REGION_CUT;
        region->end_ns =
            MAX(exit_ns != EBS_NO_TIME ? exit_ns : result->sampling_end_ns, state->time_ns);
        at = region->parent;
    }
}

static void free_track(void *track)
{
    if (track)
        g_array_unref(track);
}

ebs_region_index *ebs_region_index_new(ebs_result *result, int64_t from_ns, int64_t to_ns)
{
    ebs_region_index *index = g_new(ebs_region_index, 1);
    *index = (ebs_region_index){g_ptr_array_new(), g_ptr_array_new_with_free_func(free_track), 0};
    g_ptr_array_set_size(index->tracks, (int)result->threads->len + 1);
    g_autofree track_state *states = g_new0(track_state, index->tracks->len);
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    ebs_result_scan_marks(result, from_ns, INT64_MAX, take_mark,
                          &(builder){index, to_ns, states, places});
    for (guint i = 0; i < index->tracks->len; i++)
        if (index->tracks->pdata[i])
            close_open_regions(result, index->tracks->pdata[i], &states[i]);
    return index;
}

void ebs_region_index_free(ebs_region_index *index)
{
    if (!index)
        return;
    g_ptr_array_unref(index->names);
    g_ptr_array_unref(index->tracks);
    g_free(index);
}

static int longest_first(const void *left, const void *right)
{
    const ebs_region *a = *(ebs_region *const *)left, *b = *(ebs_region *const *)right;
    int64_t first = a->end_ns - a->start_ns, second = b->end_ns - b->start_ns;
    return (first < second) - (first > second);
}

void ebs_region_index_choose(ebs_region_index *index, const ebs_region_choice *choice,
                             const bool *threads, ebs_window range)
{
    g_autofree bool *wanted = g_new(bool, index->names->len + 1);
    for (guint i = 0; i < index->names->len; i++)
        wanted[i] = !choice->names ||
                    g_strv_contains((const char *const *)choice->names, index->names->pdata[i]);
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    for (guint i = 0; i < index->tracks->len; i++) {
        GArray *track = index->tracks->pdata[i];
        if (!track || (i + 1 < index->tracks->len && !threads[i]))
            continue;
        EBS_EACH(ebs_region, region, track)
            if (wanted[region->name] && region->end_ns >= range.start_ns &&
                region->start_ns < range.end_ns)
                g_ptr_array_add(found, region);
    }
    if (choice->slowest > 0) {
        double count = choice->is_pct ? ceil(found->len * choice->slowest / 100) : choice->slowest;
        g_ptr_array_sort(found, longest_first);
        g_ptr_array_set_size(found, (int)fmin(count, found->len));
    }
    for (guint i = 0; i < found->len; i++)
        ((ebs_region *)found->pdata[i])->is_chosen = true;
    for (guint i = 0; i < index->tracks->len; i++) {
        GArray *track = index->tracks->pdata[i];
        for (guint k = 0; track && k < track->len; k++) {
            ebs_region *region = &g_array_index(track, ebs_region, k);
            if (region->parent != EBS_NONE)
                region->is_chosen |= g_array_index(track, ebs_region, region->parent).is_chosen;
        }
    }
}

static void find_on_track(const GArray *track, int64_t time_ns, ebs_region_place *place)
{
    if (!track)
        return;
    const ebs_region *regions = (const ebs_region *)track->data;
    guint low = 0, high = track->len; /* becomes the first that starts later */
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (regions[middle].start_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < track->len)
        place->until_ns = MIN(place->until_ns, regions[low].start_ns);
    uint32_t at = low ? low - 1 : EBS_NONE;
    while (at != EBS_NONE && regions[at].end_ns <= time_ns)
        at = regions[at].parent;
    if (at == EBS_NONE)
        return;
    place->name = regions[at].name;
    place->is_chosen |= regions[at].is_chosen;
    place->until_ns = MIN(place->until_ns, regions[at].end_ns);
}

ebs_region_place ebs_region_index_find(const ebs_region_index *index, uint32_t thread,
                                       int64_t time_ns)
{
    ebs_region_place place = {EBS_NONE, false, INT64_MAX};
    guint phases = index->tracks->len - 1;
    find_on_track(index->tracks->pdata[phases], time_ns, &place);
    if (thread < phases)
        find_on_track(index->tracks->pdata[thread], time_ns, &place);
    return place;
}

const char *ebs_region_flaw(const ebs_region *region)
{
    if (region->status == EBS_REGION_NEVER_ENDED)
        return "never ended";
    return region->ended_twice ? "ended twice" : region->status == EBS_REGION_CUT ? "cut" : NULL;
}
