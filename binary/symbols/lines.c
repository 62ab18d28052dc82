/* A compilation unit is read when an address in it is first asked about. */
#include "binary/symbols/lines.h"

#include "binary/dwarf/line_table.h"
#include "binary/elf/go_table.h"
#include "binary/ranges.h"
#include "binary/symbols/inlined_names.h"

#define NO_CALL UINT32_MAX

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
    ebs_line_table *line_table; /* NULL until it is needed */
} unit;

struct ebs_lines {
    const ebs_elf *elf;
    ebs_go_table *go; /* answers where there is no DWARF */
    ebs_dwarf *dwarf;
    ebs_scopes *scopes;
    GArray *units;
    ebs_ranges unit_ranges;
    GHashTable *paths; /* from libdw's text, by its address, to the whole path */
    GStringChunk *texts;
};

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
    unit found = {0};
    for (Dwarf_Off next = 0; ebs_dwarf_next_unit(lines->dwarf, &next, &found.die);) {
        add_ranges(&lines->unit_ranges, &found.die, lines->units->len);
        g_array_append_val(lines->units, found);
    }
    ebs_ranges_sort(&lines->unit_ranges);
}

static void clear_unit(void *pointer)
{
    unit *cleared = pointer;
    g_clear_pointer(&cleared->calls, g_array_unref);
    ebs_ranges_clear(&cleared->call_ranges);
    ebs_line_table_free(cleared->line_table);
}

ebs_lines *ebs_lines_new(const ebs_elf *elf, const char *const *search_paths)
{
    ebs_dwarf *dwarf = ebs_elf_has_dwarf(elf) ? ebs_dwarf_open(elf, search_paths) : NULL;
    ebs_go_table *go = dwarf ? NULL : ebs_go_table_new(elf);
    if (!dwarf && !go)
        return NULL;
    ebs_lines *lines = g_new(ebs_lines, 1);
    *lines = (ebs_lines){
        .elf = elf,
        .go = go,
        .dwarf = dwarf,
        .scopes = ebs_scopes_new(),
        .units = g_array_new(FALSE, FALSE, sizeof(unit)),
        .paths = g_hash_table_new(NULL, NULL),
        .texts = g_string_chunk_new(4096),
    };
    g_array_set_clear_func(lines->units, clear_unit);
    if (dwarf)
        index_units(lines);
    return lines;
}

