#include "analysis/source/annotate.h"

#include "analysis/measures.h"
#include "analysis/source/annotate_listing.h"
#include "base/text.h"

typedef struct {
    uint64_t samples;
    uint64_t weight;
} stack_cost;

typedef struct {
    uint64_t self;
    bool seen; /* in a selected stack */
    bool is_leaf;
    ebs_annotation *annotation;
    ebs_annotated_instruction *instruction;
} frame_use;

typedef struct {
    const ebs_result *result;
    ebs_locator *locator;
    const ebs_annotate_request *request;
    stack_cost *stacks; /* by ID */
    frame_use *frames;  /* by ID */
    uint64_t event_total;
    GPtrArray *annotations;
} annotator;

static void clear_annotator(annotator *self)
{
    g_free(self->stacks);
    g_free(self->frames);
    g_clear_pointer(&self->annotations, g_ptr_array_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(annotator, clear_annotator)

static void free_annotation(void *pointer)
{
    ebs_annotation *annotation = pointer;
    g_array_unref(annotation->instructions);
    g_ptr_array_unref(annotation->lines);
    g_string_chunk_free(annotation->texts);
    g_free(annotation);
}

static void add_weight(void *context, const ebs_weight *weight)
{
    annotator *self = context;
    self->event_total += weight->weight;
    if (weight->stack != EBS_NONE) {
        self->stacks[weight->stack].samples++;
        self->stacks[weight->stack].weight += weight->weight;
    }
}

static const ebs_function *function_of(const annotator *self, uint32_t frame)
{
    return ebs_result_function(self->result, ebs_result_frame(self->result, frame)->function);
}

static const ebs_module *module_of(const annotator *self, uint32_t frame)
{
    return ebs_result_module(self->result, function_of(self, frame)->module);
}

static void mark_frames(annotator *self)
{
    const char *wanted = self->request->module;
    for (uint32_t stack = EBS_ROOT_COUNT; stack < self->result->stacks->len; stack++) {
        uint32_t frames[EBS_MAX_DEPTH];
        uint32_t root;
        size_t depth =
            self->stacks[stack].samples ? ebs_result_unfold(self->result, stack, frames, &root) : 0;
        for (size_t i = 0; i < depth; i++) {
            const ebs_module *module = module_of(self, frames[i]);
            frame_use *use = &self->frames[frames[i]];
            use->seen =
                !wanted || g_str_equal(wanted, module->name) || g_str_equal(wanted, module->path);
            use->is_leaf |= i == 0;
            use->self += i == 0 ? self->stacks[stack].weight : 0;
        }
    }
}

/* Whether `name` is `wanted` with a scope or return type before it, or parameters after it. */
static bool is_longer_form(const char *name, const char *wanted)
{
    int nesting = 0;
    for (const char *at = name; *at; at++) {
        if (nesting == 0 && (at == name || at[-1] == ':' || at[-1] == ' ') &&
            g_str_has_prefix(at, wanted) && strchr("(<[.", at[strlen(wanted)]))
            return true;
        nesting += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
    }
    return false;
}

static ebs_annotation *annotation_for(annotator *self, uint32_t frame, const char *name,
                                      const char *only_inlined)
{
    const ebs_function *function = function_of(self, frame);
    const ebs_module *module = module_of(self, frame);
    for (unsigned i = 0; i < self->annotations->len; i++) {
        ebs_annotation *known = self->annotations->pdata[i];
        if (known->function->start == function->start && g_str_equal(known->name, name) &&
            g_strcmp0(known->only_inlined, only_inlined) == 0 &&
            g_str_equal(known->module->path, module->path) &&
            g_str_equal(known->module->build_id, module->build_id))
            return known;
    }
    ebs_annotation *annotation = g_new(ebs_annotation, 1);
    *annotation = (ebs_annotation){
        .module = module,
        .function = function,
        .name = name,
        .only_inlined = only_inlined,
        .instructions = g_array_new(FALSE, FALSE, sizeof(ebs_annotated_instruction)),
        .lines = g_ptr_array_new_with_free_func(g_free),
        .texts = g_string_chunk_new(4096),
    };
    g_ptr_array_add(self->annotations, annotation);
    return annotation;
}

static size_t expand(const annotator *self, uint32_t frame, ebs_source_place *places)
{
    return self->frames[frame].seen ? ebs_locator_expand(self->locator, self->result, frame,
                                                         EBS_LOCATE_FUNCTIONS, places)
                                    : 0;
}

static void match_frames(annotator *self, const char *wanted, bool exactly)
{
    for (uint32_t frame = 0; frame < self->result->frames->len; frame++) {
        ebs_source_place places[EBS_MAX_INLINED];
        size_t count = expand(self, frame, places);
        for (size_t i = count; i-- > 0 && !self->frames[frame].annotation;) {
            const char *name = places[i].function;
            if (exactly ? g_str_equal(name, wanted) : is_longer_form(name, wanted))
                self->frames[frame].annotation = annotation_for(
                    self, frame, places[count - 1].function, i + 1 < count ? name : NULL);
        }
    }
}

/* From the name of each function, inlined ones too, to its own weight. */
static GHashTable *weigh_names(const annotator *self)
{
    GHashTable *weights = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t frame = 0; frame < self->result->frames->len; frame++) {
        ebs_source_place places[EBS_MAX_INLINED];
        for (size_t i = expand(self, frame, places); i-- > 0;) {
            size_t weight = GPOINTER_TO_SIZE(g_hash_table_lookup(weights, places[i].function));
            weight += i == 0 ? self->frames[frame].self : 0;
            g_hash_table_insert(weights, (void *)places[i].function, GSIZE_TO_POINTER(weight));
        }
    }
    return weights;
}

static const char *costliest(GHashTable *weights, const char *const *names)
{
    const char *best = *names;
    for (; *names; names++) {
        size_t weight = GPOINTER_TO_SIZE(g_hash_table_lookup(weights, *names));
        if (weight > GPOINTER_TO_SIZE(g_hash_table_lookup(weights, best)))
            best = *names;
    }
    return best;
}

static ebs_error *choose_functions(annotator *self)
{
    const char *wanted = self->request->function;
    for (int exactly = 1; wanted && exactly >= 0 && self->annotations->len == 0; exactly--)
        match_frames(self, wanted, exactly);
    if (self->annotations->len > 0)
        return NULL;

    g_autoptr(GHashTable) weights = weigh_names(self);
    g_autofree const char **names = (const char **)g_hash_table_get_keys_as_array(weights, NULL);
    if (!*names && self->request->module)
        return ebs_error_usage("no sample of %s is in a module called '%s'; 'ebs report --by "
                               "module' lists them",
                               self->request->event, self->request->module);
    if (!*names)
        return ebs_error_failed("there is no sample of %s to annotate", self->request->event);
    if (!wanted) {
        match_frames(self, costliest(weights, names), true);
        return NULL;
    }
    const char *nearest = ebs_text_nearest(wanted, names);
    ebs_error *error = ebs_error_usage("no sample of %s is in a function called '%s'",
                                       self->request->event, wanted);
    return nearest
               ? ebs_error_append(error, "; did you mean %s?", nearest)
               : ebs_error_append(error, "; 'ebs report' lists those that have some, such as %s",
                                  costliest(weights, names));
}

static int compare_addresses(const void *left, const void *right)
{
    const ebs_sampled_address *one = left;
    const ebs_sampled_address *other = right;
    return (one->address > other->address) - (one->address < other->address)
               ?: other->is_leaf - one->is_leaf;
}

static GArray *sampled_addresses(const annotator *self, const ebs_annotation *annotation)
{
    GArray *sampled = g_array_new(FALSE, FALSE, sizeof(ebs_sampled_address));
    for (uint32_t frame = 0; frame < self->result->frames->len; frame++) {
        ebs_sampled_address found = {ebs_result_frame(self->result, frame)->address,
                                     self->frames[frame].is_leaf};
        if (self->frames[frame].annotation == annotation)
            g_array_append_val(sampled, found);
    }
    g_array_sort(sampled, compare_addresses);
    ebs_sampled_address *all = (ebs_sampled_address *)sampled->data;
    unsigned distinct = 0;
    for (unsigned i = 0; i < sampled->len; i++)
        if (distinct == 0 || all[i].address != all[distinct - 1].address)
            all[distinct++] = all[i];
    return g_array_set_size(sampled, distinct);
}

static int compare_with_instruction(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const ebs_annotated_instruction *instruction = element;
    return address < instruction->address ? -1
                                          : address - instruction->address >= instruction->size;
}

static void find_instructions(annotator *self)
{
    for (uint32_t frame = 0; frame < self->result->frames->len; frame++) {
        frame_use *use = &self->frames[frame];
        const GArray *listed = use->annotation ? use->annotation->instructions : NULL;
        if (listed && listed->len > 0)
            use->instruction =
                bsearch(&ebs_result_frame(self->result, frame)->address, listed->data, listed->len,
                        sizeof *use->instruction, compare_with_instruction);
    }
}

static void charge(ebs_annotated_cost *cost, uint32_t stack, const stack_cost *amount, bool is_leaf)
{
    if (is_leaf) {
        cost->samples += amount->samples;
        cost->self += amount->weight;
    }
    if (cost->last_stack != stack + 1)
        cost->total += amount->weight;
    cost->last_stack = stack + 1;
}

static void charge_stack(annotator *self, uint32_t stack)
{
    const stack_cost *amount = &self->stacks[stack];
    uint32_t frames[EBS_MAX_DEPTH];
    uint32_t root;
    size_t depth = ebs_result_unfold(self->result, stack, frames, &root);
    for (size_t i = 0; i < depth; i++) {
        const frame_use *use = &self->frames[frames[i]];
        if (use->annotation)
            charge(&use->annotation->cost, stack, amount, i == 0);
        if (use->instruction)
            charge(&use->instruction->cost, stack, amount, i == 0);
        if (use->instruction && use->instruction->line)
            charge(&use->instruction->line->cost, stack, amount, i == 0);
        else if (use->annotation)
            charge(&use->annotation->unplaced, stack, amount, i == 0);
    }
}

static int costlier_first(const void *left, const void *right)
{
    const ebs_annotated_cost *one = &(*(ebs_annotation *const *)left)->cost;
    const ebs_annotated_cost *other = &(*(ebs_annotation *const *)right)->cost;
    return (one->self < other->self) - (one->self > other->self)
               ?: (one->total < other->total) - (one->total > other->total);
}

ebs_error *ebs_annotate(const ebs_view *view, ebs_locator *locator,
                        const ebs_annotate_request *request, ebs_notices *notices,
                        GPtrArray **annotations, uint64_t *event_total)
{
    const ebs_result *result = view->result;
    EBS_TRY(ebs_check_measure(result->setup, result->path, request->event));
    EBS_TRY(ebs_check_measure_stacks(result->setup, result->path, request->event));
    g_auto(annotator) self = {
        .result = result,
        .locator = locator,
        .request = request,
        .stacks = g_new0(stack_cost, result->stacks->len),
        .frames = g_new0(frame_use, result->frames->len),
        .annotations = g_ptr_array_new_with_free_func(free_annotation),
    };
    ebs_view_scan_weights(view, request->event, add_weight, &self);
    mark_frames(&self);
    EBS_TRY(choose_functions(&self));

    for (unsigned i = 0; i < self.annotations->len; i++) {
        g_autoptr(GArray) sampled = sampled_addresses(&self, self.annotations->pdata[i]);
        ebs_annotation_list(self.annotations->pdata[i], locator, sampled, notices);
    }
    find_instructions(&self);
    for (uint32_t stack = EBS_ROOT_COUNT; stack < result->stacks->len; stack++)
        if (self.stacks[stack].samples)
            charge_stack(&self, stack);
    g_ptr_array_sort(self.annotations, costlier_first);
    *event_total = self.event_total;
    *annotations = g_steal_pointer(&self.annotations);
    return NULL;
}
