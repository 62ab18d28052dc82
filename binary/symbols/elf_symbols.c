/* Only addresses are kept in memory; a name is read from the file when it is asked for. */
#include "binary/elf/debug_file.h"
#include "binary/ranges.h"
#include "binary/symbols/names.h"
#include "binary/symbols/plt.h"
#include "binary/symbols/symbol_source.h"
#include "binary/unwind/frame_table.h"

enum {
    MAX_SYMBOLS = 8 << 20, /* read from a table */
    MAX_FUNCTIONS = 1 << 20,
    MAX_ALIASES = 32,
};

/* A range's value: the name's offset, under these flags. */
#define NAME_OFFSET_MASK ((UINT32_C(1) << 29) - 1)
#define IS_LABEL (UINT32_C(1) << 29) /* has no type, as in assembly */
#define IS_DYNAMIC (UINT32_C(1) << 30)
#define IS_EXPORTED (UINT32_C(1) << 31)

typedef struct {
    const ebs_elf *file;
    const GElf_Shdr *strings;
} name_table;

typedef struct {
    ebs_symbols source;
    const ebs_elf *elf;
    ebs_elf *debug_file; /* if it is ours to free */
    name_table full;
    name_table dynamic;
    ebs_ranges functions;
    ebs_frame_table *frames;
    GString *name;
    uint64_t named_start; /* of the function in `name`; 0 if it holds something else */
} elf_symbols;

static Elf64_Sym widen(const ebs_elf *elf, const uint8_t *bytes)
{
    Elf64_Sym wide;
    Elf32_Sym narrow;
    if (ebs_elf_is_64_bit(elf)) {
        memcpy(&wide, bytes, sizeof wide);
        return wide;
    }
    memcpy(&narrow, bytes, sizeof narrow);
    return (Elf64_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
                       narrow.st_shndx, narrow.st_value, narrow.st_size};
}

static void add_symbol(elf_symbols *symbols, const ebs_elf *file, Elf64_Sym symbol, uint32_t flags)
{
    int type = ELF64_ST_TYPE(symbol.st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) || !symbol.st_name ||
        symbol.st_name > NAME_OFFSET_MASK || symbol.st_shndx >= file->section_count ||
        !(file->sections[symbol.st_shndx].sh_flags & SHF_EXECINSTR) ||
        symbols->functions.count >= MAX_FUNCTIONS)
        return;
    if (type == STT_NOTYPE)
        flags |= IS_LABEL;
    if (ELF64_ST_BIND(symbol.st_info) != STB_LOCAL)
        flags |= IS_EXPORTED;
    ebs_ranges_add(&symbols->functions, symbol.st_value, symbol.st_size, symbol.st_name | flags);
}

static name_table read_table(elf_symbols *symbols, const ebs_elf *file, uint32_t type)
{
    const GElf_Shdr *table = ebs_elf_section_of_type(file, type);
    const GElf_Shdr *strings = table ? ebs_elf_linked_section(file, table) : NULL;
    if (!strings)
        return (name_table){0};
    size_t step = ebs_elf_is_64_bit(file) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    uint64_t size = MIN(table->sh_size, MAX_SYMBOLS * step);
    uint8_t block[1024 * sizeof(Elf64_Sym)];
    for (uint64_t at = 0; at < size; at += sizeof block) {
        size_t length =
            ebs_elf_read(file, table->sh_offset + at, block, MIN(sizeof block, size - at));
        for (size_t i = 0; i + step <= length; i += step)
            add_symbol(symbols, file, widen(file, block + i), type == SHT_DYNSYM ? IS_DYNAMIC : 0);
    }
    return (name_table){file, strings};
}

/* Sets symbols->name to the most public of the names that `last` and those before it give to one
 * address. */
static bool choose_name(elf_symbols *symbols, const ebs_range *last)
{
    if (symbols->named_start == last->start && last->start)
        return true;
    char best[EBS_MAX_NAME] = "";
    char name[EBS_MAX_NAME];
    int best_rank = -1;
    size_t earlier = last - symbols->functions.items;
    for (size_t i = 0; i <= MIN(earlier, MAX_ALIASES) && (last - i)->start == last->start; i++) {
        const ebs_range *alias = last - i;
        int rank = 4 * (alias->size > 0) + 2 * !(alias->value & IS_LABEL) +
                   ((alias->value & IS_EXPORTED) != 0);
        if (rank < best_rank)
            continue;
        const name_table *table = alias->value & IS_DYNAMIC ? &symbols->dynamic : &symbols->full;
        ebs_elf_read_string(table->file, table->strings, alias->value & NAME_OFFSET_MASK, name,
                            sizeof name);
        /* Arm's tools mark code and data with "$x" and "$d". */
        if (!name[0] || (name[0] == '$' && alias->value & IS_LABEL))
            continue;
        if (rank > best_rank || ebs_name_is_plainer(name, best)) {
            g_strlcpy(best, name, sizeof best);
            best_rank = rank;
        }
    }
    if (!*best)
        return false;
    ebs_demangle(best, symbols->name);
    symbols->named_start = last->start;
    return true;
}

