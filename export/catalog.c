#include "export/catalog.h"

#include <string.h>

struct ebs_catalog_index {
    ebs_naming naming;
    GStringChunk *storage;
    GHashTable *text_ids;
    GHashTable *modules;
    GHashTable *locations;
    uint32_t line_count;
    ebs_frames *frames;  /* of the result at hand */
    uint32_t epoch;      /* of those frames */
    GPtrArray *by_frame; /* the location that starts at each of those, or NULL */
};

static guint hash_module(const void *key)
{
    const ebs_catalog_module *module = key;
    return module->path * 31 + module->build_id;
}

static gboolean same_module(const void *first, const void *second)
{
    const ebs_catalog_module *a = first, *b = second;
    return a->path == b->path && a->build_id == b->build_id && a->kind == b->kind;
}

static guint hash_location(const void *key)
{
    const ebs_location *location = key;
    return (guint)location->address * 31 + location->lines[0].function;
}

static gboolean same_location(const void *first, const void *second)
{
    const ebs_location *a = first, *b = second;
    return a->address == b->address && a->module == b->module && a->line_count == b->line_count &&
           memcmp(a->lines, b->lines, a->line_count * sizeof *a->lines) == 0;
}

ebs_catalog *ebs_catalog_new(const ebs_export_request *request, ebs_locate_detail detail)
{
    ebs_catalog *catalog = g_new(ebs_catalog, 1);
    *catalog = (ebs_catalog){
        .texts = g_ptr_array_new(),
        .modules = g_ptr_array_new_with_free_func(g_free),
        .locations = g_ptr_array_new_with_free_func(g_free),
        .index = g_new(struct ebs_catalog_index, 1),
    };
    *catalog->index = (struct ebs_catalog_index){
        .naming = {.locator = request->locator,
                   .filter = request->stack_filter,
                   .detail = detail,
                   .inlined = true},
        .by_frame = g_ptr_array_new(),
        .storage = g_string_chunk_new(1 << 16),
        .text_ids = g_hash_table_new(g_str_hash, g_str_equal),
        .modules = g_hash_table_new(hash_module, same_module),
        .locations = g_hash_table_new(hash_location, same_location),
    };
    ebs_catalog_intern(catalog, "");
    return catalog;
}

void ebs_catalog_free(ebs_catalog *catalog)
{
    struct ebs_catalog_index *index = catalog->index;
    g_hash_table_unref(index->text_ids);
    g_hash_table_unref(index->modules);
    g_hash_table_unref(index->locations);
    g_string_chunk_free(index->storage);
    ebs_frames_free(index->frames);
    g_ptr_array_unref(index->by_frame);
    g_free(index);
    g_ptr_array_unref(catalog->texts);
    g_ptr_array_unref(catalog->modules);
    g_ptr_array_unref(catalog->locations);
    g_free(catalog);
}

uint32_t ebs_catalog_intern(ebs_catalog *catalog, const char *text)
{
    if (!text)
        return 0;
    void *id;
    if (g_hash_table_lookup_extended(catalog->index->text_ids, text, NULL, &id))
        return GPOINTER_TO_UINT(id);
    if (!g_utf8_validate(text, -1, NULL)) {
        g_autofree char *valid = g_utf8_make_valid(text, -1);
        return ebs_catalog_intern(catalog, valid);
    }
    char *copy = g_string_chunk_insert(catalog->index->storage, text);
    g_hash_table_insert(catalog->index->text_ids, copy, GUINT_TO_POINTER(catalog->texts->len));
    g_ptr_array_add(catalog->texts, copy);
    return catalog->texts->len - 1;
}

void ebs_catalog_use(ebs_catalog *catalog, const ebs_result *result)
{
    struct ebs_catalog_index *index = catalog->index;
    ebs_frames_free(index->frames);
    index->frames = ebs_frames_new(result, &index->naming);
    index->epoch = 0;
}

static ebs_catalog_module *intern_module(ebs_catalog *catalog, const ebs_module *recorded)
{
    ebs_catalog_module wanted = {
        .id = catalog->modules->len + 1,
        .kind = recorded->kind,
        .path = ebs_catalog_intern(catalog, recorded->path),
        .name = ebs_catalog_intern(catalog, recorded->name),
        .build_id = ebs_catalog_intern(catalog, recorded->build_id),
    };
    ebs_catalog_module *module = g_hash_table_lookup(catalog->index->modules, &wanted);
    if (!module) {
        module = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(catalog->index->modules, module);
        g_ptr_array_add(catalog->modules, module);
    }
    return module;
}

/* `frames` are those at one address, from the innermost inlined function outwards. */
static const ebs_location *intern_location(ebs_catalog *catalog, const ebs_named_frame *frames,
                                           size_t count)
{
    static const ebs_module nowhere = {
        .kind = EBS_MODULE_UNKNOWN, .path = "[unknown]", .name = "[unknown]"};
    uint64_t address = frames->address;
    ebs_catalog_module *module = intern_module(catalog, frames->module ?: &nowhere);
    module->highest_address = MAX(module->highest_address, address);
    g_autofree ebs_location *location =
        g_malloc(sizeof *location + count * sizeof *location->lines);
    *location = (ebs_location){
        .address = address,
        .module = module,
        .id = catalog->locations->len + 1,
        .first_line = catalog->index->line_count + 1,
        .line_count = count,
        .named = frames[count - 1].named,
    };
    for (size_t i = 0; i < count; i++)
        location->lines[i] = (ebs_catalog_line){
            .function = ebs_catalog_intern(catalog, frames[i].place.function),
            .file = ebs_catalog_intern(catalog, frames[i].place.file),
            .line = frames[i].place.line,
        };
    const ebs_location *known = g_hash_table_lookup(catalog->index->locations, location);
    if (known)
        return known;
    catalog->index->line_count += count;
    g_hash_table_add(catalog->index->locations, location);
    g_ptr_array_add(catalog->locations, location);
    return g_steal_pointer(&location);
}

bool ebs_catalog_keeps(ebs_catalog *catalog, uint32_t stack, ebs_span_kind state)
{
    return ebs_frames_keeps(catalog->index->frames, stack, state);
}

static void unfold(ebs_catalog *catalog, uint32_t stack, ebs_span_kind state, ebs_markers markers,
                   ebs_call_chain *chain)
{
    struct ebs_catalog_index *index = catalog->index;
    ebs_named_stack named;
    ebs_frames_unfold(index->frames, stack, state, markers, &named);
    if (index->epoch != named.epoch)
        g_ptr_array_set_size(index->by_frame, 0);
    index->epoch = named.epoch;
    if (index->by_frame->len < named.known)
        g_ptr_array_set_size(index->by_frame, (int)named.known);
    chain->depth = 0;
    chain->root = named.root;
    for (size_t at = 0; at < named.depth;) {
        uint32_t id = named.ids[at];
        size_t count = 1;
        while (named.frames[id + count - 1].inlined)
            count++;
        void **known = &index->by_frame->pdata[id];
        if (!*known)
            *known = (void *)intern_location(catalog, &named.frames[id], count);
        chain->locations[chain->depth++] = *known;
        at += count;
    }
}

void ebs_catalog_unfold(ebs_catalog *catalog, uint32_t stack, ebs_call_chain *chain)
{
    unfold(catalog, stack, EBS_SPAN_WAITING, EBS_MARK_NOTHING, chain);
}

void ebs_catalog_unfold_marked(ebs_catalog *catalog, const ebs_weight *weight,
                               ebs_call_chain *chain)
{
    unfold(catalog, weight->stack, weight->state, EBS_MARK_TRUNCATED, chain);
}
