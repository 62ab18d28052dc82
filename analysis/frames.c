#include "analysis/frames.h"

/* The first named frames are the markers: one for each ebs_span_kind, and this. */
enum {
    TRUNCATED = EBS_SPAN_KINDS
};

/* The named frames at one recorded frame, the innermost first. */
typedef struct {
    uint32_t first;      /* 0 until it is looked up */
    uint32_t count;      /* 0 if all are hidden */
    ebs_matches matches; /* of the hidden ones too */
} expansion;

typedef enum {
    UNDECIDED,
    KEPT,
    LEFT_OUT
} verdict;

/* What the filter says of one recorded function. */
typedef struct {
    ebs_matches matches;
    bool known;
} function_matches;

struct ebs_frames {
    const ebs_result *result;
    ebs_naming naming;
    ebs_stack_rules rules;
    ebs_segment_watch *watch;
    uint32_t epoch;
    GArray *named;                     /* of ebs_named_frame */
    expansion *expansions;             /* by recorded frame; NULL until the segment is first used */
    function_matches *functions;       /* these three only with a filter, by recorded ID */
    uint8_t *modules;                  /* of verdict */
    uint8_t *stacks;                   /* of verdict */
    uint8_t stackless[EBS_SPAN_KINDS]; /* of verdict, by state */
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
        [EBS_SPAN_UNRECORDED] = "[not recorded]",
        [EBS_SPAN_FOR_CPU] = "[waiting for a CPU]",
        [EBS_SPAN_FOR_TIMER] = "[waiting for a timer]",
        [EBS_SPAN_FOR_DEVICE] = "[waiting for a device]",
        [EBS_SPAN_FOR_INTERRUPT] = "[waiting for a timer or device]",
        [EBS_SPAN_FOR_OTHER] = "[waiting for another program]",
        [EBS_SPAN_FOR_UNKNOWN] = "[waiting, waker unknown]",
    };
    return names[state];
}

static void add_marker(ebs_frames *frames, const char *name)
{
    ebs_named_frame marker = {
        .place = {.function = name}, .frame = EBS_NONE, .function = EBS_NONE, .named = true};
    g_array_append_val(frames->named, marker);
}

static void begin_segment(ebs_frames *frames)
{
    const ebs_result *result = frames->result;
    if (frames->expansions)
        return;
    frames->epoch++;
    frames->expansions = g_new0(expansion, result->frames->len + 1);
    if (frames->naming.filter) {
        frames->functions = g_new0(function_matches, result->functions->len + 1);
        frames->modules = g_new0(uint8_t, result->modules->len + 1);
        frames->stacks = g_new0(uint8_t, result->stacks->len + 1);
    }
}

static void end_segment(void *context)
{
    ebs_frames *frames = context;
    g_array_set_size(frames->named, TRUNCATED + 1);
    g_clear_pointer(&frames->expansions, g_free);
    g_clear_pointer(&frames->functions, g_free);
    g_clear_pointer(&frames->modules, g_free);
    g_clear_pointer(&frames->stacks, g_free);
}

ebs_frames *ebs_frames_new(const ebs_result *result, const ebs_naming *naming)
{
    ebs_frames *frames = g_new(ebs_frames, 1);
    *frames = (ebs_frames){.result = result,
                           .naming = *naming,
                           .rules = ebs_stack_filter_rules(naming->filter),
                           .watch = ebs_result_watch_segments(result, end_segment, frames),
                           .named = g_array_new(FALSE, FALSE, sizeof(ebs_named_frame))};
    for (ebs_span_kind state = 0; state < EBS_SPAN_KINDS; state++)
        add_marker(frames, ebs_stackless_name(state));
    add_marker(frames, "[truncated]");
    return frames;
}

void ebs_frames_free(ebs_frames *frames)
{
    if (!frames)
        return;
    ebs_segment_watch_free(frames->watch);
    end_segment(frames);
    g_array_unref(frames->named);
    g_free(frames->path);
    g_free(frames);
}

static ebs_matches match(ebs_frames *frames, const ebs_named_frame *named)
{
    ebs_stack_filter *filter = frames->naming.filter;
    if (!filter)
        return 0;
    if (named->function == EBS_NONE)
        return ebs_stack_filter_match(filter, named->place.function);
    function_matches *own = &frames->functions[named->function];
    if (!own->known)
        *own = (function_matches){ebs_stack_filter_match(filter, named->place.function), true};
    return own->matches;
}

static bool hides_module(ebs_frames *frames, uint32_t id)
{
    ebs_stack_filter *filter = frames->naming.filter;
    if (filter && frames->modules[id] == UNDECIDED)
        frames->modules[id] =
            ebs_stack_filter_hides_module(filter, ebs_result_module(frames->result, id)) ? LEFT_OUT
                                                                                         : KEPT;
    return filter && frames->modules[id] == LEFT_OUT;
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
    if (naming->as_recorded)
        places[count - 1].function = function->name;
    bool as_recorded = g_str_equal(places[count - 1].function, function->name);

    bool all_hidden = hides_module(frames, function->module);
    expansion *made = &frames->expansions[id];
    made->first = frames->named->len;
    for (size_t i = 0; i < count; i++) {
        bool inlined = i + 1 < count;
        ebs_named_frame named = {.place = places[i],
                                 .module = ebs_result_module(frames->result, function->module),
                                 .address = frame->address,
                                 .frame = id,
                                 .function = as_recorded && !inlined ? frame->function : EBS_NONE,
                                 .inlined = true,
                                 .named = function->named || !as_recorded || inlined};
        ebs_matches matches = match(frames, &named);
        made->matches |= matches;
        named.is_around = matches & frames->rules.around;
        if (all_hidden || matches & frames->rules.hidden)
            continue;
        if (!naming->inlined && made->count)
            g_array_set_size(frames->named, made->first);
        g_array_append_val(frames->named, named);
        made->count = frames->named->len - made->first;
    }
    /* Where the function in the binary is hidden, the outermost that is left stands for it. */
    if (made->count)
        g_array_index(frames->named, ebs_named_frame, frames->named->len - 1).inlined = false;
}

