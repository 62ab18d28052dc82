/* A first scan marks the lines that are written and that several threads touch, in a table of fixed
 * size. A second follows only those, so memory does not grow with every line of a large array. */
#include "analysis/memory/sharing.h"

#include <linux/perf_event.h>
#include <string.h>

#include "analysis/function_names.h"
#include "analysis/memory/addresses.h"
#include "analysis/memory/data_names.h"
#include "base/each.h"
#include "result/addresses.h"

enum {
    MARK_BITS = 22,
    FEWEST_RETURNS = 2, /* one may be a result that is handed back */
    FEWEST_MODIFIED_HITS = 2,
};

/* Lines with one hash share a mark, which can only make the second scan follow more of them. */
typedef struct {
    uint32_t first_thread : 30; /* its ID and 1 */
    uint32_t several_threads : 1;
    uint32_t written : 1;
} mark;

/* A line of one process, or of memory that processes share. */
typedef struct {
    uint64_t space;
    uint64_t line;
} line_key;

typedef struct {
    line_key key; /* first, so that a line is its own key */
    ebs_shared_line found;
    GHashTable *uses;
    GHashTable *threads; /* from an ID to whether the line came back to it or was taken from it */
    GPtrArray *objects;  /* the names of its data */
    uint32_t last_thread;
    int32_t last_cpu;
    bool written; /* since it last changed hands */
    uint64_t returns;
} line_history;

typedef struct {
    const ebs_result *result;
    bool events[EBS_MAX_EVENTS];
    ebs_frames *frames;
    ebs_data_names *names;
    mark *marks;
    GHashTable *lines;
    ebs_sharing *sharing;
} search;

static guint hash_line(const void *pointer)
{
    const line_key *key = pointer;
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    return (guint)((key->space * golden + key->line) * golden >> 32);
}

static gboolean same_line(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(line_key)) == 0;
}

static guint hash_use(const void *pointer)
{
    const ebs_line_use *use = pointer;
    return (use->thread * 67 + use->offset) * 31 + use->place.line;
}

static gboolean same_use(const void *first, const void *second)
{
    const ebs_line_use *a = first, *b = second;
    return a->thread == b->thread && a->offset == b->offset && a->size == b->size &&
           a->place.line == b->place.line && g_strcmp0(a->place.function, b->place.function) == 0;
}

static void free_use(void *use)
{
    g_free(((ebs_line_use *)use)->data);
    g_free(use);
}

static void free_history(void *pointer)
{
    line_history *line = pointer;
    g_hash_table_unref(line->uses);
    g_hash_table_unref(line->threads);
    g_ptr_array_unref(line->objects);
    g_free(line);
}

static void free_shared_line(void *pointer)
{
    ebs_shared_line *line = pointer;
    g_ptr_array_unref(line->uses);
    g_free(line->data);
    g_free(line);
}

void ebs_sharing_clear(ebs_sharing *sharing)
{
    g_clear_pointer(&sharing->lines, g_ptr_array_unref);
}

/* Shared memory with no file has the same name everywhere, but also the same address, since only a
 * fork passes it on. */
static line_key key_of(const ebs_result *result, const ebs_sample *sample)
{
    uint64_t address = sample->fields->data_address;
    uint32_t process = ebs_result_thread(result, sample->thread)->process;
    if (address >> 63)
        return (line_key){EBS_NONE, address / EBS_CACHE_LINE};
    const ebs_recorded_mapping *mapping =
        ebs_result_mapping_at(result, process, sample->time_ns, address);
    if (!mapping || !mapping->shared)
        return (line_key){process, address / EBS_CACHE_LINE};
    if (!g_str_has_prefix(mapping->path, "/dev/zero") && !g_str_has_prefix(mapping->path, "//anon"))
        address += mapping->offset - mapping->start;
    return (line_key){UINT64_C(1) << 32 | g_str_hash(mapping->path), address / EBS_CACHE_LINE};
}

static mark *mark_of(const search *self, const line_key *key)
{
    return &self->marks[hash_line(key) >> (32 - MARK_BITS)];
}

static bool hit_modified(const ebs_sample_fields *fields)
{
    return (union perf_mem_data_src){fields->data_source}.mem_snoop & PERF_MEM_SNOOP_HITM;
}

static void mark_sample(void *context, const ebs_sample *sample)
{
    search *self = context;
    if (!self->events[sample->event] ||
        !ebs_frames_keeps(self->frames, sample->stack, EBS_SPAN_RUNNING))
        return;
    self->sharing->weight += sample->weight;
    self->sharing->samples++;
    if (!ebs_sample_has(sample, EBS_FIELD_DATA_ADDRESS))
        return;
    self->sharing->samples_with_address++;
    line_key key = key_of(self->result, sample);
    mark *seen = mark_of(self, &key);
    if (!seen->first_thread)
        seen->first_thread = sample->thread + 1;
    seen->several_threads |= seen->first_thread != sample->thread + 1;
    seen->written |= sample->fields->access & EBS_ACCESS_STORE || hit_modified(sample->fields);
}

