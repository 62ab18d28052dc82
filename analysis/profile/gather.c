#include "analysis/profile/gather.h"

#include "analysis/weights.h"

/* The places at one frame, as a stretch of `frame_labels`. */
typedef struct {
    uint32_t first;
    uint32_t count; /* 0 until it is looked up */
} expansion;

typedef struct {
    const ebs_result *result;
    const ebs_query *query;
    ebs_labels *labels;
    ebs_ledger *ledger;
    bool needs_stacks;
    uint64_t without_lines;

    uint32_t series_of[EBS_MAX_EVENTS];
    ebs_ledger *circumstances; /* numbers each thread, CPU and state that the keys tell apart */
    GArray *groups;            /* by that number: the group's node in `ledger` */
    ebs_ledger *stacks;        /* a node's parent is a group, and its label is a stack */

    expansion *frames;
    GArray *frame_labels;
    uint32_t *function_labels; /* the label plus 1 */
    GArray *path;
} gathering;

/* In place of a stack's ID, for time that has none: this plus its ebs_span_kind. */
#define NO_STACK (EBS_NONE - EBS_SPAN_UNKNOWN - 1)

static const char *const reasons[] = {
    [EBS_SPAN_RUNNING] = "running",         [EBS_SPAN_OUTSIDE] = "outside",
    [EBS_SPAN_WAITING] = "synchronization", [EBS_SPAN_PREEMPTED] = "preemption",
    [EBS_SPAN_UNKNOWN] = "unknown",
};

static ebs_label group_label(const gathering *self, uint32_t id, int32_t cpu, ebs_span_kind state)
{
    unsigned keys = self->query->keys;
    const ebs_thread *thread = ebs_result_thread(self->result, id);
    ebs_label label = EBS_BLANK_LABEL;
    if (keys & EBS_BY_THREAD) {
        label.text[EBS_LABEL_THREAD] = thread->label;
        label.text[EBS_LABEL_THREAD_NAME] = thread->name;
        label.number[EBS_LABEL_TID] = thread->tid;
    }
    if (keys & EBS_BY_PROCESS) {
        const ebs_thread *first = ebs_result_thread(self->result, thread->process);
        label.text[EBS_LABEL_PROCESS] = first->label;
        label.text[EBS_LABEL_PROCESS_NAME] = first->name;
        label.number[EBS_LABEL_PID] = thread->pid;
    }
    if (keys & EBS_BY_CPU)
        label.number[EBS_LABEL_CPU] = cpu;
    if (keys & EBS_BY_HOST)
        label.text[EBS_LABEL_HOST] = self->result->setup->host;
    if (keys & EBS_BY_RANK)
        label.number[EBS_LABEL_RANK] = self->result->setup->rank;
    if (keys & EBS_BY_FILE)
        label.text[EBS_LABEL_FILE] = self->result->path;
    if (keys & EBS_BY_REASON)
        label.text[EBS_LABEL_REASON] = reasons[state];
    return label;
}

static ebs_sums *sums_at(gathering *self, uint32_t thread, int32_t cpu, ebs_span_kind state,
                         uint32_t stack)
{
    unsigned keys = self->query->keys;
    uint32_t number =
        ebs_ledger_node(self->circumstances, keys & (EBS_BY_THREAD | EBS_BY_PROCESS) ? thread : 0,
                        (keys & EBS_BY_CPU ? (uint32_t)(cpu + 1) * G_N_ELEMENTS(reasons) : 0) +
                            (keys & EBS_BY_REASON ? state : 0));
    if (number == self->groups->len) {
        ebs_label label = group_label(self, thread, cpu, state);
        uint32_t group =
            ebs_ledger_node(self->ledger, EBS_NONE, ebs_labels_intern(self->labels, &label));
        g_array_append_val(self->groups, group);
    }
    uint32_t node = ebs_ledger_node(self->stacks, g_array_index(self->groups, uint32_t, number),
                                    self->needs_stacks ? stack : 0);
    return ebs_ledger_sums(self->stacks, node);
}

