#include "engine/recorder/namer.h"

#include "base/each.h"
#include "engine/recorder/kept_lines.h"

enum {
    MOST_UNREADABLE_NOTICES = 5,
    MOST_UNNAMED_FRAMES = 1 << 18 /* 4 MiB of JIT frames that wait for a name */
};

struct ebs_namer {
    uint32_t segment; /* from 1; the next three count within it */
    uint32_t module_count;
    uint32_t function_count;
    uint32_t frame_count;
    unsigned unreadable_count;
    size_t unnamed_count;
    GHashTable *language_ids;   /* of the modules and functions of languages, by their addresses */
    GHashTable *kernel_modules; /* name to ID */
    GHashTable *notices;
    GHashTable *variables; /* of known_variable */
};

typedef struct {
    uint32_t segment;
    uint32_t frame;
    uint64_t address;
} unnamed_frame;

typedef struct {
    uint64_t start; /* at run time */
    uint32_t process;
    uint32_t file;
} known_variable;

static guint hash_variable(const void *key)
{
    const known_variable *variable = key;
    return (guint)variable->start * 31 + variable->process;
}

static gboolean same_variable(const void *one, const void *other)
{
    return memcmp(one, other, sizeof(known_variable)) == 0;
}

ebs_namer *ebs_namer_new(void)
{
    ebs_namer *namer = g_new0(ebs_namer, 1);
    namer->segment = 1;
    namer->language_ids = g_hash_table_new(NULL, NULL);
    namer->kernel_modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    namer->notices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    namer->variables = g_hash_table_new_full(hash_variable, same_variable, g_free, NULL);
    return namer;
}

void ebs_namer_free(ebs_namer *namer)
{
    g_hash_table_unref(namer->language_ids);
    g_hash_table_unref(namer->kernel_modules);
    g_hash_table_unref(namer->notices);
    g_hash_table_unref(namer->variables);
    g_free(namer);
}

void ebs_namer_begin_segment(ebs_namer *namer)
{
    namer->segment++;
    namer->module_count = namer->function_count = namer->frame_count = 0;
    g_hash_table_remove_all(namer->language_ids);
    g_hash_table_remove_all(namer->kernel_modules);
    g_hash_table_remove_all(namer->variables);
}

/* Takes `text`, which may be NULL, and drops it if it has been said. */
static void add_notice(ebs_namer *namer, ebs_batch *batch, char *text)
{
    if (!text || !g_hash_table_add(namer->notices, text))
        return;
    const char *kept = ebs_batch_text(batch, text);
    g_array_append_val(batch->notices, kept);
}

static uint32_t add_module(ebs_namer *namer, ebs_batch *batch, const ebs_code_file *file,
                           const char *path)
{
    ebs_module module = {
        .kind = file->kind,
        .path = ebs_batch_text(batch, path),
        .build_id = ebs_batch_text(batch, file->naming.elf ? ebs_elf_build_id(file->naming.elf)
                                          : file->build_id ? file->build_id
                                                           : ""),
        .size = file->size,
        .mtime_ns = file->mtime_ns,
    };
    g_array_append_val(batch->modules, module);
    return namer->module_count++;
}

static ebs_symbols *kernel_symbols(ebs_namer *namer, ebs_batch *batch, const ebs_code_file *file)
{
    const ebs_machine *machine = file->machine;
    g_autofree char *cause = NULL;
    ebs_symbols *symbols =
        machine->kernel_symbols ? machine->kernel_symbols(machine->context, &cause) : NULL;
    if (cause)
        add_notice(namer, batch, g_strdup_printf("kernel functions have no names: %s", cause));
    return symbols;
}

static char *unreadable_notice(ebs_namer *namer, const ebs_code_file *file)
{
    const ebs_machine *machine = file->machine;
    if (g_atomic_int_get(&file->no_descriptor))
        return g_strdup("some binaries have no names or callers, since ebs ran out of file "
                        "descriptors; raise the limit that 'ulimit -Hn' shows");
    if (file->path[0] != '/' || namer->unreadable_count++ >= MOST_UNREADABLE_NOTICES)
        return NULL;
    if (machine->unreadable_notice)
        return machine->unreadable_notice(machine->context, file->path, file->build_id);
    return g_strdup_printf("%s has no symbols or call-frame rules here: it is unreadable, not ELF, "
                           "or was removed or changed before ebs could open it",
                           file->path);
}