static line_history *history_of(search *self, const line_key *key, const ebs_sample *sample)
{
    line_history *line = g_hash_table_lookup(self->lines, key);
    if (line)
        return line;
    line = g_new(line_history, 1);
    *line = (line_history){
        .key = *key,
        .found = {.address = sample->fields->data_address / EBS_CACHE_LINE * EBS_CACHE_LINE,
                  .modified_hits = ebs_sample_has(sample, EBS_FIELD_DATA_SOURCE) ? 0 : -1,
                  .address_source = ebs_address_source_name(sample->fields)},
        .uses = g_hash_table_new_full(hash_use, same_use, free_use, NULL),
        .threads = g_hash_table_new(NULL, NULL),
        .objects = g_ptr_array_new(),
        .last_thread = sample->thread,
    };
    g_hash_table_add(self->lines, line);
    return line;
}

static void set_contending(line_history *line, uint32_t thread, bool contending)
{
    g_hash_table_insert(line->threads, GUINT_TO_POINTER(thread), GINT_TO_POINTER(contending));
}

/* Samples see only some of a line's accesses, so any write since it last changed hands will do.
 * Threads that take turns on one CPU share its cache, and lose nothing. */
static void follow_owner(line_history *line, const ebs_sample *sample)
{
    bool stores = sample->fields->access & EBS_ACCESS_STORE;
    bool had_it = g_hash_table_contains(line->threads, GUINT_TO_POINTER(sample->thread));
    bool moved =
        sample->thread != line->last_thread && (sample->cpu != line->last_cpu || sample->cpu < 0);
    if (moved && had_it && (line->written || stores)) {
        line->returns++;
        set_contending(line, sample->thread, true);
        set_contending(line, line->last_thread, true);
    } else if (!had_it) {
        set_contending(line, sample->thread, false);
    }
    line->written = stores || (line->written && !moved);
    line->last_thread = sample->thread;
    line->last_cpu = sample->cpu;
    if (hit_modified(sample->fields))
        line->found.modified_hits = MAX(line->found.modified_hits, 0) + 1;
}

/* The caller of std::atomic's functions, and the like, is the place to look at. */
static ebs_source_place own_code(const ebs_named_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++)
        if (!ebs_function_is_standard(stack->frames[stack->ids[i]].place.function))
            return stack->frames[stack->ids[i]].place;
    return stack->frames[stack->ids[0]].place;
}

static void follow_sample(void *context, const ebs_sample *sample)
{
    search *self = context;
    if (!self->events[sample->event] || !ebs_sample_has(sample, EBS_FIELD_DATA_ADDRESS))
        return;
    const ebs_sample_fields *fields = sample->fields;
    line_key key = key_of(self->result, sample);
    const mark *seen = mark_of(self, &key);
    ebs_named_stack stack;
    if (!seen->several_threads || !seen->written ||
        !ebs_frames_unfold(self->frames, sample->stack, EBS_SPAN_RUNNING, EBS_MARK_EMPTY, &stack))
        return;
    line_history *line = history_of(self, &key, sample);
    follow_owner(line, sample);

    ebs_line_use wanted = {.thread = sample->thread,
                           .offset = fields->data_address % EBS_CACHE_LINE,
                           .size = MIN(fields->access_size, EBS_CACHE_LINE),
                           .place = own_code(&stack)};
    ebs_line_use *use = g_hash_table_lookup(line->uses, &wanted);
    if (!use) {
        use = g_memdup2(&wanted, sizeof wanted);
        use->data =
            ebs_data_exact_name(self->names, sample->thread, sample->time_ns, fields->data_address);
        g_hash_table_add(line->uses, use);
        const char *object =
            ebs_data_at(self->names, sample->thread, sample->time_ns, fields->data_address).object;
        if (!g_ptr_array_find(line->objects, object, NULL))
            g_ptr_array_add(line->objects, (char *)object);
    }
    use->access |= fields->access;
    use->weight += sample->weight;
    use->samples++;
}

static uint64_t bytes_of(const ebs_line_use *use)
{
    return UINT64_MAX >> (EBS_CACHE_LINE - MAX(use->size, 1)) << use->offset;
}