static bool name_function_at(elf_symbols *symbols, uint64_t start)
{
    size_t rank = ebs_ranges_rank(&symbols->functions, start);
    return rank > 0 && symbols->functions.items[rank - 1].start == start &&
           choose_name(symbols, &symbols->functions.items[rank - 1]);
}

static bool name_stub(elf_symbols *symbols, const ebs_plt_stub *stub)
{
    char target[EBS_MAX_NAME];
    uint64_t resolver;
    if (!ebs_plt_find_target(symbols->elf, stub, target, sizeof target, &resolver))
        return false;
    if (*target)
        ebs_demangle(target, symbols->name);
    else if (!name_function_at(symbols, resolver))
        return false;
    g_string_append(symbols->name, "@plt");
    symbols->named_start = 0;
    return true;
}

/* A symbol with no size names the unwind entry that it starts. A signal trampoline's entry begins
 * one byte early. */
static bool name_entry(elf_symbols *symbols, const ebs_extent *entry)
{
    for (uint64_t start = entry->start; start - entry->start < 2; start++) {
        size_t rank = ebs_ranges_rank(&symbols->functions, start);
        if (rank > 0 && symbols->functions.items[rank - 1].size == 0 &&
            name_function_at(symbols, start))
            return true;
    }
    return false;
}

/* The vDSO's exported functions are often one jump to code that has no symbol of its own. */
static bool name_jump_target(elf_symbols *symbols, uint64_t target)
{
    if (!symbols->elf->memory || symbols->elf->header.e_machine != EM_X86_64)
        return false;
    for (size_t i = 0; i < symbols->functions.count; i++) {
        const ebs_range *function = &symbols->functions.items[i];
        uint8_t code[5];
        uint64_t end = function->start + function->size;
        if (function->size >= sizeof code && function->size <= 16 &&
            ebs_elf_read_at(symbols->elf, end - sizeof code, code, sizeof code) == sizeof code &&
            code[0] == 0xe9 && end + (int32_t)ebs_load32(code + 1) == target)
            return name_function_at(symbols, function->start);
    }
    return false;
}

static bool find(ebs_symbols *source, uint64_t address, ebs_symbol *symbol)
{
    elf_symbols *symbols = (elf_symbols *)source;
    const ebs_range *function = ebs_ranges_next_at(&symbols->functions, address, NULL);
    ebs_plt_stub stub;
    ebs_extent entry;
    if (ebs_plt_find_stub(symbols->elf, address, &stub) && name_stub(symbols, &stub)) {
        symbol->start = stub.start;
    } else if (function && name_function_at(symbols, function->start)) {
        symbol->start = function->start;
        symbol->size = function->size;
    } else if (ebs_frame_table_extent(symbols->frames, address, &entry)) {
        symbol->start = entry.start;
        symbol->size = entry.end - entry.start;
        if (!name_entry(symbols, &entry) && !name_jump_target(symbols, entry.start))
            return true;
    } else if (name_function_at(symbols, address)) {
        symbol->start = address;
    } else {
        return false;
    }
    symbol->name = symbols->name->str;
    return true;
}

static bool find_start(ebs_symbols *source, uint64_t address, uint64_t *start)
{
    elf_symbols *symbols = (elf_symbols *)source;
    const ebs_range *function = ebs_ranges_next_at(&symbols->functions, address, NULL);
    ebs_plt_stub stub;
    ebs_extent entry = {function ? function->start : 0, 0};
    if (ebs_plt_find_stub(symbols->elf, address, &stub) ||
        (!function && !ebs_frame_table_extent(symbols->frames, address, &entry)))
        return false;
    *start = entry.start;
    return true;
}

static void clear(ebs_symbols *source)
{
    elf_symbols *symbols = (elf_symbols *)source;
    ebs_frame_table_free(symbols->frames);
    ebs_elf_free(symbols->debug_file);
    ebs_ranges_clear(&symbols->functions);
    g_string_free(symbols->name, TRUE);
}

ebs_symbols *ebs_symbols_of_pair(const ebs_elf *elf, const ebs_elf *debug_file)
{
    elf_symbols *symbols = g_new(elf_symbols, 1);
    *symbols = (elf_symbols){
        .source = {find, clear, find_start},
        .elf = elf,
        .frames = ebs_frame_table_new(elf),
        .name = g_string_new(NULL),
    };
    if (debug_file)
        symbols->full = read_table(symbols, debug_file, SHT_SYMTAB);
    if (!symbols->full.strings)
        symbols->full = read_table(symbols, elf, SHT_SYMTAB);
    symbols->dynamic = read_table(symbols, elf, SHT_DYNSYM);
    ebs_ranges_sort(&symbols->functions);
    return &symbols->source;
}

ebs_symbols *ebs_symbols_of_elf(ebs_elf *elf, const char *const *search_paths)
{
    ebs_elf *debug_file = ebs_elf_has_dwarf(elf) ? NULL : ebs_debug_file_of(elf, search_paths);
    elf_symbols *symbols = (elf_symbols *)ebs_symbols_of_pair(elf, debug_file);
    symbols->debug_file = debug_file;
    return &symbols->source;
}
