#include "analysis/source/locator.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/dwarf/members.h"
#include "binary/elf/debug_file.h"
#include "binary/elf/debuginfod.h"
#include "binary/elf/elf_parts.h"
#include "binary/elf/finder.h"
#include "binary/elf/safe_open.h"
#include "binary/symbols/symbols.h"

#define MAX_DEFAULT_INFLATION (128 * EBS_KIB)

enum {
    MAX_NAMED_IN_NOTICES = 5,
    RECENT_NAMES = 4096
};

typedef struct {
    ebs_module module; /* the key */
    ebs_elf *code;
    ebs_elf *debug_file;
    bool inlines_wanted;
    bool said_missing;
    bool lines_opened;
    ebs_lines *lines;
    ebs_symbols *symbols;
    ebs_symbols *variables;
    bool members_opened;
    ebs_members *members;
} binary;

struct ebs_locator {
    GMutex lock;
    GStrv symbol_paths;
    GStrv source_maps;
    ebs_finder *finder;
    GHashTable *binaries;
    GHashTable *mapped_paths; /* from a path of ebs_lines, by its address */
    GStringChunk *texts;
    const char *recent_names[RECENT_NAMES]; /* in `texts`, by a result's ID of the function */
    ebs_notices *notices;
};

static unsigned hash_module(const void *key)
{
    return g_str_hash(((const ebs_module *)key)->name);
}

static gboolean same_module(const void *left, const void *right)
{
    const ebs_module *one = left;
    const ebs_module *other = right;
    return g_str_equal(one->build_id, other->build_id) && g_str_equal(one->path, other->path) &&
           (*one->build_id || (one->size == other->size && one->mtime_ns == other->mtime_ns));
}

static void free_binary(void *pointer)
{
    binary *file = pointer;
    ebs_symbols_free(file->symbols);
    ebs_symbols_free(file->variables);
    ebs_members_free(file->members);
    ebs_lines_free(file->lines);
    ebs_elf_free(file->debug_file);
    ebs_elf_free(file->code);
    g_free(file);
}

static ebs_error *check_options(const char *const *symbol_paths, const char *const *source_maps)
{
    for (; symbol_paths && *symbol_paths; symbol_paths++)
        if (!g_file_test(*symbol_paths, G_FILE_TEST_EXISTS))
            return ebs_error_usage("--symbol-path %s does not exist; give a folder that holds "
                                   "binaries or debug files",
                                   *symbol_paths);
    for (; source_maps && *source_maps; source_maps++)
        if (!strchr(*source_maps, '=') || **source_maps == '=')
            return ebs_error_usage("--source-map '%s' is not OLD=NEW; give the folder that the "
                                   "sources were built in, then the one that they are in now",
                                   *source_maps);
    return NULL;
}

