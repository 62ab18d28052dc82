#include "analysis/profile/places.h"

#include "analysis/function_names.h"

struct ebs_places {
    const ebs_query *query;
    ebs_part *part;
    ebs_frames *frames;
    GArray *frame_labels;      /* by named frame: the label plus 1 */
    uint32_t *function_labels; /* likewise, by recorded function */
    GArray *is_standard;       /* by label: 1 if it is, -1 if not, 0 until it is needed */
    ebs_ledger *relatives;     /* numbers each pair of a relation and a label */
    GArray *related_labels;    /* by that number */
    GArray *path;              /* of labels, the leaf first */
};

ebs_places *ebs_places_new(const ebs_result *result, const ebs_query *query, ebs_part *part)
{
    ebs_stack_rules rules = ebs_stack_filter_rules(query->filter);
    bool needs_locator = query->keys & EBS_BY_LINE || rules.needed || rules.banned ||
                         rules.hidden ||
                         (query->keys & EBS_BY_FUNCTION &&
                          (query->inlining != EBS_INLINED_FOLDED || !query->recorded_names));
    ebs_naming naming = {
        .locator = needs_locator ? query->locator : NULL,
        .filter = query->filter,
        .as_recorded = query->recorded_names,
        .detail = query->keys & EBS_BY_LINE ? EBS_LOCATE_LINES : EBS_LOCATE_FUNCTIONS,
        .inlined = query->inlining != EBS_INLINED_FOLDED,
        .leaf_only = query->leaves_only,
    };
    ebs_places *places = g_new(ebs_places, 1);
    *places = (ebs_places){.query = query,
                           .part = part,
                           .frames = ebs_frames_new(result, &naming),
                           .frame_labels = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
                           .function_labels = g_new0(uint32_t, result->functions->len + 1),
                           .is_standard = g_array_new(FALSE, TRUE, sizeof(int8_t)),
                           .relatives = ebs_ledger_new(0),
                           .related_labels = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                           .path = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    return places;
}

void ebs_places_free(ebs_places *places)
{
    ebs_frames_free(places->frames);
    g_array_unref(places->frame_labels);
    g_free(places->function_labels);
    g_array_unref(places->is_standard);
    ebs_ledger_free(places->relatives);
    g_array_unref(places->related_labels);
    g_array_unref(places->path);
    g_free(places);
}

static uint32_t intern_place(const ebs_places *self, const ebs_named_frame *frame)
{
    ebs_key_set keys = self->query->keys;
    const ebs_source_place *place = &frame->place;
    ebs_label label = EBS_BLANK_LABEL;
    label.text[EBS_LABEL_MODULE] = frame->module ? frame->module->name : NULL;
    if (keys & (EBS_BY_FUNCTION | EBS_BY_LINE))
        label.text[EBS_LABEL_FUNCTION] = place->function;
    else if (!frame->module)
        label.text[EBS_LABEL_MODULE] = place->function;
    if (keys & EBS_BY_LINE && place->file && place->line) {
        label.text[EBS_LABEL_SOURCE] = place->file;
        label.number[EBS_LABEL_LINE] = (int32_t)MIN(place->line, INT32_MAX);
    }
    return ebs_labels_intern(self->part->labels, &label);
}

static uint32_t find_label(const ebs_places *self, const ebs_named_frame *frame)
{
    if (frame->function == EBS_NONE || self->query->keys & EBS_BY_LINE)
        return intern_place(self, frame);
    /* The frames of a function have the same label, and a long name is slow to hash. */
    uint32_t *shared = &self->function_labels[frame->function];
    if (!*shared)
        *shared = intern_place(self, frame) + 1;
    return *shared - 1;
}

static inline uint32_t label_of(const ebs_places *self, const ebs_named_stack *stack, size_t index)
{
    uint32_t *known = &g_array_index(self->frame_labels, uint32_t, stack->ids[index]);
    if (!*known)
        *known = find_label(self, &stack->frames[stack->ids[index]]) + 1;
    return *known - 1;
}

static uint32_t *path_of(const ebs_places *self)
{
    return (uint32_t *)self->path->data;
}

/* Fills `path`, and returns its length. */
static size_t trace(const ebs_places *self, const ebs_named_stack *stack)
{
    bool of_modules = (self->query->keys & EBS_BY_PLACE) == EBS_BY_MODULE;
    bool folds = stack->has_inlined && self->query->inlining == EBS_INLINED_PARTS;
    uint32_t *path = path_of(self);
    size_t length = 0;
    for (size_t i = 0; i < stack->depth; i++) {
        if (folds && stack->frames[stack->ids[i]].inlined)
            continue;
        path[length] = label_of(self, stack, i);
        /* Calls within a module are one step in a tree of modules. */
        length += !of_modules || !length || path[length - 1] != path[length];
    }
    return length;
}

static bool is_standard(const ebs_places *self, uint32_t label)
{
    if (label >= self->is_standard->len)
        g_array_set_size(self->is_standard, label + 1);
    int8_t *known = &g_array_index(self->is_standard, int8_t, label);
    const char *name = ebs_labels_get(self->part->labels, label)->text[EBS_LABEL_FUNCTION];
    if (!*known)
        *known = ebs_function_is_standard(name) ? 1 : -1;
    return *known > 0;
}

/* The innermost inlined function is often a helper deep in the standard library, which tells
 * nothing. So the part is the innermost of the program's own, or else the outermost of all. */
static void add_inlined_part(const ebs_places *self, uint32_t group, const ebs_named_stack *stack,
                             const ebs_sums *sums)
{
    uint32_t part = EBS_NONE;
    for (size_t i = 0; stack->frames[stack->ids[i]].inlined; i++)
        if (part == EBS_NONE || is_standard(self, part))
            part = label_of(self, stack, i);
    ebs_ledger *ledger = self->part->ledger;
    if (part != EBS_NONE)
        ebs_ledger_add_below(ledger, ebs_ledger_node(ledger, group, path_of(self)[0]), part, sums,
                             true);
}

typedef enum {
    CALLER,
    FUNCTION,
    CALLEE
} relation;

static uint32_t related_label(const ebs_places *self, const ebs_named_stack *stack, size_t index,
                              relation how)
{
    static const char *const names[] = {"caller", "function", "callee"};
    uint32_t plain = label_of(self, stack, index);
    uint32_t number = ebs_ledger_node(self->relatives, how, plain);
    if (number == self->related_labels->len) {
        ebs_label label = *ebs_labels_get(self->part->labels, plain);
        label.text[EBS_LABEL_RELATION] = names[how];
        uint32_t related = ebs_labels_intern(self->part->labels, &label);
        g_array_append_val(self->related_labels, related);
    }
    return g_array_index(self->related_labels, uint32_t, number);
}

/* In recursion, the callers are those of the outermost call and the callees those of the innermost,
 * so that each side still adds up to the function's total. */
static void add_around(const ebs_places *self, uint32_t group, const ebs_named_stack *stack,
                       const ebs_sums *sums)
{
    size_t inner = stack->depth, outer = 0;
    for (size_t i = 0; i < stack->depth; i++)
        if (stack->frames[stack->ids[i]].is_around) {
            inner = MIN(inner, i);
            outer = i;
        }
    size_t length = inner < stack->depth ? inner + 1 : 0; /* none if the function is hidden */
    for (size_t i = 0; i < length; i++)
        path_of(self)[i] = related_label(self, stack, i, i == inner ? FUNCTION : CALLEE);
    ebs_ledger_add_calls(self->part->ledger, group, path_of(self), length, sums);
    for (size_t i = outer + 1, node = group; length && i < stack->depth; i++)
        node = ebs_ledger_add_below(self->part->ledger, node, related_label(self, stack, i, CALLER),
                                    sums, inner == 0);
}

static bool lacks_line(const ebs_named_frame *frame)
{
    return frame->module && *frame->module->name != '[' &&
           !(frame->place.file && frame->place.line);
}

void ebs_places_add(ebs_places *places, uint32_t group, uint32_t stack, ebs_span_kind state,
                    const ebs_sums *sums)
{
    const ebs_query *query = places->query;
    bool is_flat = query->shape == EBS_FLAT;
    ebs_named_stack named;
    ebs_part *part = places->part;
    if (!ebs_frames_unfold(places->frames, stack, state,
                           is_flat ? EBS_MARK_EMPTY : EBS_MARK_LEAF_ONLY, &named)) {
        part->left_out += sums->self;
        return;
    }
    if (query->keys & EBS_BY_LINE && lacks_line(&named.frames[named.ids[0]]))
        part->without_lines += sums->self;
    if (places->frame_labels->len < named.known)
        g_array_set_size(places->frame_labels, named.known);
    if (places->path->len < named.depth)
        g_array_set_size(places->path, named.depth);

    if (query->groups_only || !(query->keys & EBS_BY_PLACE)) {
        ebs_ledger_add_flat(part->ledger, group, NULL, 0, sums);
    } else if (query->shape == EBS_AROUND) {
        add_around(places, group, &named, sums);
    } else if (!is_flat) {
        ebs_ledger_add_calls(part->ledger, group, path_of(places), trace(places, &named), sums);
    } else {
        ebs_ledger_add_flat(part->ledger, group, path_of(places), trace(places, &named), sums);
        if (query->inlining == EBS_INLINED_PARTS)
            add_inlined_part(places, group, &named, sums);
    }
}
