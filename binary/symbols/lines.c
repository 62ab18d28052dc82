/* A compilation unit is read when an address in it is first asked about. */
#include "binary/symbols/lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <sys/stat.h>

#include "base/strangers.h"
#include "base/units.h"
#include "binary/elf/debug_file.h"
#include "binary/elf/debuginfod.h"
#include "binary/elf/elf_parts.h"
#include "binary/ranges.h"
#include "binary/symbols/names.h"

#define NO_CALL UINT32_MAX
#define MAX_STRANGE_DWARF (2048 * EBS_MIB)

enum {
    MAX_NESTING = 256
};

typedef struct {
    Dwarf_Die die;
    uint32_t outer; /* the inlined call that holds this one, or NO_CALL */
    const char *name;
} inlined_call;

typedef struct {
    Dwarf_Die die;
    Dwarf_Die body; /* differs where the unit is split off into a .dwo file */
    GArray *calls;  /* of inlined_call; NULL until the unit is read */
    ebs_ranges call_ranges;
} unit;

typedef struct {
    Elf *elf;
    Dwarf *dwarf;
    bool is_strange; /* see ebs_is_stranger */
} dwarf_file;

struct ebs_lines {
    char *folder;
    dwarf_file main;
    dwarf_file shared; /* what dwz has moved out of it */
    ebs_elf *shared_elf;
    GArray *units;
    ebs_ranges unit_ranges;
    GHashTable *paths; /* from libdw's text, by its address, to the whole path */
    GStringChunk *texts;
};

static bool has_modest_dwarf(const ebs_elf *elf)
{
    uint64_t total = 0;
    for (size_t i = 0; i < elf->section_count; i++) {
        const GElf_Shdr *section = &elf->sections[i];
        Elf64_Chdr packed = {0};
        if (section->sh_flags & SHF_COMPRESSED && ebs_elf_is_64_bit(elf))
            ebs_elf_read(elf, section->sh_offset, &packed, sizeof packed);
        if (strstr(ebs_elf_section_name(elf, section), "debug_"))
            total += MIN(MAX(section->sh_size, packed.ch_size), MAX_STRANGE_DWARF);
    }
    return total < MAX_STRANGE_DWARF;
}

/* Another user could cut or change a mapped file under libdw's feet, so root reads a copy. */
static bool open_dwarf(const ebs_elf *elf, dwarf_file *file)
{
    struct stat status;
    file->is_strange = fstat(elf->fd, &status) == 0 && ebs_is_stranger(status.st_uid);
    if (file->is_strange && !has_modest_dwarf(elf))
        return false;
    file->elf = elf_begin(elf->fd, file->is_strange ? ELF_C_READ : ELF_C_READ_MMAP, NULL);
    file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    return file->dwarf != NULL;
}

static void close_dwarf(dwarf_file *file)
{
    dwarf_end(file->dwarf);
    elf_end(file->elf);
}

static bool names_shared_part(Dwarf *dwarf)
{
    const char *name;
    const void *id;
    return dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id) != 0;
}

/* Left to itself, libdw would open whatever the link names, a FIFO included. */
static bool open_shared_part(ebs_lines *lines, const char *const *search_paths)
{
    const char *name;
    const void *id;
    ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(lines->main.dwarf, &name, &id);
    if (id_size <= 0)
        return id_size == 0;
    g_autofree char *build_id = ebs_build_id_text(id, id_size);
    g_autofree char *path = g_canonicalize_filename(name, lines->folder);
    lines->shared_elf = ebs_debug_file_by_id(build_id, search_paths);
    if (!lines->shared_elf)
        lines->shared_elf = ebs_elf_with_id_safely(path, build_id);
    if (!lines->shared_elf)
        lines->shared_elf = ebs_debuginfod_find(EBS_DEBUGINFOD_DEBUG_FILE, build_id);
    if (!lines->shared_elf || !open_dwarf(lines->shared_elf, &lines->shared) ||
        names_shared_part(lines->shared.dwarf))
        return false;
    dwarf_setalt(lines->main.dwarf, lines->shared.dwarf);
    return true;
}