ebs_error *ebs_locator_new(const char *const *symbol_paths, const char *const *source_maps,
                           ebs_locator **locator)
{
    EBS_TRY(check_options(symbol_paths, source_maps));
    /* Each binary stays open, and a result may have thousands. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    ebs_locator *made = g_new(ebs_locator, 1);
    *made = (ebs_locator){
        .symbol_paths = g_strdupv((char **)symbol_paths),
        .source_maps = g_strdupv((char **)source_maps),
        .binaries = g_hash_table_new_full(hash_module, same_module, free_binary, NULL),
        .mapped_paths = g_hash_table_new(NULL, NULL),
        .texts = g_string_chunk_new(4096),
        .notices = ebs_notices_new(),
    };
    g_mutex_init(&made->lock);
    made->finder = ebs_finder_new((const char *const *)made->symbol_paths);
    *locator = made;
    return NULL;
}

void ebs_locator_free(ebs_locator *locator)
{
    if (!locator)
        return;
    g_hash_table_unref(locator->binaries);
    g_hash_table_unref(locator->mapped_paths);
    ebs_finder_free(locator->finder);
    g_strfreev(locator->symbol_paths);
    g_strfreev(locator->source_maps);
    g_string_chunk_free(locator->texts);
    g_ptr_array_unref(locator->notices);
    g_mutex_clear(&locator->lock);
    g_free(locator);
}

const ebs_notices *ebs_locator_notices(const ebs_locator *locator)
{
    return locator->notices;
}

static const char *keep(ebs_locator *locator, const char *text)
{
    return g_string_chunk_insert_const(locator->texts, text);
}

/* A function has many frames, and a long name is far quicker to compare than to hash. */
static const char *keep_name(ebs_locator *locator, uint32_t function, const char *name)
{
    const char **recent = &locator->recent_names[function % RECENT_NAMES];
    if (g_strcmp0(*recent, name) != 0)
        *recent = keep(locator, name);
    return *recent;
}

/* Opening a file safely takes a few at once. */
static bool is_short_of_descriptors(void)
{
    ebs_autoclose int first = open("/", O_PATH | O_CLOEXEC);
    ebs_autoclose int second = dup(first);
    ebs_autoclose int third = dup(second);
    return third < 0;
}

static void note_missing(ebs_locator *locator, const ebs_module *module)
{
    if (is_short_of_descriptors())
        ebs_notice(locator->notices,
                   "some binaries have no lines or inlined functions, since ebs ran out of file "
                   "descriptors; raise the limit that 'ulimit -Hn' shows");
    else if (locator->notices->len >= MAX_NAMED_IN_NOTICES)
        ebs_notice(locator->notices, "more binaries have changed or gone since the recording");
    else
        ebs_notice(locator->notices,
                   "%s has %s since the recording, so its lines and inlined functions are not "
                   "known; give the folder of the recorded build with --symbol-path",
                   module->path,
                   g_file_test(module->path, G_FILE_TEST_EXISTS) ? "changed" : "gone");
}

/* Inflating the C library's debug package would take longer than all the rest of a report. */
static bool inlines_are_wanted(const ebs_locator *locator, const ebs_elf *dwarf)
{
    const GElf_Shdr *section = ebs_elf_section(dwarf, ".debug_info");
    if (!section || !(section->sh_flags & SHF_COMPRESSED) ||
        section->sh_size <= MAX_DEFAULT_INFLATION ||
        !g_str_has_prefix(dwarf->path, EBS_SYSTEM_DEBUG_FOLDER))
        return true;
    for (char **path = locator->symbol_paths; path && *path; path++)
        if (g_str_has_prefix(*path, EBS_SYSTEM_DEBUG_FOLDER))
            return true;
    return false;
}

static binary *find_binary(ebs_locator *locator, const ebs_module *module)
{
    if (module->kind != EBS_MODULE_ELF && module->kind != EBS_MODULE_VDSO)
        return NULL;
    binary *file = g_hash_table_lookup(locator->binaries, module);
    if (file)
        return file;
    ebs_binary_identity wanted = {module->path, module->build_id, module->size, module->mtime_ns};
    file = g_new(binary, 1);
    *file = (binary){.module = *module, .code = ebs_finder_binary(locator->finder, &wanted)};
    file->module.path = keep(locator, module->path);
    file->module.name = keep(locator, module->name);
    file->module.build_id = keep(locator, module->build_id);
    g_hash_table_add(locator->binaries, file);

    bool has_dwarf = file->code && ebs_elf_has_dwarf(file->code);
    if (!has_dwarf)
        file->debug_file = ebs_finder_debug_file(locator->finder, &wanted, file->code);
    file->inlines_wanted = !file->debug_file || inlines_are_wanted(locator, file->debug_file);
    if (!has_dwarf && !file->debug_file && ebs_debuginfod_is_missing())
        ebs_notice(locator->notices, "DEBUGINFOD_URLS is set, but nothing can be fetched without "
                                     "libdebuginfod; install it, or unset the variable");
    return file;
}

static void note_if_missing(ebs_locator *locator, binary *file)
{
    if (!file || file->code || file->debug_file || file->module.kind != EBS_MODULE_ELF ||
        file->said_missing)
        return;
    file->said_missing = true;
    note_missing(locator, &file->module);
}

static binary *binary_of(ebs_locator *locator, const ebs_module *module)
{
    binary *file = find_binary(locator, module);
    note_if_missing(locator, file);
    return file;
}

static ebs_lines *lines_of(const ebs_locator *locator, binary *file)
{
    const ebs_elf *dwarf = file->debug_file ?: file->code;
    if (!file->lines_opened && dwarf)
        file->lines = ebs_lines_new(dwarf, (const char *const *)locator->symbol_paths);
    file->lines_opened = true;
    return file->lines;
}

static bool find_symbol(binary *file, uint64_t address, ebs_symbol *symbol)
{
    if (!file || (!file->code && !file->debug_file))
        return false;
    if (!file->symbols)
        file->symbols = ebs_symbols_of_pair(file->code ?: file->debug_file, file->debug_file);
    return ebs_symbols_find(file->symbols, address, symbol);
}

static const char *map_path(ebs_locator *locator, const char *path)
{
    if (!path || !locator->source_maps)
        return path;
    const char *mapped = g_hash_table_lookup(locator->mapped_paths, path);
    if (mapped)
        return mapped;
    for (char **map = locator->source_maps; *map && !mapped; map++) {
        const char *equals = strchr(*map, '=');
        g_autofree char *old = g_strndup(*map, equals - *map);
        const char *rest = ebs_path_within(path, old);
        g_autofree char *moved =
            rest ? g_build_filename(equals[1] ? equals + 1 : ".", rest, NULL) : NULL;
        mapped = moved ? keep(locator, moved) : NULL;
    }
    g_hash_table_insert(locator->mapped_paths, (void *)path, (void *)(mapped ?: path));
    return mapped ?: path;
}

static size_t find_places(ebs_locator *locator, binary *file, uint64_t address, bool with_lines,
                          ebs_source_place *places)
{
    ebs_lines *lines =
        file && (with_lines || file->inlines_wanted) ? lines_of(locator, file) : NULL;
    size_t count = 1;
    if (!lines)
        places[0] = (ebs_source_place){0};
    else if (file->inlines_wanted)
        count = ebs_lines_find(lines, address, with_lines, places, EBS_MAX_INLINED);
    else
        places[0] = ebs_lines_find_line(lines, address);
    for (size_t i = 0; i < count; i++)
        places[i].file = map_path(locator, places[i].file);
    return count;
}

/* What the result itself holds of a frame's source. */
static size_t recorded_places(ebs_locator *locator, const ebs_frame *frame, bool with_lines,
                              ebs_source_place *places)
{
    g_autofree char *text = g_strdup(frame->inlined);
    const char *file = frame->file;
    unsigned line = frame->line;
    size_t last = 0;
    for (char *rest = text;; last++) {
        places[last] =
            with_lines && file && *file
                ? (ebs_source_place){.file = map_path(locator, keep(locator, file)), .line = line}
                : (ebs_source_place){0};
        const char *function = strsep(&rest, "\t");
        file = strsep(&rest, "\t");
        if (!rest || last + 1 == EBS_MAX_INLINED)
            return last + 1;
        line = (unsigned)strtoul(strsep(&rest, "\n"), NULL, 10);
        places[last].function = keep(locator, function);
    }
}

size_t ebs_locator_expand(ebs_locator *locator, const ebs_result *result, uint32_t frame,
                          ebs_locate_detail detail, ebs_source_place places[EBS_MAX_INLINED])
{
    const ebs_frame *recorded = ebs_result_frame(result, frame);
    uint64_t address = recorded->address;
    const ebs_function *function = ebs_result_function(result, recorded->function);
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&locator->lock);
    const ebs_module *module = ebs_result_module(result, function->module);
    binary *file = find_binary(locator, module);
    if (file && recorded->inlined) /* the result has whatever lines there were */
        file->said_missing = true;
    note_if_missing(locator, file);
    bool with_lines = detail == EBS_LOCATE_LINES;
    size_t count = recorded->file ? recorded_places(locator, recorded, with_lines, places)
                                  : find_places(locator, file, address, with_lines, places);

    ebs_symbol symbol;
    bool found_since =
        !function->named && file &&
        (file->debug_file || (file->code && file->code->size != file->module.size)) &&
        find_symbol(file, address, &symbol) && symbol.name;
    places[count - 1].function =
        keep_name(locator, recorded->function, found_since ? symbol.name : function->name);
    return count;
}

