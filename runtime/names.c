#include "runtime/names.h"

#include <string.h>

#include "base/units.h"

#define MOST_BYTES (32 * EBS_MIB)

enum {
    ENTRY_BYTES = 64 /* about what an entry takes, with its share of a table */
};

struct ebs_runtime_names {
    GHashTable *texts;
    GHashTable *functions;
    GHashTable *frames;
    size_t bytes;
};

static guint hash_function(const void *key)
{
    const ebs_runtime_function *function = key;
    return g_direct_hash(function->name) * 31 + g_direct_hash(function->file);
}

static gboolean same_function(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(ebs_runtime_function)) == 0;
}

static guint hash_frame(const void *key)
{
    const ebs_runtime_frame *frame = key;
    return g_direct_hash(frame->function) * 31 + frame->line;
}

static gboolean same_frame(const void *left, const void *right)
{
    const ebs_runtime_frame *a = left, *b = right;
    return a->function == b->function && a->line == b->line;
}

ebs_runtime_names *ebs_runtime_names_new(void)
{
    ebs_runtime_names *names = g_new0(ebs_runtime_names, 1);
    names->texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    names->functions = g_hash_table_new_full(hash_function, same_function, g_free, NULL);
    names->frames = g_hash_table_new_full(hash_frame, same_frame, g_free, NULL);
    return names;
}

void ebs_runtime_names_free(ebs_runtime_names *names)
{
    g_hash_table_unref(names->frames);
    g_hash_table_unref(names->functions);
    g_hash_table_unref(names->texts);
    g_free(names);
}

gboolean ebs_runtime_names_are_full(const ebs_runtime_names *names)
{
    return names->bytes > MOST_BYTES;
}

static const void *intern(ebs_runtime_names *names, GHashTable *table, const void *entry,
                          size_t size)
{
    void *kept = g_hash_table_lookup(table, entry);
    if (kept || ebs_runtime_names_are_full(names))
        return kept;
    names->bytes += size + ENTRY_BYTES;
    g_hash_table_add(table, kept = g_memdup2(entry, size));
    return kept;
}

static const char *intern_text(ebs_runtime_names *names, const char *text)
{
    return text ? intern(names, names->texts, text, strlen(text) + 1) : NULL;
}

const ebs_runtime_function *ebs_runtime_names_function(ebs_runtime_names *names, const char *name,
                                                       const char *module, const char *file)
{
    ebs_runtime_function function = {intern_text(names, name), intern_text(names, module),
                                     intern_text(names, file)};
    return intern(names, names->functions, &function, sizeof function);
}

const ebs_runtime_frame *ebs_runtime_names_frame(ebs_runtime_names *names,
                                                 const ebs_runtime_function *function,
                                                 uint32_t line)
{
    ebs_runtime_frame frame = {function, line};
    return function ? intern(names, names->frames, &frame, sizeof frame) : NULL;
}