/* Makes room for one more recorded frame and a marker. */
static void reserve_path(ebs_frames *frames, size_t depth)
{
    if (G_LIKELY(depth + EBS_MAX_INLINED < frames->path_capacity))
        return;
    frames->path_capacity = 2 * (depth + EBS_MAX_INLINED);
    frames->path = g_renew(uint32_t, frames->path, frames->path_capacity);
}

static bool passes(const ebs_stack_rules *rules, ebs_matches matches)
{
    return (matches & rules->needed) == rules->needed && !(matches & rules->banned);
}

/* A stack with no frames is judged by the name of its marker. */
static bool keeps_stackless(ebs_frames *frames, ebs_span_kind state)
{
    ebs_stack_filter *filter = frames->naming.filter;
    if (filter && frames->stackless[state] == UNDECIDED) {
        ebs_matches matches = ebs_stack_filter_match(filter, ebs_stackless_name(state));
        bool hidden = matches & frames->rules.hidden || ebs_stack_filter_hides_module(filter, NULL);
        frames->stackless[state] = passes(&frames->rules, matches) && !hidden ? KEPT : LEFT_OUT;
    }
    return frames->stackless[state] != LEFT_OUT;
}

/* Puts the frames that are not hidden in `path`, and returns the patterns that the stack matches.
 */
static ebs_matches walk(ebs_frames *frames, uint32_t stack, ebs_named_stack *named)
{
    ebs_matches matches = 0;
    size_t depth = 0;
    named->has_inlined = false;
    while (stack >= EBS_ROOT_COUNT) {
        const ebs_stack_node node = *ebs_result_stack(frames->result, stack);
        if (G_UNLIKELY(!frames->expansions[node.frame].first))
            expand(frames, node.frame);
        const expansion found = frames->expansions[node.frame];
        reserve_path(frames, depth);
        if (G_LIKELY(found.count == 1)) {
            frames->path[depth++] = found.first;
        } else {
            named->has_inlined |= found.count > 1;
            for (uint32_t i = 0; i < found.count; i++)
                frames->path[depth++] = found.first + i;
        }
        matches |= found.matches;
        stack = frames->naming.leaf_only ? EBS_ROOT_LEAF_ONLY : node.parent;
    }
    named->depth = depth;
    named->root = stack;
    return matches;
}

bool ebs_frames_unfold(ebs_frames *frames, uint32_t stack, ebs_span_kind state, ebs_markers markers,
                       ebs_named_stack *named)
{
    begin_segment(frames);
    reserve_path(frames, 0);
    ebs_matches matches = walk(frames, stack == EBS_NONE ? EBS_ROOT_LEAF_ONLY : stack, named);
    bool is_empty = stack == EBS_NONE || stack < EBS_ROOT_COUNT;
    bool names_wait = state >= EBS_SPAN_FOR_CPU;
    state = stack == EBS_NONE || names_wait ? state : EBS_SPAN_WAITING;
    bool kept =
        is_empty ? keeps_stackless(frames, state) : named->depth && passes(&frames->rules, matches);
    if (!kept)
        named->depth = 0;
    else if (is_empty && markers >= EBS_MARK_EMPTY)
        frames->path[named->depth++] = state;
    else if (!is_empty && named->root == EBS_ROOT_TRUNCATED && markers >= EBS_MARK_TRUNCATED)
        frames->path[named->depth++] = TRUNCATED;
    else if (!is_empty && named->root == EBS_ROOT_LEAF_ONLY && markers >= EBS_MARK_LEAF_ONLY)
        frames->path[named->depth++] = EBS_SPAN_WAITING;
    if (kept && !is_empty && names_wait && markers >= EBS_MARK_EMPTY) {
        reserve_path(frames, named->depth);
        memmove(frames->path + 1, frames->path, named->depth++ * sizeof *frames->path);
        frames->path[0] = state;
    }

    size_t cut = frames->rules.depth ? named->depth - MIN(named->depth, frames->rules.depth) : 0;
    named->frames = (const ebs_named_frame *)frames->named->data;
    named->known = frames->named->len;
    named->epoch = frames->epoch;
    named->ids = frames->path + cut;
    named->depth -= cut;
    return kept;
}

bool ebs_frames_keeps(ebs_frames *frames, uint32_t stack, ebs_span_kind state)
{
    if (!frames->naming.filter)
        return true;
    if (stack == EBS_NONE)
        return keeps_stackless(frames, state);
    begin_segment(frames);
    ebs_named_stack named;
    if (frames->stacks[stack] == UNDECIDED)
        frames->stacks[stack] =
            ebs_frames_unfold(frames, stack, state, EBS_MARK_NOTHING, &named) ? KEPT : LEFT_OUT;
    return frames->stacks[stack] == KEPT;
}