const char *ebs_locator_variable(ebs_locator *locator, const ebs_module *module, uint64_t address,
                                 uint64_t *start)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&locator->lock);
    binary *file = binary_of(locator, module);
    if (!file || (!file->code && !file->debug_file))
        return NULL;
    if (!file->variables)
        file->variables = ebs_variables_of_pair(file->code ?: file->debug_file, file->debug_file);
    ebs_symbol symbol;
    if (!ebs_symbols_find(file->variables, address, &symbol))
        return NULL;
    *start = symbol.start;
    return keep(locator, symbol.name);
}

uint64_t ebs_locator_append_member(ebs_locator *locator, const ebs_module *module, uint64_t start,
                                   uint64_t offset, bool with_indexes, GString *name)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&locator->lock);
    binary *file = binary_of(locator, module);
    const ebs_elf *dwarf = file && file->inlines_wanted ? file->debug_file ?: file->code : NULL;
    if (!dwarf)
        return offset;
    if (!file->members_opened)
        file->members = ebs_members_new(dwarf, (const char *const *)locator->symbol_paths);
    file->members_opened = true;
    return file->members ? ebs_members_append(file->members, start, offset, with_indexes, name)
                         : offset;
}

ebs_located_code ebs_locator_code(ebs_locator *locator, const ebs_module *module,
                                  const ebs_function *function)
{
    binary *file = binary_of(locator, module);
    if (!file)
        return (ebs_located_code){0};
    ebs_symbol symbol;
    bool found = find_symbol(file, function->start, &symbol) && symbol.start == function->start;
    return (ebs_located_code){
        .elf = file->code,
        .end = found ? symbol.start + symbol.size : 0,
        .has_lines = lines_of(locator, file) != NULL,
    };
}

