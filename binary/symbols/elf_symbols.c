/* Finds the function at an address of an ELF file, from whatever tells of it: a symbol, Go's table,
 * an unwind entry, or the code itself. */
#include "binary/elf/debug_file.h"
#include "binary/elf/go_table.h"
#include "binary/elf/plt.h"
#include "binary/symbols/names.h"
#include "binary/symbols/symbol_source.h"
#include "binary/symbols/symbol_table.h"
#include "binary/unwind/code_flow.h"
#include "binary/unwind/frame_table.h"

enum {
    MAX_LABELS = 256, /* within one function of assembly code */
    SHORT_FUNCTION = 64
};

typedef struct {
    ebs_symbols source;
    const ebs_elf *elf;
    ebs_elf *debug_file; /* if it is ours to free */
    ebs_symbol_table *table;
    const ebs_ranges *functions; /* the table's */
    ebs_go_table *go;
    ebs_frame_table *frames;
    ebs_extent followed; /* the last function whose end was read from its code */
    GString *stub_name;
} elf_symbols;

static bool find_stub(elf_symbols *symbols, uint64_t address, ebs_symbol *symbol)
{
    ebs_plt_stub stub;
    g_autofree char *target = NULL;
    uint64_t resolver;
    if (!ebs_plt_find_stub(symbols->elf, address, &stub) ||
        !ebs_plt_find_target(symbols->elf, &stub, &target, &resolver))
        return false;
    if (target)
        ebs_demangle(target, symbols->stub_name);
    else
        g_string_assign(symbols->stub_name, ebs_symbol_table_name(symbols->table, resolver) ?: "");
    if (!symbols->stub_name->len)
        return false;
    *symbol =
        (ebs_symbol){.start = stub.start, .name = g_string_append(symbols->stub_name, "@plt")->str};
    return true;
}

static bool take_name(elf_symbols *symbols, uint64_t start, uint64_t size, ebs_symbol *symbol)
{
    *symbol = (ebs_symbol){
        .start = start, .name = ebs_symbol_table_name(symbols->table, start), .size = size};
    return symbol->name != NULL;
}

static bool find_sized(elf_symbols *symbols, uint64_t address, ebs_symbol *symbol)
{
    const ebs_range *function = ebs_ranges_next_at(symbols->functions, address, NULL);
    return function && take_name(symbols, function->start, function->size, symbol);
}

static bool find_in_go(elf_symbols *symbols, uint64_t address, ebs_symbol *symbol)
{
    ebs_go_function function;
    if (!symbols->go || !ebs_go_find_function(symbols->go, address, &function))
        return false;
    *symbol = (ebs_symbol){.start = function.start,
                           .name = ebs_go_name(symbols->go, function.name),
                           .size = function.end - function.start};
    return true;
}

/* A symbol with no size names the unwind entry that it starts. A signal trampoline's entry begins
 * one byte early. */
static const char *name_of_entry(elf_symbols *symbols, const ebs_extent *entry)
{
    const char *name = NULL;
    for (uint64_t start = entry->start; !name && start - entry->start < 2; start++) {
        size_t rank = ebs_ranges_rank(symbols->functions, start);
        if (rank > 0 && symbols->functions->items[rank - 1].size == 0)
            name = ebs_symbol_table_name(symbols->table, start);
    }
    return name;
}

/* The vDSO's exported functions are often one jump to code that has no symbol of its own. */
static const char *name_of_jump_target(elf_symbols *symbols, uint64_t target)
{
    if (!ebs_elf_is_vdso(symbols->elf) || symbols->elf->header.e_machine != EM_X86_64)
        return NULL;
    for (size_t i = 0; i < symbols->functions->count; i++) {
        const ebs_range *function = &symbols->functions->items[i];
        uint8_t code[5];
        uint64_t end = function->start + function->size;
        if (function->size >= sizeof code && function->size <= 16 &&
            ebs_elf_read_at(symbols->elf, end - sizeof code, code, sizeof code) == sizeof code &&
            code[0] == 0xe9 && end + (int32_t)ebs_load32(code + 1) == target)
            return ebs_symbol_table_name(symbols->table, function->start);
    }
    return NULL;
}

static bool find_entry(elf_symbols *symbols, uint64_t address, ebs_symbol *symbol)
{
    ebs_extent entry;
    if (!ebs_frame_table_extent(symbols->frames, address, &entry))
        return false;
    *symbol = (ebs_symbol){
        .start = entry.start,
        .name = name_of_entry(symbols, &entry) ?: name_of_jump_target(symbols, entry.start),
        .size = entry.end - entry.start,
    };
    return true;
}

/* Of the symbols before `rank`, back to the last that has a size: the nearest that has a name and
 * is, or is not, a local label. */
static const ebs_range *nearest_unsized(elf_symbols *symbols, size_t rank, bool label)
{
    for (size_t i = rank; i > 0 && rank - i < MAX_LABELS; i--) {
        const ebs_range *candidate = &symbols->functions->items[i - 1];
        if (candidate->size)
            break;
        if (ebs_symbol_is_local_label(candidate) == label &&
            ebs_symbol_table_name(symbols->table, candidate->start))
            return candidate;
    }
    return NULL;
}