/* Returns false for code that the linker dropped, whose addresses it has set to 0 or so. */
static bool add_ranges(ebs_ranges *ranges, Dwarf_Die *die, uint32_t value)
{
    bool kept = true;
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        if (start <= 1 || start >= UINT64_MAX - 1)
            kept = false;
        else if (ranges && end > start)
            ebs_ranges_add(ranges, start, end - start, value);
    }
    return kept;
}

/* .debug_aranges would be quicker, but clang does not write it. */
static void index_units(ebs_lines *lines)
{
    size_t header_size;
    for (Dwarf_Off at = 0, next;
         dwarf_nextcu(lines->main.dwarf, at, &next, &header_size, NULL, NULL, NULL) == 0 &&
         next > at;
         at = next) {
        unit found = {0};
        if (dwarf_offdie(lines->main.dwarf, at + header_size, &found.die)) {
            add_ranges(&lines->unit_ranges, &found.die, lines->units->len);
            g_array_append_val(lines->units, found);
        }
    }
    ebs_ranges_sort(&lines->unit_ranges);
}

static void clear_unit(void *pointer)
{
    unit *cleared = pointer;
    g_clear_pointer(&cleared->calls, g_array_unref);
    ebs_ranges_clear(&cleared->call_ranges);
}

ebs_lines *ebs_lines_new(const ebs_elf *elf, const char *const *search_paths)
{
    g_autofree char *path = g_canonicalize_filename(elf->path, NULL);
    ebs_lines *lines = g_new(ebs_lines, 1);
    *lines = (ebs_lines){
        .folder = g_path_get_dirname(path),
        .units = g_array_new(FALSE, FALSE, sizeof(unit)),
        .paths = g_hash_table_new(NULL, NULL),
        .texts = g_string_chunk_new(4096),
    };
    g_array_set_clear_func(lines->units, clear_unit);
    if (!open_dwarf(elf, &lines->main) || !open_shared_part(lines, search_paths)) {
        ebs_lines_free(lines);
        return NULL;
    }
    index_units(lines);
    return lines;
}

void ebs_lines_free(ebs_lines *lines)
{
    if (!lines)
        return;
    close_dwarf(&lines->main);
    close_dwarf(&lines->shared);
    ebs_elf_free(lines->shared_elf);
    g_array_unref(lines->units);
    ebs_ranges_clear(&lines->unit_ranges);
    g_hash_table_unref(lines->paths);
    g_string_chunk_free(lines->texts);
    g_free(lines->folder);
    g_free(lines);
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned name, Dwarf_Word otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : otherwise;
}

