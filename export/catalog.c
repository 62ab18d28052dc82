#include "export/catalog.h"

#include <string.h>

struct ebs_catalog_index {
    ebs_locator *locator;
    ebs_locate_detail detail;
    GStringChunk *storage;
    GHashTable *text_ids;
    GHashTable *modules;
    GHashTable *locations;
    uint32_t line_count;
    const ebs_result *result;
    const ebs_location **by_frame; /* of `result` */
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

ebs_catalog *ebs_catalog_new(ebs_locator *locator, ebs_locate_detail detail)
{
    ebs_catalog *catalog = g_new(ebs_catalog, 1);
    *catalog = (ebs_catalog){
        .texts = g_ptr_array_new(),
        .modules = g_ptr_array_new_with_free_func(g_free),
        .locations = g_ptr_array_new_with_free_func(g_free),
        .index = g_new(struct ebs_catalog_index, 1),
    };
    *catalog->index = (struct ebs_catalog_index){
        .locator = locator,
        .detail = detail,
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
    g_free(index->by_frame);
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
    g_free(catalog->index->by_frame);
    catalog->index->by_frame = g_new0(const ebs_location *, result->frames->len);
    catalog->index->result = result;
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

static const ebs_location *intern_location(ebs_catalog *catalog, const ebs_module *recorded,
                                           uint64_t address, bool named,
                                           const ebs_source_place *places, size_t count)
{
    ebs_catalog_module *module = intern_module(catalog, recorded);
    module->highest_address = MAX(module->highest_address, address);
    g_autofree ebs_location *location =
        g_malloc(sizeof *location + count * sizeof *location->lines);
    *location = (ebs_location){
        .address = address,
        .module = module,
        .id = catalog->locations->len + 1,
        .first_line = catalog->index->line_count + 1,
        .line_count = count,
        .named = named,
    };
    for (size_t i = 0; i < count; i++)
        location->lines[i] = (ebs_catalog_line){
            .function = ebs_catalog_intern(catalog, places[i].function),
            .file = ebs_catalog_intern(catalog, places[i].file),
            .line = places[i].line,
        };
    const ebs_location *known = g_hash_table_lookup(catalog->index->locations, location);
    if (known)
        return known;
    catalog->index->line_count += count;
    g_hash_table_add(catalog->index->locations, location);
    g_ptr_array_add(catalog->locations, location);
    return g_steal_pointer(&location);
}

static const ebs_location *locate(ebs_catalog *catalog, uint32_t id)
{
    const struct ebs_catalog_index *index = catalog->index;
    const ebs_frame *frame = ebs_result_frame(index->result, id);
    const ebs_function *function = ebs_result_function(index->result, frame->function);
    ebs_source_place places[EBS_MAX_INLINED];
    size_t count = ebs_locator_expand(index->locator, index->result, id, index->detail, places);
    bool named = function->named || !g_str_equal(places[count - 1].function, function->name);
    return intern_location(catalog, ebs_result_module(index->result, function->module),
                           frame->address, named, places, count);
}

void ebs_catalog_unfold(ebs_catalog *catalog, uint32_t stack, ebs_call_chain *chain)
{
    chain->depth = 0;
    chain->root = EBS_ROOT_LEAF_ONLY;
    if (stack == EBS_NONE)
        return;
    uint32_t frames[EBS_MAX_DEPTH];
    chain->depth = ebs_result_unfold(catalog->index->result, stack, frames, &chain->root);
    for (size_t i = 0; i < chain->depth; i++) {
        const ebs_location **known = &catalog->index->by_frame[frames[i]];
        if (!*known)
            *known = locate(catalog, frames[i]);
        chain->locations[i] = *known;
    }
}

void ebs_catalog_unfold_marked(ebs_catalog *catalog, const ebs_weight *weight,
                               ebs_call_chain *chain)
{
    static const ebs_module nowhere = {
        .kind = EBS_MODULE_UNKNOWN, .path = "[unknown]", .name = "[unknown]"};
    ebs_catalog_unfold(catalog, weight->stack, chain);
    if (chain->depth > 0 && chain->root != EBS_ROOT_TRUNCATED)
        return;
    ebs_span_kind state = weight->stack == EBS_NONE ? weight->state : EBS_SPAN_WAITING;
    ebs_source_place place = {.function = chain->depth ? "[truncated]" : ebs_stackless_name(state)};
    chain->locations[chain->depth++] = intern_location(catalog, &nowhere, 0, true, &place, 1);
}
