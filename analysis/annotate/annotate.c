/* One scan finds the addresses in the stacks, among which the functions are chosen. A second then
 * charges their instructions and lines, so that no stack has to be kept. */
#include "analysis/annotate/annotate.h"

#include "analysis/annotate/annotate_branches.h"
#include "analysis/annotate/annotate_listing.h"
#include "analysis/frames.h"
#include "analysis/function_names.h"
#include "analysis/measures.h"
#include "base/text.h"

typedef struct {
    uint64_t samples;
    uint64_t weight;
} stack_cost;

/* An address that is in some selected stack. */
typedef struct {
    const ebs_module *module;
    uint64_t address;
    ebs_function function;
    ebs_source_place recorded_place;
    uint64_t self;
    uint64_t total;
    bool is_leaf; /* a sample was taken here, so an instruction starts here */
    ebs_annotation *annotation;
    ebs_annotated_instruction *instruction;
    size_t name_count;
    const char *names[]; /* the innermost inlined function first, and `function` last */
} site;

typedef struct annotator annotator;

typedef void (*site_visitor)(annotator *self, site *at, const stack_cost *cost, bool is_self);

struct annotator {
    const ebs_result *result;
    const ebs_annotate_request *request;
    ebs_locator *locator;
    ebs_frames *frames;
    GPtrArray *sites;
    GHashTable *site_index;
    GPtrArray *annotations;

    /* Of the scan at hand. */
    site_visitor visit;
    GArray *stacks; /* of stack_cost, by the segment's IDs */
    uint64_t stack_number;
    uint64_t event_total;
};

