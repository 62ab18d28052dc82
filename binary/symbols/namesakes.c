#include "binary/symbols/namesakes.h"

#include "binary/ranges.h"

enum {
    MAX_COMPARED = 1 << 20,
    HASHED_BYTES = 4096, /* of a name */
};

typedef struct {
    uint64_t start;
    uint32_t name;
    uint32_t file; /* the name of the STT_FILE symbol before it */
    bool is_local;
} entry;

typedef struct {
    uint32_t name;
    char *qualifier;
} namesake;

struct ebs_namesakes {
    GHashTable *by_start; /* of namesake */
};

typedef struct {
    int type;
    uint32_t file;
    GArray *entries;
    ebs_ranges by_name; /* "addresses" that are names' offsets; the values lead to `entries` */
} gathering;

static void gather(void *context, const GElf_Sym *symbol)
{
    gathering *all = context;
    int type = GELF_ST_TYPE(symbol->st_info);
    if (type == STT_FILE)
        all->file = symbol->st_name;
    if (type != all->type || symbol->st_shndx == SHN_UNDEF || all->entries->len == MAX_COMPARED)
        return;
    ebs_ranges_add(&all->by_name, symbol->st_name, 0, all->entries->len);
    entry found = {symbol->st_value, symbol->st_name, all->file,
                   GELF_ST_BIND(symbol->st_info) == STB_LOCAL};
    g_array_append_val(all->entries, found);
}

static uint64_t hash_text(const char *text, size_t length)
{
    uint64_t hash = length;
    for (size_t at = 0; at < length; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, text + at, MIN(sizeof word, length - at));
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
    }
    return hash;
}

/* Replaces each offset by its name's hash, reading the names in the order in which they lie. */
static void hash_names(const ebs_elf_symbols *symbols, ebs_ranges *names)
{
    char block[16 * HASHED_BYTES];
    uint64_t block_start = 0;
    size_t size = 0;
    ebs_ranges_sort(names);
    for (size_t i = 0; i < names->count; i++) {
        uint64_t offset = names->items[i].start;
        if (i == 0 || offset - block_start > sizeof block - HASHED_BYTES) {
            block_start = offset;
            size = ebs_elf_read(symbols->elf, symbols->strings->sh_offset + offset, block,
                                sizeof block);
        }
        size_t at = MIN(offset - block_start, size);
        names->items[i].start =
            hash_text(block + at, strnlen(block + at, MIN(size - at, HASHED_BYTES)));
    }
    ebs_ranges_sort(names);
}

static int by_start(const void *left, const void *right)
{
    uint64_t one = ((const entry *)left)->start;
    uint64_t other = ((const entry *)right)->start;
    return (one > other) - (one < other);
}

static unsigned count_file(GHashTable *counts, const char *file)
{
    unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, file)) + 1;
    g_hash_table_insert(counts, (void *)file, GUINT_TO_POINTER(count));
    return count;
}

/* `group` has the symbols of one name. An exported one keeps its plain name. */
static void add_group(ebs_namesakes *namesakes, const ebs_elf_symbols *symbols, GArray *group)
{
    g_array_sort(group, by_start);
    const entry *members = (const entry *)group->data;
    if (members[0].start == members[group->len - 1].start)
        return;
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) totals = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < group->len; i++) {
        g_autofree char *path = ebs_elf_read_string(symbols->elf, symbols->strings,
                                                    members[i].is_local ? members[i].file : 0);
        const char *slash = strrchr(path, '/');
        g_ptr_array_add(files, g_strndup(slash ? slash + 1 : path, NAME_MAX));
        count_file(totals, files->pdata[i]);
    }
    for (unsigned i = 0; i < group->len; i++) {
        const char *file = files->pdata[i];
        unsigned number = count_file(seen, file);
        bool alone = GPOINTER_TO_UINT(g_hash_table_lookup(totals, file)) == 1;
        if (!members[i].is_local || (alone && !*file))
            continue;
        namesake *added = g_new(namesake, 1);
        added->name = members[i].name;
        added->qualifier = alone ? g_strdup_printf(" [%s]", file)
                                 : g_strdup_printf(" [%s%s#%u]", file, *file ? " " : "", number);
        g_hash_table_insert(namesakes->by_start, GSIZE_TO_POINTER(members[i].start), added);
    }
}

static void free_namesake(void *pointer)
{
    g_free(((namesake *)pointer)->qualifier);
    g_free(pointer);
}

ebs_namesakes *ebs_namesakes_new(const ebs_elf_symbols *symbols, int type)
{
    ebs_namesakes *namesakes = g_new(ebs_namesakes, 1);
    namesakes->by_start = g_hash_table_new_full(NULL, NULL, NULL, free_namesake);
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(entry));
    g_autoptr(GArray) group = g_array_new(FALSE, FALSE, sizeof(entry));
    gathering all = {.type = type, .entries = entries};
    ebs_elf_each_symbol(symbols, gather, &all);
    hash_names(symbols, &all.by_name);
    const ebs_range *hashes = all.by_name.items;
    for (size_t i = 0; i < all.by_name.count; i++) {
        g_array_append_val(group, g_array_index(entries, entry, hashes[i].value));
        if (i + 1 < all.by_name.count && hashes[i + 1].start == hashes[i].start)
            continue;
        if (group->len > 1)
            add_group(namesakes, symbols, group);
        g_array_set_size(group, 0);
    }
    ebs_ranges_clear(&all.by_name);
    return namesakes;
}

void ebs_namesakes_free(ebs_namesakes *namesakes)
{
    if (namesakes)
        g_hash_table_unref(namesakes->by_start);
    g_free(namesakes);
}

void ebs_namesakes_qualify(const ebs_namesakes *namesakes, uint64_t start, uint32_t name_offset,
                           GString *name)
{
    const namesake *found = g_hash_table_lookup(namesakes->by_start, GSIZE_TO_POINTER(start));
    if (found && found->name == name_offset)
        g_string_append(name, found->qualifier);
}
