#include "binary/elf/debug_file.h"

#include <fcntl.h>
#include <zlib.h>

#include "base/units.h"
#include "binary/elf/elf_parts.h"
#include "binary/elf/safe_open.h"

#define MAX_CHECKSUMMED_SIZE (1024 * EBS_MIB)

static ebs_elf *open_located(int located, const char *path)
{
    struct stat status;
    return ebs_elf_adopt(ebs_open_located(located, &status), path);
}

static ebs_elf *open_if_id(int located, const char *path, const char *build_id)
{
    g_autoptr(ebs_elf) elf = open_located(located, path);
    return elf && (!*build_id || g_str_equal(elf->build_id, build_id)) ? g_steal_pointer(&elf)
                                                                       : NULL;
}

ebs_elf *ebs_elf_with_id(const char *path, const char *build_id)
{
    return open_if_id(open(path, O_PATH | O_CLOEXEC), path, build_id);
}

ebs_elf *ebs_elf_with_id_safely(const char *path, const char *build_id)
{
    return open_if_id(ebs_locate(path), path, build_id);
}

static char *path_by_id(const char *folder, const char *build_id)
{
    return g_strdup_printf("%s/.build-id/%.2s/%s.debug", folder, build_id, build_id + 2);
}

static ebs_elf *find_by_id(const char *folder, const char *build_id)
{
    g_autofree char *path = path_by_id(folder, build_id);
    return ebs_elf_with_id(path, build_id);
}

ebs_elf *ebs_debug_file_by_id(const char *build_id, const char *const *search_paths)
{
    if (!ebs_build_id_is_valid(build_id))
        return NULL;
    for (; search_paths && *search_paths; search_paths++) {
        ebs_elf *found = find_by_id(*search_paths, build_id);
        if (found)
            return found;
    }
    return find_by_id(EBS_SYSTEM_DEBUG_FOLDER, build_id);
}

static bool has_checksum(const ebs_elf *elf, uint32_t expected)
{
    if (elf->size > MAX_CHECKSUMMED_SIZE)
        return false;
    uint8_t block[32 * 1024];
    uLong checksum = 0;
    size_t length;
    for (uint64_t at = 0; (length = ebs_elf_read(elf, at, block, sizeof block)); at += length)
        checksum = crc32(checksum, block, length);
    return checksum == expected;
}

static ebs_elf *follow_link(const ebs_elf *elf, int root, const char *folder, const char *name,
                            uint32_t checksum)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(ebs_elf) found = open_located(ebs_locate_safely(root, path), path);
    /* A link may bear the binary's own name, and the stripped binary has the right build ID. */
    if (!found || !(ebs_elf_section_of_type(found, SHT_SYMTAB) || ebs_elf_has_dwarf(found)) ||
        g_str_equal(path, elf->path))
        return NULL;
    bool matches = *elf->build_id && *found->build_id ? g_str_equal(elf->build_id, found->build_id)
                                                      : has_checksum(found, checksum);
    return matches ? g_steal_pointer(&found) : NULL;
}

static ebs_elf *find_by_link(const ebs_elf *elf, int root, const char *const *search_paths)
{
    const GElf_Shdr *link = ebs_elf_section(elf, ".gnu_debuglink");
    if (!link || link->sh_size < 8)
        return NULL;
    g_autofree char *name = ebs_elf_load(elf, link->sh_offset, link->sh_size, NAME_MAX + 8);
    if (!name || strchr(name, '/'))
        return NULL;
    uint32_t checksum = ebs_load32(name + link->sh_size - 4);

    ebs_elf *found = NULL;
    for (; !found && search_paths && *search_paths; search_paths++)
        found = follow_link(elf, root, *search_paths, name, checksum);

    g_autofree char *beside = g_path_get_dirname(elf->path);
    g_autofree char *hidden = g_build_filename(beside, ".debug", NULL);
    g_autofree char *mirrored = g_build_filename(EBS_SYSTEM_DEBUG_FOLDER, beside, NULL);
    const char *folders[] = {beside, hidden, mirrored};
    for (size_t i = 0; !found && i < G_N_ELEMENTS(folders); i++)
        found = follow_link(elf, root, folders[i], name, checksum);
    return found;
}

ebs_elf *ebs_debug_file_of(const ebs_elf *elf, const char *const *search_paths)
{
    ebs_elf *found = ebs_debug_file_by_id(elf->build_id, search_paths);
    return found ? found : find_by_link(elf, AT_FDCWD, search_paths);
}

ebs_elf *ebs_debug_file_in_root(const ebs_elf *elf, int root)
{
    g_autofree char *path = ebs_build_id_is_valid(elf->build_id)
                                ? path_by_id(EBS_SYSTEM_DEBUG_FOLDER, elf->build_id)
                                : NULL;
    ebs_elf *found = path ? open_if_id(ebs_locate_safely(root, path), path, elf->build_id) : NULL;
    return found ? found : find_by_link(elf, root, NULL);
}