static void clear_annotator(annotator *self)
{
    ebs_frames_free(self->frames);
    g_hash_table_unref(self->site_index);
    g_ptr_array_unref(self->sites);
    g_array_unref(self->stacks);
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

static guint hash_site(const void *key)
{
    return (guint)((const site *)key)->address;
}

static gboolean same_site(const void *left, const void *right)
{
    const site *a = left, *b = right;
    return a->address == b->address && a->module == b->module &&
           a->function.start == b->function.start &&
           g_str_equal(a->function.name, b->function.name);
}

/* `frames` are those at one address. NULL if that is not in the module that was asked for. */
static site *find_site(annotator *self, const ebs_named_frame *frames)
{
    const char *wanted = self->request->module;
    if (wanted && !g_str_equal(wanted, frames->module->name) &&
        !g_str_equal(wanted, frames->module->path))
        return NULL;
    uint32_t function = ebs_result_frame(self->result, frames->frame)->function;
    site key = {.module = frames->module,
                .address = frames->address,
                .function = *ebs_result_function(self->result, function)};
    site *found = g_hash_table_lookup(self->site_index, &key);
    if (found)
        return found;
    if (ebs_result_frame(self->result, frames->frame)->file) {
        ebs_source_place places[EBS_MAX_INLINED];
        size_t count = ebs_locator_expand(self->locator, self->result, frames->frame,
                                          EBS_LOCATE_LINES, places);
        key.recorded_place = places[0];
        if (count == 1) /* only an inlined function is named beside an instruction */
            key.recorded_place.function = NULL;
    }
    while (frames[key.name_count++].inlined)
        continue;
    found = g_malloc(sizeof key + key.name_count * sizeof *key.names);
    *found = key;
    for (size_t i = 0; i < key.name_count; i++)
        found->names[i] = frames[i].place.function;
    g_hash_table_add(self->site_index, found);
    g_ptr_array_add(self->sites, found);
    return found;
}

static void visit_stack(annotator *self, uint32_t stack, const stack_cost *cost)
{
    ebs_named_stack named;
    ebs_frames_unfold(self->frames, stack, EBS_SPAN_RUNNING, EBS_MARK_NOTHING, &named);
    self->stack_number++;
    for (size_t i = 0; i < named.depth; i++) {
        const ebs_named_frame *frame = &named.frames[named.ids[i]];
        site *at = i && named.frames[named.ids[i - 1]].inlined ? NULL : find_site(self, frame);
        if (!at)
            continue;
        at->is_leaf |= frame->frame == ebs_result_stack(self->result, stack)->frame;
        self->visit(self, at, cost, i == 0);
    }
}

static void flush_stacks(void *context)
{
    annotator *self = context;
    for (uint32_t stack = EBS_ROOT_COUNT; stack < self->stacks->len; stack++)
        if (g_array_index(self->stacks, stack_cost, stack).samples)
            visit_stack(self, stack, &g_array_index(self->stacks, stack_cost, stack));
    g_array_set_size(self->stacks, 0);
}

static void add_weight(void *context, const ebs_weight *weight)
{
    annotator *self = context;
    if (!ebs_frames_keeps(self->frames, weight->stack, weight->state))
        return;
    self->event_total += weight->weight;
    if (weight->stack == EBS_NONE)
        return;
    if (weight->stack >= self->stacks->len)
        g_array_set_size(self->stacks, weight->stack + 1);
    g_array_index(self->stacks, stack_cost, weight->stack).samples++;
    g_array_index(self->stacks, stack_cost, weight->stack).weight += weight->weight;
}

static void scan(annotator *self, const ebs_view *view, site_visitor visit)
{
    self->visit = visit;
    self->event_total = 0;
    g_autoptr(ebs_segment_watch) watch G_GNUC_UNUSED =
        ebs_result_watch_segments(view->result, flush_stacks, self);
    ebs_view_scan_weights(view, self->request->event, add_weight, self);
    flush_stacks(self);
}

static void weigh_site(annotator *self G_GNUC_UNUSED, site *at, const stack_cost *cost,
                       bool is_self)
{
    at->self += is_self ? cost->weight : 0;
    at->total += cost->weight;
}

static const char *holder_name(const site *at)
{
    return at->names[at->name_count - 1];
}

static ebs_annotation *annotation_for(annotator *self, const site *at, const char *only_inlined)
{
    for (unsigned i = 0; i < self->annotations->len; i++) {
        ebs_annotation *known = self->annotations->pdata[i];
        if (known->function.start == at->function.start &&
            g_str_equal(known->name, holder_name(at)) &&
            g_strcmp0(known->only_inlined, only_inlined) == 0 &&
            g_str_equal(known->module->path, at->module->path) &&
            g_str_equal(known->module->build_id, at->module->build_id))
            return known;
    }
    ebs_annotation *annotation = g_new(ebs_annotation, 1);
    *annotation = (ebs_annotation){
        .module = at->module,
        .function = at->function,
        .name = holder_name(at),
        .only_inlined = only_inlined,
        .lines_only = at->module->kind == EBS_MODULE_JIT && !g_str_equal(at->module->path, "[jit]"),
        .instructions = g_array_new(FALSE, FALSE, sizeof(ebs_annotated_instruction)),
        .lines = g_ptr_array_new_with_free_func(g_free),
        .texts = g_string_chunk_new(4096),
    };
    g_ptr_array_add(self->annotations, annotation);
    return annotation;
}

static void match_sites(annotator *self, const char *wanted, bool exactly)
{
    for (guint id = 0; id < self->sites->len; id++) {
        site *at = self->sites->pdata[id];
        for (size_t i = at->name_count; i-- > 0 && !at->annotation;) {
            const char *name = at->names[i];
            if ((exactly ? ebs_function_is_shown_as : ebs_function_is_called)(name, wanted))
                at->annotation = annotation_for(self, at, i + 1 < at->name_count ? name : NULL);
        }
    }
}

/* From the name of each function to its own weight. An inlined one's counts in its holder. */
static GHashTable *weigh_names(const annotator *self)
{
    GHashTable *weights = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint id = 0; id < self->sites->len; id++) {
        const site *at = self->sites->pdata[id];
        for (size_t i = 0; i < at->name_count; i++) {
            size_t weight = GPOINTER_TO_SIZE(g_hash_table_lookup(weights, at->names[i]));
            weight += i + 1 == at->name_count ? at->self : 0;
            g_hash_table_insert(weights, (void *)at->names[i], GSIZE_TO_POINTER(weight));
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

static int higher_score_first(const void *left, const void *right, void *scores)
{
    const char *one = *(const char *const *)left, *other = *(const char *const *)right;
    size_t a = GPOINTER_TO_SIZE(g_hash_table_lookup(scores, one));
    size_t b = GPOINTER_TO_SIZE(g_hash_table_lookup(scores, other));
    return (a < b) - (a > b) ?: strcmp(one, other);
}

/* What a function calls counts for a little, so that the main callers are among those chosen. */
static void choose_costliest(annotator *self)
{
    g_autoptr(GHashTable) scores = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint id = 0; id < self->sites->len; id++) {
        const site *at = self->sites->pdata[id];
        void *name = (void *)holder_name(at);
        size_t score = GPOINTER_TO_SIZE(g_hash_table_lookup(scores, name));
        if (g_hash_table_insert(scores, name, GSIZE_TO_POINTER(score + at->self + at->total / 16)))
            g_ptr_array_add(names, name);
    }
    g_ptr_array_sort_with_data(names, higher_score_first, scores);
    for (size_t i = self->request->costliest; i < names->len; i++)
        g_hash_table_remove(scores, names->pdata[i]);
    for (guint id = 0; id < self->sites->len; id++) {
        site *at = self->sites->pdata[id];
        if (g_hash_table_contains(scores, holder_name(at)))
            at->annotation = annotation_for(self, at, NULL);
    }
}

static ebs_error *choose_functions(annotator *self)
{
    if (self->request->costliest) {
        choose_costliest(self);
        return NULL;
    }
    const char *wanted = self->request->function;
    for (int exactly = 1; wanted && exactly >= 0 && self->annotations->len == 0; exactly--)
        match_sites(self, wanted, exactly);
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
        match_sites(self, costliest(weights, names), true);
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
    for (guint id = 0; id < self->sites->len; id++) {
        const site *at = self->sites->pdata[id];
        ebs_sampled_address found = {at->address, at->is_leaf, at->recorded_place};
        if (at->annotation == annotation)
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

static void find_instructions(annotator *self)
{
    for (guint id = 0; id < self->sites->len; id++) {
        site *at = self->sites->pdata[id];
        if (at->annotation)
            at->instruction = ebs_annotation_instruction_at(at->annotation, at->address);
    }
}

static void charge(ebs_annotated_cost *cost, uint64_t stack, const stack_cost *amount, bool is_self)
{
    if (is_self) {
        cost->samples += amount->samples;
        cost->self += amount->weight;
    }
    if (cost->last_stack != stack)
        cost->total += amount->weight;
    cost->last_stack = stack;
}

static void charge_site(annotator *self, site *at, const stack_cost *amount, bool is_self)
{
    uint64_t stack = self->stack_number;
    if (at->annotation)
        charge(&at->annotation->cost, stack, amount, is_self);
    if (at->instruction)
        charge(&at->instruction->cost, stack, amount, is_self);
    if (at->instruction && at->instruction->line)
        charge(&at->instruction->line->cost, stack, amount, is_self);
    else if (at->annotation)
        charge(&at->annotation->unplaced, stack, amount, is_self);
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
    ebs_naming naming = {.locator = locator, .filter = request->filter, .inlined = true};
    g_auto(annotator) self = {
        .result = result,
        .request = request,
        .locator = locator,
        .frames = ebs_frames_new(result, &naming),
        .sites = g_ptr_array_new_with_free_func(g_free),
        .site_index = g_hash_table_new(hash_site, same_site),
        .stacks = g_array_new(FALSE, TRUE, sizeof(stack_cost)),
        .annotations = g_ptr_array_new_with_free_func(free_annotation),
    };
    scan(&self, view, weigh_site);
    EBS_TRY(ebs_stack_filter_check(request->filter, notices));
    EBS_TRY(choose_functions(&self));

    for (unsigned i = 0; i < self.annotations->len; i++) {
        g_autoptr(GArray) sampled = sampled_addresses(&self, self.annotations->pdata[i]);
        ebs_annotation_list(self.annotations->pdata[i], locator, sampled, notices);
    }
    find_instructions(&self);
    scan(&self, view, charge_site);
    uint32_t event = ebs_event_named(result->setup, request->event);
    if (event != EBS_NONE)
        ebs_annotate_branches(view, event, self.frames, self.annotations);
    g_ptr_array_sort(self.annotations, costlier_first);
    *event_total = self.event_total;
    *annotations = g_steal_pointer(&self.annotations);
    return NULL;
}