static void count(ebs_sums *sums, uint64_t weight, bool sampled)
{
    sums->self += weight;
    sums->samples++;
    if (sampled)
        sums->squares += (double)weight * (double)weight;
}

static void take_sample(void *context, const ebs_sample *sample)
{
    gathering *self = context;
    uint32_t series = self->series_of[sample->event];
    if (series != EBS_NONE)
        count(&sums_at(self, sample->thread, sample->cpu, EBS_SPAN_RUNNING, sample->stack)[series],
              sample->weight, true);
}

static void take_weight(void *context, const ebs_weight *weight)
{
    gathering *self = context;
    bool has_stack = weight->stack != EBS_NONE;
    ebs_sums *sums = sums_at(self, weight->thread, weight->cpu, weight->state,
                             has_stack ? weight->stack : NO_STACK + weight->state);
    /* Samples only share out running time among places: a group's time is measured. */
    count(&sums[EBS_SERIES_WHOLE], weight->weight,
          has_stack && weight->state == EBS_SPAN_RUNNING && self->query->keys & EBS_BY_PLACE);
    if (weight->state == EBS_SPAN_PREEMPTED)
        count(&sums[EBS_SERIES_PREEMPTION], weight->weight, false);
    if (weight->state == EBS_SPAN_WAITING)
        count(&sums[EBS_SERIES_SYNCHRONIZATION], weight->weight, false);
}

static uint32_t place_label(gathering *self, const char *module, const ebs_source_place *place)
{
    unsigned keys = self->query->keys;
    ebs_label label = EBS_BLANK_LABEL;
    label.text[EBS_LABEL_MODULE] = module;
    if (keys & (EBS_BY_FUNCTION | EBS_BY_LINE))
        label.text[EBS_LABEL_FUNCTION] = place->function;
    if (keys & EBS_BY_LINE && place->file && place->line) {
        label.text[EBS_LABEL_SOURCE] = place->file;
        label.number[EBS_LABEL_LINE] = (int32_t)MIN(place->line, INT32_MAX);
    }
    return ebs_labels_intern(self->labels, &label);
}

/* A row that stands for what is not known. */
static uint32_t marker_label(gathering *self, const char *name)
{
    bool has_function = self->query->keys & (EBS_BY_FUNCTION | EBS_BY_LINE);
    return place_label(self, has_function ? NULL : name, &(ebs_source_place){.function = name});
}

static void expand_frame(gathering *self, uint32_t frame)
{
    const ebs_query *query = self->query;
    uint32_t function_id = ebs_result_frame(self->result, frame)->function;
    const ebs_function *function = ebs_result_function(self->result, function_id);
    const char *module = ebs_result_module(self->result, function->module)->name;

    ebs_source_place places[EBS_MAX_INLINED];
    places[0] = (ebs_source_place){.function = function->name};
    size_t count = 1;
    bool by_line = query->keys & EBS_BY_LINE;
    if (query->locator && (by_line || query->keys & EBS_BY_FUNCTION))
        count = ebs_locator_expand(query->locator, self->result, frame,
                                   by_line ? EBS_LOCATE_LINES : EBS_LOCATE_FUNCTIONS, places);
    size_t first = query->inlined ? 0 : count - 1;
    self->frames[frame] = (expansion){self->frame_labels->len, (uint32_t)(count - first)};
    for (size_t i = first; i < count; i++) {
        /* Most frames of a function have the same label, and a long name is slow to hash. */
        bool usual = !by_line && places[i].function == function->name;
        uint32_t *known = &self->function_labels[function_id];
        uint32_t label = usual && *known ? *known - 1 : place_label(self, module, &places[i]);
        if (usual)
            *known = label + 1;
        g_array_append_val(self->frame_labels, label);
    }
}

static void extend_path(gathering *self, size_t *length, uint32_t label)
{
    uint32_t *path = (uint32_t *)self->path->data;
    /* Calls within a module are one step in a tree of modules. */
    if ((self->query->keys & EBS_BY_PLACE) == EBS_BY_MODULE && *length &&
        path[*length - 1] == label)
        return;
    if (*length == self->path->len)
        g_array_set_size(self->path, self->path->len * 2 + 64);
    g_array_index(self->path, uint32_t, (*length)++) = label;
}

