#include "analysis/profile/places.h"

struct ebs_places {
    const ebs_query *query;
    ebs_part *part;
    ebs_frames *frames;
    GArray *frame_labels;      /* by named frame: the label plus 1 */
    uint32_t *function_labels; /* likewise, by recorded function */
    GArray *path;              /* of labels, the leaf first */
};

ebs_places *ebs_places_new(const ebs_result *result, const ebs_query *query, ebs_part *part)
{
    bool needs_names = query->keys & (EBS_BY_FUNCTION | EBS_BY_LINE) && !query->recorded_names;
    ebs_naming naming = {
        .locator = needs_names ? query->locator : NULL,
        .detail = query->keys & EBS_BY_LINE ? EBS_LOCATE_LINES : EBS_LOCATE_FUNCTIONS,
        .inlined = query->inlined,
        .leaf_only = query->leaves_only,
    };
    ebs_places *places = g_new(ebs_places, 1);
    *places = (ebs_places){.query = query,
                           .part = part,
                           .frames = ebs_frames_new(result, &naming),
                           .frame_labels = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
                           .function_labels = g_new0(uint32_t, result->functions->len + 1),
                           .path = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    return places;
}

void ebs_places_free(ebs_places *places)
{
    ebs_frames_free(places->frames);
    g_array_unref(places->frame_labels);
    g_free(places->function_labels);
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

static uint32_t label_of(const ebs_places *self, const ebs_named_stack *stack, size_t index)
{
    uint32_t *known = &g_array_index(self->frame_labels, uint32_t, stack->ids[index]);
    if (*known)
        return *known - 1;
    /* The frames of a function have the same label, and a long name is slow to hash. */
    const ebs_named_frame *frame = &stack->frames[stack->ids[index]];
    bool is_shared = frame->function != EBS_NONE && !(self->query->keys & EBS_BY_LINE);
    uint32_t *shared = is_shared ? &self->function_labels[frame->function] : known;
    if (!*shared)
        *shared = intern_place(self, frame) + 1;
    *known = *shared;
    return *known - 1;
}

/* Fills `path`, and returns its length. */
static size_t trace(const ebs_places *self, const ebs_named_stack *stack)
{
    if (self->frame_labels->len < stack->known)
        g_array_set_size(self->frame_labels, stack->known);
    if (self->path->len < stack->depth)
        g_array_set_size(self->path, stack->depth);
    bool of_modules = (self->query->keys & EBS_BY_PLACE) == EBS_BY_MODULE;
    uint32_t *path = (uint32_t *)self->path->data;
    size_t length = 0;
    for (size_t i = 0; i < stack->depth; i++) {
        path[length] = label_of(self, stack, i);
        /* Calls within a module are one step in a tree of modules. */
        length += !of_modules || !length || path[length - 1] != path[length];
    }
    return length;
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
    ebs_frames_unfold(places->frames, stack, state, is_flat ? EBS_MARK_EMPTY : EBS_MARK_LEAF_ONLY,
                      &named);
    if (query->keys & EBS_BY_LINE && lacks_line(&named.frames[named.ids[0]]))
        places->part->without_lines += sums->self;
    size_t length = query->groups_only ? 0 : trace(places, &named);
    (is_flat ? ebs_ledger_add_flat : ebs_ledger_add_calls)(
        places->part->ledger, group, (uint32_t *)places->path->data, length, sums);
}