/* Where the next function or the section's end lies, past the symbols before `rank`. */
static uint64_t next_function(const elf_symbols *symbols, size_t rank, const GElf_Shdr *section)
{
    uint64_t end = section->sh_addr + section->sh_size;
    for (size_t i = rank; i < symbols->functions->count && i - rank < MAX_LABELS; i++)
        if (!ebs_symbol_is_local_label(&symbols->functions->items[i]))
            return MIN(end, symbols->functions->items[i].start);
    return end;
}

/* Every program has a few short functions with no size, from the compiler's start-up files. They
 * are not worth loading the disassembler for, where the next symbol tells their end as well. */
static uint64_t end_of_unsized(elf_symbols *symbols, uint64_t start, uint64_t limit)
{
    ebs_extent *followed = &symbols->followed;
    if (ebs_symbol_table_is_full(symbols->table) && limit - start <= SHORT_FUNCTION &&
        ebs_ranges_rank(symbols->functions, limit - 1) ==
            ebs_ranges_rank(symbols->functions, start))
        return limit;
    if (followed->start != start)
        *followed = (ebs_extent){start, ebs_function_end_from_code(symbols->elf, start, limit)};
    return followed->end;
}

/* Assembly code often gives its symbols no size. Such a function holds what its code reaches. In a
 * table that has every symbol, it also holds what follows, up to the next symbol. */
static bool find_unsized(elf_symbols *symbols, uint64_t address, ebs_symbol *symbol)
{
    const GElf_Shdr *section = ebs_elf_code_section_at(symbols->elf, address);
    size_t rank = ebs_ranges_rank(symbols->functions, address);
    const ebs_range *function = nearest_unsized(symbols, rank, false);
    if (!section)
        return false;
    if (function && function->start >= section->sh_addr) {
        uint64_t end =
            end_of_unsized(symbols, function->start, next_function(symbols, rank, section));
        if (address < end || address == function->start)
            return take_name(symbols, function->start, end - function->start, symbol);
    }
    const ebs_range *label = nearest_unsized(symbols, rank, true);
    const ebs_range *nearest =
        label && (!function || label->start > function->start) ? label : function;
    return ebs_symbol_table_is_full(symbols->table) && nearest &&
           nearest->start >= section->sh_addr && take_name(symbols, nearest->start, 0, symbol);
}

static bool find(ebs_symbols *source, uint64_t address, ebs_symbol *symbol)
{
    elf_symbols *symbols = (elf_symbols *)source;
    return find_stub(symbols, address, symbol) || find_sized(symbols, address, symbol) ||
           find_in_go(symbols, address, symbol) || find_entry(symbols, address, symbol) ||
           find_unsized(symbols, address, symbol);
}

static bool find_start(ebs_symbols *source, uint64_t address, uint64_t *start)
{
    elf_symbols *symbols = (elf_symbols *)source;
    const ebs_range *function = ebs_ranges_next_at(symbols->functions, address, NULL);
    ebs_plt_stub stub;
    ebs_extent entry = {function ? function->start : 0, 0};
    if (ebs_plt_find_stub(symbols->elf, address, &stub) ||
        (!function && (symbols->go || !ebs_frame_table_extent(symbols->frames, address, &entry))))
        return false;
    *start = entry.start;
    return true;
}

static void clear(ebs_symbols *source)
{
    elf_symbols *symbols = (elf_symbols *)source;
    ebs_frame_table_free(symbols->frames);
    ebs_go_table_free(symbols->go);
    ebs_symbol_table_free(symbols->table);
    ebs_elf_free(symbols->debug_file);
    g_string_free(symbols->stub_name, TRUE);
}

ebs_symbols *ebs_symbols_of_pair(const ebs_elf *elf, const ebs_elf *debug_file)
{
    elf_symbols *symbols = g_new(elf_symbols, 1);
    *symbols = (elf_symbols){
        .source = {.find = find, .clear = clear, .find_start = find_start},
        .elf = elf,
        .table = ebs_symbol_table_new(elf, debug_file, EBS_FUNCTION_SYMBOLS),
        .go = ebs_go_table_new(elf),
        .frames = ebs_frame_table_new(elf),
        .stub_name = g_string_new(NULL),
    };
    symbols->functions = ebs_symbol_table_ranges(symbols->table);
    return &symbols->source;
}

ebs_symbols *ebs_symbols_of_elf(ebs_elf *elf, const char *const *search_paths)
{
    ebs_elf *debug_file = ebs_elf_has_dwarf(elf) ? NULL : ebs_debug_file_of(elf, search_paths);
    elf_symbols *symbols = (elf_symbols *)ebs_symbols_of_pair(elf, debug_file);
    symbols->debug_file = debug_file;
    return &symbols->source;
}
