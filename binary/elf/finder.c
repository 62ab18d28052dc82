#include "binary/elf/finder.h"

#include <sys/stat.h>

#include "base/units.h"
#include "binary/elf/debug_file.h"
#include "binary/elf/debuginfod.h"
#include "binary/elf/elf_parts.h"

enum {
    MAX_SCAN_DEPTH = 8,
    MAX_SCANNED = 20000,
};

struct ebs_finder {
    const char *const *symbol_paths;
    GHashTable *scanned; /* from a build ID to a GPtrArray of paths; NULL until it is needed */
    int scan_budget;
};

typedef bool (*elf_test)(const ebs_elf *elf);

ebs_finder *ebs_finder_new(const char *const *symbol_paths)
{
    static const char *const none[] = {NULL};
    ebs_finder *finder = g_new(ebs_finder, 1);
    *finder = (ebs_finder){symbol_paths ?: none, .scan_budget = MAX_SCANNED};
    return finder;
}

void ebs_finder_free(ebs_finder *finder)
{
    g_clear_pointer(&finder->scanned, g_hash_table_unref);
    g_free(finder);
}

static void scan(ebs_finder *finder, const char *path, int depth)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    g_autoptr(ebs_elf) elf = folder ? NULL : ebs_elf_with_id(path, "");
    if (elf && *elf->build_id) {
        GPtrArray *paths = g_hash_table_lookup(finder->scanned, elf->build_id);
        if (!paths) {
            paths = g_ptr_array_new_with_free_func(g_free);
            g_hash_table_insert(finder->scanned, g_strdup(elf->build_id), paths);
        }
        g_ptr_array_add(paths, g_strdup(path));
    }
    for (const char *name; folder && depth < MAX_SCAN_DEPTH && finder->scan_budget-- > 0 &&
                           (name = g_dir_read_name(folder));) {
        g_autofree char *inner = g_build_filename(path, name, NULL);
        if (!g_str_equal(name, ".git"))
            scan(finder, inner, depth + 1);
    }
}

/* Whatever it is called, anywhere under the symbol paths. */
static ebs_elf *find_by_scanning(ebs_finder *finder, const char *build_id, elf_test is_useful)
{
    if (!finder->scanned) {
        finder->scanned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                (GDestroyNotify)g_ptr_array_unref);
        for (const char *const *path = finder->symbol_paths; *path; path++)
            scan(finder, *path, 0);
    }
    const GPtrArray *paths = g_hash_table_lookup(finder->scanned, build_id);
    for (unsigned i = 0; paths && i < paths->len; i++) {
        g_autoptr(ebs_elf) elf = ebs_elf_with_id(paths->pdata[i], build_id);
        if (elf && is_useful(elf))
            return g_steal_pointer(&elf);
    }
    return NULL;
}

static bool has_date(const ebs_elf *elf, int64_t mtime_ns)
{
    struct stat status;
    return fstat(elf->fd, &status) == 0 && status.st_mtim.tv_sec == mtime_ns / EBS_SECOND &&
           status.st_mtim.tv_nsec == mtime_ns % EBS_SECOND;
}

static bool is_at(const ebs_elf *elf, const char *path)
{
    struct stat own;
    struct stat other;
    return fstat(elf->fd, &own) == 0 && stat(path, &other) == 0 && own.st_dev == other.st_dev &&
           own.st_ino == other.st_ino;
}

/* With no build ID, a copy need only have the right size, since copying changes the date. */
static ebs_elf *open_if_same(const char *path, const ebs_binary_identity *wanted,
                             elf_test is_useful)
{
    g_autoptr(ebs_elf) elf = path == wanted->path ? ebs_elf_with_id_safely(path, wanted->build_id)
                                                  : ebs_elf_with_id(path, wanted->build_id);
    if (!elf || !is_useful(elf))
        return NULL;
    bool same =
        *wanted->build_id || (!*elf->build_id && elf->size == wanted->size &&
                              (has_date(elf, wanted->mtime_ns) || !is_at(elf, wanted->path)));
    return same ? g_steal_pointer(&elf) : NULL;
}

static ebs_elf *find_in_paths(ebs_finder *finder, const ebs_binary_identity *wanted,
                              elf_test is_useful)
{
    g_autofree char *name = g_path_get_basename(wanted->path);
    for (const char *const *folder = finder->symbol_paths; *folder; folder++) {
        const char *const names[] = {name, wanted->path};
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
            g_autofree char *path = g_build_filename(*folder, names[i], NULL);
            ebs_elf *elf = open_if_same(path, wanted, is_useful);
            if (elf)
                return elf;
        }
    }
    return *wanted->build_id ? find_by_scanning(finder, wanted->build_id, is_useful) : NULL;
}

static bool has_code(const ebs_elf *elf)
{
    return elf->section_count == 0 || ebs_elf_section(elf, ".text");
}

static bool has_symbols(const ebs_elf *elf)
{
    return ebs_elf_section_of_type(elf, SHT_SYMTAB) != NULL;
}

char *ebs_perf_cache_path(const char *build_id, const char *kind)
{
    if (!ebs_build_id_is_valid(build_id))
        return NULL;
    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".debug", NULL);
    return g_strdup_printf("%s/.build-id/%.2s/%s/%s", g_getenv("PERF_BUILDID_DIR") ?: usual,
                           build_id, build_id + 2, kind);
}

static ebs_elf *find_in_perf_cache(const ebs_binary_identity *wanted, const char *kind,
                                   elf_test is_useful)
{
    g_autofree char *path = ebs_perf_cache_path(wanted->build_id, kind);
    return path ? open_if_same(path, wanted, is_useful) : NULL;
}

static ebs_elf *find_vdso(const ebs_binary_identity *wanted)
{
    g_autoptr(ebs_elf) vdso = NULL;
    ebs_error_free(ebs_elf_open_vdso(&vdso));
    return vdso && g_str_equal(vdso->build_id, wanted->build_id) ? g_steal_pointer(&vdso) : NULL;
}

ebs_elf *ebs_finder_binary(ebs_finder *finder, const ebs_binary_identity *wanted)
{
    if (g_str_equal(wanted->path, "[vdso]"))
        return find_vdso(wanted) ?: find_in_perf_cache(wanted, "vdso", has_code);
    ebs_elf *found =
        open_if_same(wanted->path, wanted, has_code) ?: find_in_paths(finder, wanted, has_code);
    if (!found)
        found = find_in_perf_cache(wanted, "elf", has_code);
    return found ?: ebs_debuginfod_find(EBS_DEBUGINFOD_BINARY, wanted->build_id);
}

ebs_elf *ebs_finder_debug_file(ebs_finder *finder, const ebs_binary_identity *wanted,
                               const ebs_elf *binary)
{
    ebs_elf *found = binary ? ebs_debug_file_of(binary, finder->symbol_paths)
                            : ebs_debug_file_by_id(wanted->build_id, finder->symbol_paths);
    if (!found)
        found = find_in_paths(finder, wanted, ebs_elf_has_dwarf);
    if (!found)
        found = find_in_perf_cache(wanted, "debug", ebs_elf_has_dwarf);
    if (!found)
        found = ebs_debuginfod_find(EBS_DEBUGINFOD_DEBUG_FILE, wanted->build_id);
    return found ?: find_in_paths(finder, wanted, has_symbols);
}
