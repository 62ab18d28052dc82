#include "binary/dwarf/dwarf_file.h"

#include <elfutils/libdwelf.h>
#include <sys/stat.h>

#include "base/strangers.h"
#include "base/units.h"
#include "binary/elf/compression.h"
#include "binary/elf/debug_file.h"
#include "binary/elf/debuginfod.h"

#define MAX_STRANGE_DWARF (2048 * EBS_MIB)

typedef struct {
    Elf *elf;
    Dwarf *dwarf;
    GPtrArray *inflated; /* of GBytes */
    const Elf_Data *line_programs;
    bool is_strange; /* see ebs_is_stranger */
} dwarf_file;

struct ebs_dwarf {
    char *folder;
    dwarf_file main;
    dwarf_file shared; /* what dwz has moved out of it */
    ebs_elf *shared_elf;
};

static bool is_debug_section(const ebs_elf *elf, const GElf_Shdr *section)
{
    return strstr(ebs_elf_section_name(elf, section), "debug_") != NULL;
}

static bool has_modest_dwarf(const ebs_elf *elf)
{
    uint64_t total = 0;
    for (size_t i = 0; i < elf->section_count; i++) {
        const GElf_Shdr *section = &elf->sections[i];
        if (is_debug_section(elf, section))
            total +=
                MIN(MAX(section->sh_size, ebs_elf_inflated_size(elf, section)), MAX_STRANGE_DWARF);
    }
    return total < MAX_STRANGE_DWARF;
}

/* libelf knows zstd only from elfutils 0.189 on, and only if it was built so. What it cannot
 * inflate is inflated here and put in its place. */
static void inflate_sections(const ebs_elf *elf, dwarf_file *file)
{
    for (size_t i = 0; i < elf->section_count; i++) {
        GElf_Shdr header = elf->sections[i];
        Elf_Scn *section = elf_getscn(file->elf, i);
        if (!(header.sh_flags & SHF_COMPRESSED) || !is_debug_section(elf, &header) ||
            elf_compress(section, 0, 0) >= 0)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GBytes *bytes = data ? ebs_elf_load_section(elf, &header, SSIZE_MAX) : NULL;
        if (!bytes)
            continue;
        g_ptr_array_add(file->inflated, bytes);
        data->d_buf = (void *)g_bytes_get_data(bytes, &data->d_size);
        data->d_type = ELF_T_BYTE;
        header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
        header.sh_size = data->d_size;
        gelf_update_shdr(section, &header);
    }
}

/* Another user could cut or change a mapped file under libdw's feet, so root reads a copy. */
static bool open_dwarf(const ebs_elf *elf, dwarf_file *file)
{
    struct stat status;
    file->is_strange = fstat(elf->fd, &status) == 0 && ebs_is_stranger(status.st_uid);
    if (file->is_strange && !has_modest_dwarf(elf))
        return false;
    file->elf = elf_begin(elf->fd, file->is_strange ? ELF_C_READ : ELF_C_READ_MMAP_PRIVATE, NULL);
    file->inflated = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    inflate_sections(elf, file);
    file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    const GElf_Shdr *lines =
        ebs_elf_section(elf, ".debug_line") ?: ebs_elf_section(elf, ".zdebug_line");
    if (file->dwarf && lines)
        file->line_programs = elf_getdata(elf_getscn(file->elf, lines - elf->sections), NULL);
    return file->dwarf != NULL;
}

static void close_dwarf(dwarf_file *file)
{
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    g_clear_pointer(&file->inflated, g_ptr_array_unref);
}

static bool names_shared_part(Dwarf *dwarf)
{
    const char *name;
    const void *id;
    return dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id) != 0;
}

/* Left to itself, libdw would open whatever the link names, a FIFO included. */
static bool open_shared_part(ebs_dwarf *dwarf, const char *const *search_paths)
{
    const char *name;
    const void *id;
    ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(dwarf->main.dwarf, &name, &id);
    if (id_size <= 0)
        return id_size == 0;
    g_autofree char *build_id = ebs_build_id_text(id, id_size);
    g_autofree char *path = g_canonicalize_filename(name, dwarf->folder);
    dwarf->shared_elf = ebs_debug_file_by_id(build_id, search_paths);
    if (!dwarf->shared_elf)
        dwarf->shared_elf = ebs_elf_with_id_safely(path, build_id);
    if (!dwarf->shared_elf)
        dwarf->shared_elf = ebs_debuginfod_find(EBS_DEBUGINFOD_DEBUG_FILE, build_id);
    if (!dwarf->shared_elf || !open_dwarf(dwarf->shared_elf, &dwarf->shared) ||
        names_shared_part(dwarf->shared.dwarf))
        return false;
    dwarf_setalt(dwarf->main.dwarf, dwarf->shared.dwarf);
    return true;
}

ebs_dwarf *ebs_dwarf_open(const ebs_elf *elf, const char *const *search_paths)
{
    g_autofree char *path = g_canonicalize_filename(elf->path, NULL);
    ebs_dwarf *dwarf = g_new(ebs_dwarf, 1);
    *dwarf = (ebs_dwarf){.folder = g_path_get_dirname(path)};
    if (!open_dwarf(elf, &dwarf->main) || !open_shared_part(dwarf, search_paths))
        g_clear_pointer(&dwarf, ebs_dwarf_free);
    return dwarf;
}

void ebs_dwarf_free(ebs_dwarf *dwarf)
{
    if (!dwarf)
        return;
    close_dwarf(&dwarf->main);
    close_dwarf(&dwarf->shared);
    ebs_elf_free(dwarf->shared_elf);
    g_free(dwarf->folder);
    g_free(dwarf);
}

bool ebs_dwarf_next_unit(const ebs_dwarf *dwarf, Dwarf_Off *next, Dwarf_Die *unit)
{
    size_t header_size;
    for (Dwarf_Off at = *next;
         dwarf_nextcu(dwarf->main.dwarf, at, next, &header_size, NULL, NULL, NULL) == 0 &&
         *next > at;
         at = *next)
        if (dwarf_offdie(dwarf->main.dwarf, at + header_size, unit))
            return true;
    return false;
}

const Elf_Data *ebs_dwarf_line_programs(const ebs_dwarf *dwarf)
{
    return dwarf->main.line_programs;
}

/* As libdw joins them: after a link, ".." does not undo the step before. */
static char *path_from(const char *folder, const char *name)
{
    return g_build_filename(g_path_is_absolute(name) ? "/" : folder, name, NULL);
}

static bool is_special_file(const char *folder, const char *name)
{
    g_autofree char *path = path_from(folder, name);
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

Dwarf_Die ebs_dwarf_unit_body(const ebs_dwarf *dwarf, Dwarf_Die *unit)
{
    const char *name =
        ebs_dwarf_text(unit, DW_AT_dwo_name) ?: ebs_dwarf_text(unit, DW_AT_GNU_dwo_name);
    /* libdw opens and maps the .dwo file by its name, and its owner could swap or cut it. */
    if (!name || dwarf->main.is_strange)
        return *unit;
    g_autofree char *built_in =
        path_from(dwarf->folder, ebs_dwarf_text(unit, DW_AT_comp_dir) ?: ".");
    Dwarf_Die body;
    bool found = !is_special_file(dwarf->folder, name) && !is_special_file(built_in, name) &&
                 dwarf_cu_info(unit->cu, NULL, NULL, NULL, &body, NULL, NULL, NULL) == 0 &&
                 body.cu && !names_shared_part(dwarf_cu_getdwarf(body.cu));
    return found ? body : *unit;
}