static void begin_file(ebs_namer *namer, ebs_batch *batch, ebs_code_file *file)
{
    file->naming.elf = ebs_code_file_read(file);
    if (file->naming.elf && file->in_container)
        ebs_kept_lines_begin(file);
    else if (file->naming.elf)
        file->naming.symbols = ebs_symbols_of_elf(file->naming.elf, NULL);
    else if (file->kind == EBS_MODULE_KERNEL)
        file->naming.symbols = kernel_symbols(namer, batch, file);
    else
        add_notice(namer, batch, unreadable_notice(namer, file));
    file->naming.functions = g_hash_table_new(NULL, NULL);
    if (file->kind == EBS_MODULE_JIT)
        file->naming.unnamed = g_array_new(FALSE, FALSE, sizeof(unnamed_frame));
}

/* Gives the file a module in this segment. */
static void use_file(ebs_namer *namer, ebs_batch *batch, ebs_code_file *file)
{
    if (file->naming.segment == namer->segment)
        return;
    if (!file->naming.segment)
        begin_file(namer, batch, file);
    file->naming.segment = namer->segment;
    file->naming.module = add_module(namer, batch, file, file->path);
    g_hash_table_remove_all(file->naming.functions);
}

static uint32_t module_of(ebs_namer *namer, ebs_batch *batch, const ebs_code_file *file,
                          const ebs_symbol *symbol)
{
    if (!symbol->kernel_module)
        return file->naming.module;
    void *id;
    if (!g_hash_table_lookup_extended(namer->kernel_modules, symbol->kernel_module, NULL, &id)) {
        g_autofree char *path = g_strdup_printf("[%s]", symbol->kernel_module);
        id = GUINT_TO_POINTER(add_module(namer, batch, file, path));
        g_hash_table_insert(namer->kernel_modules, g_strdup(symbol->kernel_module), id);
    }
    return GPOINTER_TO_UINT(id);
}

static uint32_t function_of(ebs_namer *namer, ebs_batch *batch, ebs_code_file *file,
                            const ebs_symbol *symbol)
{
    /* JIT code moves, so one start can have several names in turn. */
    uint64_t name_hash =
        file->kind == EBS_MODULE_JIT && symbol->name ? g_str_hash(symbol->name) : 0;
    void *key = GSIZE_TO_POINTER(symbol->start ^ name_hash << 32), *id;
    if (g_hash_table_lookup_extended(file->naming.functions, key, NULL, &id))
        return GPOINTER_TO_UINT(id);
    ebs_function function = {
        .module = module_of(namer, batch, file, symbol),
        .named = symbol->name != NULL,
        .name = symbol->name ? ebs_batch_text(batch, symbol->name) : NULL,
        .start = symbol->start,
    };
    g_array_append_val(batch->functions, function);
    g_hash_table_insert(file->naming.functions, key, GUINT_TO_POINTER(namer->function_count));
    return namer->function_count++;
}

static void await_name(ebs_namer *namer, ebs_code_file *file, uint64_t address)
{
    if (namer->unnamed_count == MOST_UNNAMED_FRAMES) {
        file->naming.unnamed_overflowed = true;
        return;
    }
    namer->unnamed_count++;
    g_array_append_val(file->naming.unnamed,
                       ((unnamed_frame){namer->segment, namer->frame_count, address}));
}

static const char *source_of(ebs_batch *batch, const ebs_symbol *symbol)
{
    return symbol->file ? g_string_chunk_insert_const(batch->strings, symbol->file) : NULL;
}

static ebs_frame frame_at(ebs_namer *namer, ebs_batch *batch, const ebs_code_address *place)
{
    ebs_code_file *file = place->file;
    ebs_symbol symbol;
    void *id;
    if (file->naming.symbols &&
        ebs_symbols_find_start(file->naming.symbols, place->address, &symbol.start) &&
        g_hash_table_lookup_extended(file->naming.functions, GSIZE_TO_POINTER(symbol.start), NULL,
                                     &id))
        return (ebs_frame){.function = GPOINTER_TO_UINT(id), .address = place->address};
    if (!file->naming.symbols || !ebs_symbols_find(file->naming.symbols, place->address, &symbol)) {
        symbol = (ebs_symbol){0};
        if (file->naming.unnamed)
            await_name(namer, file, place->address);
    }
    return (ebs_frame){.function = function_of(namer, batch, file, &symbol),
                       .address = place->address,
                       .file = source_of(batch, &symbol),
                       .line = symbol.line};
}