size_t ebs_locator_places(ebs_locator *locator, const ebs_module *module, uint64_t address,
                          ebs_source_place places[EBS_MAX_INLINED])
{
    return find_places(locator, binary_of(locator, module), address, true, places);
}

static bool is_in_mapped_folder(const ebs_locator *locator, const char *path)
{
    for (char **map = locator->source_maps; map && *map; map++) {
        const char *folder = strchr(*map, '=')[1] ? strchr(*map, '=') + 1 : ".";
        const char *rest = ebs_path_within(path, folder);
        if (rest && !strstr(rest, "/../"))
            return true;
    }
    return false;
}

int ebs_locator_open_source(ebs_locator *locator, const ebs_module *module, const char *path,
                            struct stat *status)
{
    const binary *file = binary_of(locator, module);
    const ebs_elf *dwarf = file ? file->debug_file ?: file->code : NULL;
    /* Any user's program can give any path as its source, so root shows only what all may read. */
    if (module->kind == EBS_MODULE_JIT && geteuid() == 0 && !is_in_mapped_folder(locator, path)) {
        ebs_autoclose int fd = ebs_open_located(ebs_locate(path), status);
        return fd >= 0 && status->st_mode & S_IROTH ? ebs_steal_fd(&fd) : -1;
    }
    struct stat author;
    if (!dwarf || fstat(dwarf->fd, &author) != 0 || !ebs_is_stranger(author.st_uid) ||
        is_in_mapped_folder(locator, path))
        return ebs_open_located(ebs_locate(path), status);
    g_auto(ebs_rights) rights G_GNUC_UNUSED = ebs_rights_of_owner(&author);
    return ebs_open_located(open(path, O_PATH | O_CLOEXEC), status);
}

const char *ebs_locator_symbol(ebs_locator *locator, const ebs_module *module, uint64_t address,
                               uint64_t *start)
{
    ebs_symbol symbol;
    if (!find_symbol(binary_of(locator, module), address, &symbol))
        return NULL;
    *start = symbol.start;
    return symbol.name;
}