/* Fills `path` with the labels of a stack, the leaf first, and returns their number. */
static size_t trace(gathering *self, uint32_t stack)
{
    size_t length = 0;
    if (stack >= NO_STACK || stack < EBS_ROOT_COUNT) {
        ebs_span_kind state = stack >= NO_STACK ? stack - NO_STACK : EBS_SPAN_WAITING;
        extend_path(self, &length, marker_label(self, ebs_stackless_name(state)));
        return length;
    }
    for (; stack >= EBS_ROOT_COUNT; stack = ebs_result_stack(self->result, stack)->parent) {
        uint32_t frame = ebs_result_stack(self->result, stack)->frame;
        if (!self->frames[frame].count)
            expand_frame(self, frame);
        const expansion *places = &self->frames[frame];
        for (uint32_t i = places->first; i < places->first + places->count; i++)
            extend_path(self, &length, g_array_index(self->frame_labels, uint32_t, i));
        if (self->query->leaves_only)
            return length;
    }
    if (stack != EBS_ROOT_WHOLE && self->query->shape != EBS_FLAT)
        extend_path(self, &length,
                    marker_label(self, stack == EBS_ROOT_TRUNCATED ? "[truncated]" : "[no stack]"));
    return length;
}

static bool lacks_line(const ebs_label *place)
{
    const char *module = place->text[EBS_LABEL_MODULE];
    return module && *module != '[' && !place->text[EBS_LABEL_SOURCE];
}

static void walk_stacks(gathering *self)
{
    g_autofree expansion *frames = g_new0(expansion, self->result->frames->len + 1);
    g_autofree uint32_t *function_labels = g_new0(uint32_t, self->result->functions->len + 1);
    g_autoptr(GArray) frame_labels = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    self->frames = frames;
    self->function_labels = function_labels;
    self->frame_labels = frame_labels;
    self->path = path;
    for (uint32_t i = 0; i < self->stacks->count; i++) {
        const ebs_node *node = &self->stacks->nodes[i];
        size_t length = self->needs_stacks ? trace(self, node->label) : 0;
        const ebs_sums *sums = ebs_ledger_sums(self->stacks, i);
        if (self->query->keys & EBS_BY_LINE &&
            lacks_line(ebs_labels_get(self->labels, g_array_index(path, uint32_t, 0))))
            self->without_lines += sums->self;
        (self->query->shape == EBS_FLAT ? ebs_ledger_add_flat : ebs_ledger_add_calls)(
            self->ledger, node->parent, (uint32_t *)path->data,
            self->query->groups_only ? 0 : length, sums);
    }
}

ebs_part ebs_gather(const ebs_view *view, const ebs_query *query, const GPtrArray *events)
{
    bool from_switches = query->event && ebs_switch_event(query->event);
    uint32_t series = from_switches ? EBS_SWITCH_SERIES : events->len;
    g_autoptr(ebs_ledger) circumstances = ebs_ledger_new(0);
    g_autoptr(ebs_ledger) stacks = ebs_ledger_new(series);
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    gathering self = {.result = view->result,
                      .query = query,
                      .labels = ebs_labels_new(),
                      .ledger = ebs_ledger_new(series),
                      .needs_stacks =
                          query->keys & (query->groups_only ? EBS_BY_LINE : EBS_BY_PLACE),
                      .circumstances = circumstances,
                      .groups = groups,
                      .stacks = stacks};
    if (from_switches) {
        ebs_view_scan_weights(view, query->event, take_weight, &self);
    } else {
        for (uint32_t id = 0; id < view->result->setup->events->len; id++)
            if (!g_ptr_array_find_with_equal_func((GPtrArray *)events,
                                                  ebs_result_event(view->result, id)->name,
                                                  g_str_equal, &self.series_of[id]))
                self.series_of[id] = EBS_NONE;
        ebs_view_scan_samples(view, take_sample, &self);
    }
    walk_stacks(&self);
    return (ebs_part){
        .labels = self.labels, .ledger = self.ledger, .without_lines = self.without_lines};
}