/* Returns whether `key` is new, and then gives it the next ID. */
static bool number_once(ebs_namer *namer, const void *key, uint32_t *count, uint32_t *id)
{
    void *known;
    bool is_new = !g_hash_table_lookup_extended(namer->language_ids, key, NULL, &known);
    *id = is_new ? (*count)++ : GPOINTER_TO_UINT(known);
    if (is_new)
        g_hash_table_insert(namer->language_ids, (void *)key, GUINT_TO_POINTER(*id));
    return is_new;
}

/* A language's frame comes with its names. It has no address, so its line stands for one. */
static void add_language_frame(ebs_namer *namer, ebs_batch *batch, const ebs_runtime_frame *named)
{
    const ebs_runtime_function *own = named->function;
    ebs_function function = {.named = true, .name = own->name, .start = 1};
    ebs_frame frame = {
        .address = function.start + named->line, .file = own->file, .line = named->line};
    if (number_once(namer, own->module, &namer->module_count, &function.module))
        g_array_append_val(batch->modules,
                           ((ebs_module){EBS_MODULE_JIT, own->module, .build_id = ""}));
    if (number_once(namer, own, &namer->function_count, &frame.function))
        g_array_append_val(batch->functions, function);
    g_array_append_val(batch->frames, frame);
    namer->frame_count++;
}

void ebs_namer_add_frame(ebs_namer *namer, ebs_batch *batch, const ebs_code_address *place)
{
    if (place->file->is_language) {
        add_language_frame(namer, batch, (const ebs_runtime_frame *)(uintptr_t)place->address);
        return;
    }
    use_file(namer, batch, place->file);
    ebs_frame frame = frame_at(namer, batch, place);
    if (place->file->in_container)
        ebs_kept_lines_add(place->file, batch, &frame);
    g_array_append_val(batch->frames, frame);
    namer->frame_count++;
}

void ebs_namer_add_variable(ebs_namer *namer, ebs_batch *batch, const ebs_data_use *use)
{
    ebs_code_file *file = use->file;
    use_file(namer, batch, file);
    if (!file->naming.variables && file->naming.elf)
        file->naming.variables = ebs_variables_of_elf(file->naming.elf);
    ebs_symbol symbol;
    if (!file->naming.variables ||
        !ebs_symbols_find_start(file->naming.variables, use->address - use->bias, &symbol.start))
        return;
    known_variable key = {symbol.start + use->bias, use->process, file->serial};
    if (g_hash_table_contains(namer->variables, &key) ||
        !ebs_symbols_find(file->naming.variables, use->address - use->bias, &symbol))
        return;
    g_hash_table_add(namer->variables, g_memdup2(&key, sizeof key));
    ebs_variable variable = {.time_ns = use->time_ns,
                             .process = use->process,
                             .module = file->naming.module,
                             .start = key.start,
                             .size = symbol.size,
                             .file_address = symbol.start,
                             .name = ebs_batch_text(batch, symbol.name)};
    g_array_append_val(batch->variables, variable);
}

void ebs_namer_finish_file(ebs_namer *namer, ebs_batch *batch, ebs_code_file *file)
{
    if (!file->naming.unnamed)
        return;
    namer->unnamed_count -= file->naming.unnamed->len;
    guint earlier = batch->late_names->len;
    EBS_EACH(unnamed_frame, unnamed, file->naming.unnamed) {
        ebs_symbol symbol;
        if (!file->naming.symbols ||
            !ebs_symbols_find(file->naming.symbols, unnamed->address, &symbol))
            continue;
        use_file(namer, batch, file);
        ebs_late_name late = {.frame = unnamed->frame,
                              .segments_back = namer->segment - unnamed->segment,
                              .function = function_of(namer, batch, file, &symbol),
                              .file = source_of(batch, &symbol),
                              .line = symbol.line};
        g_array_append_val(batch->late_names, late);
    }
    const char *limit =
        file->naming.symbols ? ebs_jit_symbols_limit_met(file->naming.symbols) : NULL;
    if (limit)
        add_notice(namer, batch,
                   g_strdup_printf("some generated code may lack its name: %s; profile the runtime "
                                   "earlier in its life",
                                   limit));
    if (file->naming.unnamed_overflowed && batch->late_names->len > earlier)
        add_notice(
            namer, batch,
            g_strdup_printf(
                "some generated code has no names, since more than %d of its addresses were "
                "sampled before its map was written; have the runtime write the map as it compiles",
                MOST_UNNAMED_FRAMES));
}