void ebs_lines_free(ebs_lines *lines)
{
    if (!lines)
        return;
    ebs_dwarf_free(lines->dwarf);
    ebs_go_table_free(lines->go);
    ebs_scopes_free(lines->scopes);
    g_array_unref(lines->units);
    ebs_ranges_clear(&lines->unit_ranges);
    g_hash_table_unref(lines->paths);
    g_string_chunk_free(lines->texts);
    g_free(lines);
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

static unit *unit_at(const ebs_lines *lines, uint64_t address)
{
    const ebs_range *range = ebs_ranges_next_at(&lines->unit_ranges, address, NULL);
    return range ? &g_array_index(lines->units, unit, range->value) : NULL;
}

static uint32_t innermost_call(const ebs_lines *lines, unit *holder, uint64_t address)
{
    if (!holder->calls) {
        holder->calls = g_array_new(FALSE, FALSE, sizeof(inlined_call));
        holder->body = ebs_dwarf_unit_body(lines->dwarf, &holder->die);
        index_calls(holder, &holder->body, NO_CALL, 0);
        ebs_ranges_sort(&holder->call_ranges);
    }
    const ebs_range *range = ebs_ranges_next_at(&holder->call_ranges, address, NULL);
    return range ? range->value : NO_CALL;
}

static const char *name_of(ebs_lines *lines, unit *holder, inlined_call *call)
{
    if (!call->name) {
        /* With link-time optimisation, a unit holds functions of other units and languages. */
        Dwarf_Attribute attribute;
        Dwarf_Die origin;
        Dwarf_Die home = holder->body;
        if (dwarf_formref_die(dwarf_attr(&call->die, DW_AT_abstract_origin, &attribute), &origin))
            dwarf_diecu(&origin, &home, NULL, NULL);
        int language = dwarf_srclang(&home);
        g_autofree char *name = ebs_inlined_name(
            lines->scopes, &call->die, language > 0 ? language : dwarf_srclang(&holder->body));
        call->name = g_string_chunk_insert_const(lines->texts, name);
    }
    return call->name;
}

static const char *whole_path(ebs_lines *lines, unit *holder, const char *file)
{
    char *path = file ? g_hash_table_lookup(lines->paths, file) : NULL;
    if (path || !file)
        return path;
    const char *folder = ebs_dwarf_text(&holder->die, DW_AT_comp_dir);
    bool placed = g_path_is_absolute(file) || (folder && g_path_is_absolute(folder));
    g_autofree char *whole =
        placed ? g_canonicalize_filename(file, g_path_is_absolute(file) ? "/" : folder) : NULL;
    path = g_string_chunk_insert_const(lines->texts, whole ?: file);
    g_hash_table_insert(lines->paths, (void *)file, path);
    return path;
}

/* `list` is the entry whose list of files `file` is an index into. */
static ebs_source_place place_in(ebs_lines *lines, unit *holder, Dwarf_Die *list, Dwarf_Word file,
                                 Dwarf_Word line)
{
    Dwarf_Files *files;
    size_t count;
    if (dwarf_getsrcfiles(list, &files, &count) != 0 || file >= count)
        return (ebs_source_place){0};
    return (ebs_source_place){
        .file = whole_path(lines, holder, dwarf_filesrc(files, file, NULL, NULL)),
        .line = line <= INT_MAX ? line : 0,
    };
}

static ebs_source_place call_site(ebs_lines *lines, unit *holder, inlined_call *call)
{
    return place_in(lines, holder, &holder->body,
                    ebs_dwarf_number(&call->die, DW_AT_call_file, UINT64_MAX),
                    ebs_dwarf_number(&call->die, DW_AT_call_line, 0));
}

static const ebs_line_table *line_table_of(const ebs_lines *lines, unit *holder)
{
    const Elf_Data *programs = ebs_dwarf_line_programs(lines->dwarf);
    Dwarf_Word offset = ebs_dwarf_number(&holder->die, DW_AT_stmt_list, UINT64_MAX);
    if (!holder->line_table && programs && programs->d_buf && offset < programs->d_size)
        holder->line_table = ebs_line_table_new(
            lines->elf, (const uint8_t *)programs->d_buf + offset, programs->d_size - offset);
    return holder->line_table;
}

static const char *keep(ebs_lines *lines, const char *text)
{
    return text ? g_string_chunk_insert_const(lines->texts, text) : NULL;
}

static ebs_source_place go_line(ebs_lines *lines, const ebs_go_function *function, uint64_t address)
{
    ebs_source_place place = {0};
    place.file = keep(lines, ebs_go_file_and_line(lines->go, function, address, &place.line));
    return place;
}

static size_t find_in_go(ebs_lines *lines, uint64_t address, bool with_lines,
                         ebs_source_place *places, size_t capacity)
{
    ebs_go_function function;
    if (!ebs_go_find_function(lines->go, address, &function))
        return 1;
    size_t last = 0;
    uint32_t name;
    for (int depth = 0;
         depth < MAX_NESTING && ebs_go_find_inlined(lines->go, &function, address, &name, &address);
         depth++) {
        if (last + 1 < capacity)
            places[last++].function = keep(lines, ebs_go_name(lines->go, name) ?: "[inlined]");
        places[last] = with_lines ? go_line(lines, &function, address) : (ebs_source_place){0};
    }
    return last + 1;
}

ebs_source_place ebs_lines_find_line(ebs_lines *lines, uint64_t address)
{
    ebs_go_function function;
    if (lines->go && ebs_go_find_function(lines->go, address, &function))
        return go_line(lines, &function, address);
    unit *holder = unit_at(lines, address);
    const ebs_line_table *table = holder ? line_table_of(lines, holder) : NULL;
    uint32_t file;
    uint32_t line;
    return table && ebs_line_table_find(table, address, &file, &line)
               ? place_in(lines, holder, &holder->die, file, line)
               : (ebs_source_place){0};
}

size_t ebs_lines_find(ebs_lines *lines, uint64_t address, bool with_lines, ebs_source_place *places,
                      size_t capacity)
{
    places[0] = with_lines ? ebs_lines_find_line(lines, address) : (ebs_source_place){0};
    if (lines->go)
        return find_in_go(lines, address, with_lines, places, capacity);
    unit *holder = unit_at(lines, address);
    size_t last = 0;
    for (uint32_t index = holder ? innermost_call(lines, holder, address) : NO_CALL;
         index != NO_CALL;) {
        inlined_call *call = &g_array_index(holder->calls, inlined_call, index);
        /* Where they do not all fit, the outer ones give way to the function that holds them. */
        if (last + 1 < capacity)
            places[last++].function = name_of(lines, holder, call);
        places[last] = with_lines ? call_site(lines, holder, call) : (ebs_source_place){0};
        index = call->outer;
    }
    return last + 1;
}