/* A PMU that samples only loads shows that the line was written, but not where. */
static bool is_truly_shared(const GPtrArray *uses, uint64_t weight)
{
    uint32_t user[EBS_CACHE_LINE] = {0};
    uint64_t used = 0, common = 0, written = 0;
    for (guint i = 0; i < uses->len; i++) {
        const ebs_line_use *use = uses->pdata[i];
        for (uint64_t bytes = bytes_of(use); bytes; bytes &= bytes - 1) {
            int byte = __builtin_ctzll(bytes);
            if (used >> byte & 1 && user[byte] != use->thread)
                common |= UINT64_C(1) << byte;
            user[byte] = use->thread;
        }
        used |= bytes_of(use);
        written |= use->access & EBS_ACCESS_STORE ? bytes_of(use) : 0;
    }
    uint64_t on_common_bytes = 0;
    for (guint i = 0; i < uses->len; i++) {
        const ebs_line_use *use = uses->pdata[i];
        on_common_bytes += bytes_of(use) & common & (written ?: used) ? use->weight : 0;
    }
    return on_common_bytes > weight / 2;
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_uses(const void *first, const void *second)
{
    const ebs_line_use *a = *(ebs_line_use *const *)first, *b = *(ebs_line_use *const *)second;
    return compare_numbers(b->weight, a->weight)
               ?: compare_numbers(a->thread, b->thread) ?: compare_numbers(a->offset, b->offset);
}

static int compare_lines(const void *first, const void *second)
{
    const ebs_shared_line *a = *(ebs_shared_line *const *)first;
    const ebs_shared_line *b = *(ebs_shared_line *const *)second;
    return compare_numbers(b->weight, a->weight) ?: compare_numbers(a->address, b->address);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* NULL unless it is contended. A thread that only set the line up, or read it at the end, is left
 * out. */
static ebs_shared_line *judge(line_history *line)
{
    bool snooped =
        line->found.modified_hits >= FEWEST_MODIFIED_HITS && g_hash_table_size(line->threads) > 1;
    if (line->returns < FEWEST_RETURNS && !snooped)
        return NULL;
    ebs_shared_line *found = g_memdup2(&line->found, sizeof *found);
    found->uses = g_ptr_array_new_with_free_func(free_use);
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    GHashTableIter each;
    g_hash_table_iter_init(&each, line->uses);
    for (ebs_line_use *use; g_hash_table_iter_next(&each, (void **)&use, NULL);) {
        if (!snooped && !g_hash_table_lookup(line->threads, GUINT_TO_POINTER(use->thread)))
            continue;
        g_hash_table_iter_steal(&each);
        g_ptr_array_add(found->uses, use);
        found->thread_count += g_hash_table_add(threads, GUINT_TO_POINTER(use->thread));
        found->offsets |= UINT64_C(1) << use->offset;
        found->weight += use->weight;
    }
    g_ptr_array_sort(found->uses, compare_uses);
    found->is_true_sharing = is_truly_shared(found->uses, found->weight);
    g_ptr_array_sort(line->objects, compare_names);
    g_ptr_array_add(line->objects, NULL);
    found->data = g_strjoinv(", ", (char **)line->objects->pdata);
    return found;
}

/* All of a PMU's loads and stores; or else one event, since the weights of two need not add up. */
static ebs_error *choose_events(search *self)
{
    const ebs_setup *setup = self->result->setup;
    EBS_TRY(ebs_require_addresses(setup, self->result->path));
    const ebs_field_set from_pmu =
        EBS_FIELD_BIT(EBS_FIELD_DATA_ADDRESS) | EBS_FIELD_BIT(EBS_FIELD_DATA_SOURCE);
    bool any = false;
    for (uint32_t id = 0; id < setup->events->len; id++)
        any |= self->events[id] =
            (ebs_result_event(self->result, id)->fields & from_pmu) == from_pmu;
    for (uint32_t id = 0; !any && id < setup->events->len; id++)
        any = self->sharing->from_registers = self->events[id] =
            ebs_has_register_addresses(ebs_result_event(self->result, id));
    return any ? NULL
               : ebs_error_failed("the addresses in %s do not tell loads from stores; record with "
                                  "'ebs run --config memory-access -- COMMAND'",
                                  self->result->path);
}

ebs_error *ebs_find_sharing(const ebs_view *view, ebs_locator *locator, ebs_stack_filter *filter,
                            ebs_sharing *sharing)
{
    *sharing = (ebs_sharing){.lines = g_ptr_array_new_with_free_func(free_shared_line)};
    ebs_naming naming = {
        .locator = locator, .detail = EBS_LOCATE_LINES, .filter = filter, .inlined = true};
    g_autoptr(ebs_frames) frames = ebs_frames_new(view->result, &naming);
    g_autoptr(ebs_data_names) names = ebs_data_names_new(view->result, locator);
    g_autofree mark *marks = g_new0(mark, 1 << MARK_BITS);
    g_autoptr(GHashTable) lines = g_hash_table_new_full(hash_line, same_line, free_history, NULL);
    search self = {view->result, {false}, frames, names, marks, lines, sharing};
    EBS_TRY(choose_events(&self));
    ebs_view_scan_samples(view, mark_sample, &self);
    ebs_view_scan_samples(view, follow_sample, &self);
    EBS_EACH_VALUE(line_history, line, lines) {
        ebs_shared_line *found = judge(line);
        if (found)
            g_ptr_array_add(sharing->lines, found);
    }
    g_ptr_array_sort(sharing->lines, compare_lines);
    return NULL;
}

const char *ebs_line_use_access(const ebs_line_use *use)
{
    static const char *const accesses[] = {NULL, "load", "store", "load+store"};
    return use->access & EBS_ACCESS_LOCKED
               ? "atomic"
               : accesses[use->access & (EBS_ACCESS_LOAD | EBS_ACCESS_STORE)];
}