static bool may_hold_code(int tag)
{
    return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_namespace || tag == DW_TAG_module ||
           tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static void index_calls(unit *into, Dwarf_Die *parent, uint32_t outer, int nesting)
{
    Dwarf_Die die;
    if (nesting > MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        uint32_t holder = outer;
        if (tag == DW_TAG_inlined_subroutine) {
            holder = into->calls->len;
            add_ranges(&into->call_ranges, &die, holder);
            g_array_append_val(into->calls, ((inlined_call){die, outer, NULL}));
        } else if (tag == DW_TAG_subprogram) {
            holder = NO_CALL;
            if (dwarf_hasattr(&die, DW_AT_declaration) || !add_ranges(NULL, &die, 0))
                continue;
        }
        if (may_hold_code(tag))
            index_calls(into, &die, holder, nesting + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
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

static void find_body(const ebs_lines *lines, unit *split)
{
    split->body = split->die;
    const char *name = text_attribute(&split->die, DW_AT_dwo_name)
                           ?: text_attribute(&split->die, DW_AT_GNU_dwo_name);
    /* libdw opens and maps the .dwo file by its name, and its owner could swap or cut it. */
    if (!name || lines->main.is_strange)
        return;
    g_autofree char *built_in =
        path_from(lines->folder, text_attribute(&split->die, DW_AT_comp_dir) ?: ".");
    Dwarf_Die body;
    if (!is_special_file(lines->folder, name) && !is_special_file(built_in, name) &&
        dwarf_cu_info(split->die.cu, NULL, NULL, NULL, &body, NULL, NULL, NULL) == 0 && body.cu &&
        !names_shared_part(dwarf_cu_getdwarf(body.cu)))
        split->body = body;
}

static unit *unit_at(const ebs_lines *lines, uint64_t address)
{
    const ebs_range *range = ebs_ranges_next_at(&lines->unit_ranges, address, NULL);
    return range ? &g_array_index(lines->units, unit, range->value) : NULL;
}

static uint32_t innermost_call(const ebs_lines *lines, unit *holder, uint64_t address)
{
    if (!holder->calls) {
        holder->calls = g_array_new(FALSE, FALSE, sizeof(inlined_call));
        find_body(lines, holder);
        index_calls(holder, &holder->body, NO_CALL, 0);
        ebs_ranges_sort(&holder->call_ranges);
    }
    const ebs_range *range = ebs_ranges_next_at(&holder->call_ranges, address, NULL);
    return range ? range->value : NO_CALL;
}

/* As its symbol would read, so that inlined and called copies of a function add up. */
static const char *name_of(ebs_lines *lines, inlined_call *call)
{
    if (call->name)
        return call->name;
    const char *linkage = text_attribute(&call->die, DW_AT_linkage_name)
                              ?: text_attribute(&call->die, DW_AT_MIPS_linkage_name);
    if (!linkage || !ebs_name_is_mangled(linkage))
        return call->name = text_attribute(&call->die, DW_AT_name) ?: "[inlined]";
    g_autoptr(GString) name = g_string_new(NULL);
    ebs_demangle(linkage, name);
    return call->name = g_string_chunk_insert_const(lines->texts, name->str);
}

static const char *whole_path(ebs_lines *lines, unit *holder, const char *file)
{
    char *path = file ? g_hash_table_lookup(lines->paths, file) : NULL;
    if (path || !file)
        return path;
    const char *folder = text_attribute(&holder->die, DW_AT_comp_dir);
    bool placed = g_path_is_absolute(file) || (folder && g_path_is_absolute(folder));
    g_autofree char *whole =
        placed ? g_canonicalize_filename(file, g_path_is_absolute(file) ? "/" : folder) : NULL;
    path = g_string_chunk_insert_const(lines->texts, whole ?: file);
    g_hash_table_insert(lines->paths, (void *)file, path);
    return path;
}

static ebs_source_place call_site(ebs_lines *lines, unit *holder, inlined_call *call)
{
    Dwarf_Files *files;
    size_t count;
    Dwarf_Word index = number_attribute(&call->die, DW_AT_call_file, UINT64_MAX);
    if (dwarf_getsrcfiles(&holder->body, &files, &count) != 0 || index >= count)
        return (ebs_source_place){0};
    return (ebs_source_place){
        .file = whole_path(lines, holder, dwarf_filesrc(files, index, NULL, NULL)),
        .line = number_attribute(&call->die, DW_AT_call_line, 0),
    };
}

ebs_source_place ebs_lines_find_line(ebs_lines *lines, uint64_t address)
{
    unit *holder = unit_at(lines, address);
    Dwarf_Line *row = holder ? dwarf_getsrc_die(&holder->die, address) : NULL;
    int line;
    if (!row || dwarf_lineno(row, &line) != 0)
        return (ebs_source_place){0};
    return (ebs_source_place){
        .file = whole_path(lines, holder, dwarf_linesrc(row, NULL, NULL)),
        .line = MAX(line, 0),
    };
}

size_t ebs_lines_find(ebs_lines *lines, uint64_t address, bool with_lines, ebs_source_place *places,
                      size_t capacity)
{
    places[0] = with_lines ? ebs_lines_find_line(lines, address) : (ebs_source_place){0};
    unit *holder = unit_at(lines, address);
    size_t last = 0;
    for (uint32_t index = holder ? innermost_call(lines, holder, address) : NO_CALL;
         index != NO_CALL;) {
        inlined_call *call = &g_array_index(holder->calls, inlined_call, index);
        /* Where they do not all fit, the outer ones give way to the function that holds them. */
        if (last + 1 < capacity)
            places[last++].function = name_of(lines, call);
        places[last] = with_lines ? call_site(lines, holder, call) : (ebs_source_place){0};
        index = call->outer;
    }
    return last + 1;
}
