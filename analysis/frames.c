#include "analysis/frames.h"

/* The first named frames are the markers: one for each ebs_span_kind, and this. */
enum {
    TRUNCATED = EBS_SPAN_UNKNOWN + 1
};

/* The named frames at one recorded frame, the innermost first. */
typedef struct {
    uint32_t first; /* 0 until it is looked up */
    uint32_t count;
} expansion;

struct ebs_frames {
    const ebs_result *result;
    ebs_naming naming;
    GArray *named;         /* of ebs_named_frame */
    expansion *expansions; /* by recorded frame */
    uint32_t *path;
    size_t path_capacity;
};

const char *ebs_stackless_name(ebs_span_kind state)
{
    static const char *const names[] = {
        [EBS_SPAN_RUNNING] = "[running, not sampled]",
        [EBS_SPAN_OUTSIDE] = "[running outside the mask]",
        [EBS_SPAN_WAITING] = "[no stack]",
        [EBS_SPAN_PREEMPTED] = "[no stack]",
        [EBS_SPAN_UNKNOWN] = "[records lost]",
    };
    return names[state];
}

static void add_marker(ebs_frames *frames, const char *name)
{
    ebs_named_frame marker = {
        .place = {.function = name}, .frame = EBS_NONE, .function = EBS_NONE, .named = true};
    g_array_append_val(frames->named, marker);
}

ebs_frames *ebs_frames_new(const ebs_result *result, const ebs_naming *naming)
{
    ebs_frames *frames = g_new(ebs_frames, 1);
    *frames = (ebs_frames){.result = result,
                           .naming = *naming,
                           .named = g_array_new(FALSE, FALSE, sizeof(ebs_named_frame)),
                           .expansions = g_new0(expansion, result->frames->len + 1)};
    for (ebs_span_kind state = 0; state <= EBS_SPAN_UNKNOWN; state++)
        add_marker(frames, ebs_stackless_name(state));
    add_marker(frames, "[truncated]");
    return frames;
}

void ebs_frames_free(ebs_frames *frames)
{
    if (!frames)
        return;
    g_array_unref(frames->named);
    g_free(frames->expansions);
    g_free(frames->path);
    g_free(frames);
}

static void expand(ebs_frames *frames, uint32_t id)
{
    const ebs_naming *naming = &frames->naming;
    const ebs_frame *frame = ebs_result_frame(frames->result, id);
    const ebs_function *function = ebs_result_function(frames->result, frame->function);
    ebs_source_place places[EBS_MAX_INLINED];
    places[0] = (ebs_source_place){.function = function->name};
    size_t count = 1;
    if (naming->locator)
        count = ebs_locator_expand(naming->locator, frames->result, id, naming->detail, places);
    bool as_recorded = g_str_equal(places[count - 1].function, function->name);

    size_t first = naming->inlined ? 0 : count - 1;
    frames->expansions[id] = (expansion){frames->named->len, (uint32_t)(count - first)};
    for (size_t i = first; i < count; i++) {
        bool inlined = i + 1 < count;
        ebs_named_frame named = {.place = places[i],
                                 .module = ebs_result_module(frames->result, function->module),
                                 .address = frame->address,
                                 .frame = id,
                                 .function = as_recorded && !inlined ? frame->function : EBS_NONE,
                                 .inlined = inlined,
                                 .named = function->named || !as_recorded || inlined};
        g_array_append_val(frames->named, named);
    }
}

/* Makes room for one more recorded frame and a marker. */
static void reserve_path(ebs_frames *frames, size_t depth)
{
    if (depth + EBS_MAX_INLINED < frames->path_capacity)
        return;
    frames->path_capacity = 2 * (depth + EBS_MAX_INLINED);
    frames->path = g_renew(uint32_t, frames->path, frames->path_capacity);
}

void ebs_frames_unfold(ebs_frames *frames, uint32_t stack, ebs_span_kind state, ebs_markers markers,
                       ebs_named_stack *named)
{
    size_t depth = 0;
    reserve_path(frames, depth);
    uint32_t at = stack == EBS_NONE ? EBS_ROOT_LEAF_ONLY : stack;
    while (at >= EBS_ROOT_COUNT) {
        const ebs_stack_node *node = ebs_result_stack(frames->result, at);
        const expansion *found = &frames->expansions[node->frame];
        if (!found->first)
            expand(frames, node->frame);
        reserve_path(frames, depth);
        for (uint32_t i = 0; i < found->count; i++)
            frames->path[depth++] = found->first + i;
        at = frames->naming.leaf_only ? EBS_ROOT_LEAF_ONLY : node->parent;
    }

    if (!depth && markers >= EBS_MARK_EMPTY)
        frames->path[depth++] = stack == EBS_NONE ? state : EBS_SPAN_WAITING;
    else if (depth && at == EBS_ROOT_TRUNCATED && markers >= EBS_MARK_TRUNCATED)
        frames->path[depth++] = TRUNCATED;
    else if (depth && at == EBS_ROOT_LEAF_ONLY && markers >= EBS_MARK_LEAF_ONLY)
        frames->path[depth++] = EBS_SPAN_WAITING;
    *named = (ebs_named_stack){.frames = (const ebs_named_frame *)frames->named->data,
                               .known = frames->named->len,
                               .ids = frames->path,
                               .depth = depth,
                               .root = at};
}
