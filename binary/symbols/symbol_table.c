#include "binary/symbols/symbol_table.h"

#include "binary/elf/compression.h"
#include "binary/symbols/names.h"
#include "binary/symbols/namesakes.h"

enum {
    MAX_KEPT = 1 << 20,
    MAX_ALIASES = 32,
};

/* A range's value: the name's offset, under these flags. */
#define NAME_OFFSET_MASK ((UINT32_C(1) << 29) - 1)
#define IS_LABEL (UINT32_C(1) << 29) /* has no type, as in assembly */
#define IS_DYNAMIC (UINT32_C(1) << 30)
#define IS_EXPORTED (UINT32_C(1) << 31)

struct ebs_symbol_table {
    ebs_symbol_kind kind;
    ebs_elf *mini_debug_file;
    ebs_elf_symbols full;
    ebs_elf_symbols dynamic;
    ebs_ranges ranges;
    ebs_namesakes *namesakes; /* NULL until a local symbol is named */
    bool ada_sought;
    bool is_ada;
    GString *name;
    uint64_t named_start; /* of the symbol in `name`; 0 for none */
};

static bool is_function(const ebs_elf *file, const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)
        return false;
    if (file->sections_inferred)
        return ebs_elf_code_section_at(file, symbol->st_value) != NULL;
    return symbol->st_shndx < file->section_count &&
           file->sections[symbol->st_shndx].sh_flags & SHF_EXECINSTR;
}

typedef struct {
    ebs_symbol_table *table;
    const ebs_elf *file;
    uint32_t flags;
} reading;

static void add_symbol(void *context, const GElf_Sym *symbol)
{
    const reading *from = context;
    ebs_symbol_table *table = from->table;
    int type = GELF_ST_TYPE(symbol->st_info);
    if (!symbol->st_name || symbol->st_name > NAME_OFFSET_MASK || symbol->st_shndx == SHN_UNDEF ||
        table->ranges.count >= MAX_KEPT ||
        !(table->kind == EBS_FUNCTION_SYMBOLS ? is_function(from->file, symbol)
                                              : type == STT_OBJECT))
        return;
    uint32_t flags = from->flags | (type == STT_NOTYPE ? IS_LABEL : 0) |
                     (GELF_ST_BIND(symbol->st_info) != STB_LOCAL ? IS_EXPORTED : 0);
    ebs_ranges_add(&table->ranges, symbol->st_value, symbol->st_size, symbol->st_name | flags);
}

ebs_symbol_table *ebs_symbol_table_new(const ebs_elf *elf, const ebs_elf *debug_file,
                                       ebs_symbol_kind kind)
{
    ebs_symbol_table *table = g_new(ebs_symbol_table, 1);
    *table = (ebs_symbol_table){.kind = kind, .name = g_string_new(NULL)};
    if (debug_file)
        table->full = ebs_elf_find_symbols(debug_file, SHT_SYMTAB);
    if (!table->full.strings)
        table->full = ebs_elf_find_symbols(elf, SHT_SYMTAB);
    if (!table->full.strings && (table->mini_debug_file = ebs_elf_mini_debug_file(elf)))
        table->full = ebs_elf_find_symbols(table->mini_debug_file, SHT_SYMTAB);
    table->dynamic = ebs_elf_find_symbols(elf, SHT_DYNSYM);
    ebs_elf_each_symbol(&table->full, add_symbol, &(reading){table, table->full.elf, 0});
    ebs_elf_each_symbol(&table->dynamic, add_symbol, &(reading){table, elf, IS_DYNAMIC});
    ebs_ranges_sort(&table->ranges);
    return table;
}

void ebs_symbol_table_free(ebs_symbol_table *table)
{
    if (!table)
        return;
    ebs_namesakes_free(table->namesakes);
    ebs_elf_free(table->mini_debug_file);
    ebs_ranges_clear(&table->ranges);
    g_string_free(table->name, TRUE);
    g_free(table);
}

const ebs_ranges *ebs_symbol_table_ranges(const ebs_symbol_table *table)
{
    return &table->ranges;
}

bool ebs_symbol_table_is_full(const ebs_symbol_table *table)
{
    return table->full.strings != NULL;
}

bool ebs_symbol_is_local_label(const ebs_range *symbol)
{
    return (symbol->value & (IS_LABEL | IS_EXPORTED)) == IS_LABEL;
}

static bool mentions(const ebs_elf_symbols *symbols, const char *text)
{
    char block[32 * 1024];
    size_t length = sizeof block;
    for (uint64_t at = 0;
         symbols->strings && at < MIN(symbols->strings->sh_size, NAME_OFFSET_MASK) &&
         length == sizeof block;
         at += sizeof block - strlen(text)) {
        length = ebs_elf_read(symbols->elf, symbols->strings->sh_offset + at, block,
                              MIN(sizeof block, symbols->strings->sh_size - at));
        if (memmem(block, length, text, strlen(text)))
            return true;
    }
    return false;
}

/* Ada code always refers to GNAT's runtime. */
static bool is_ada(ebs_symbol_table *table)
{
    if (!table->ada_sought)
        table->is_ada = mentions(&table->dynamic, "__gnat_") || mentions(&table->full, "__gnat_");
    table->ada_sought = true;
    return table->is_ada;
}

/* The most public of the names that `last` and those before it give to one address. */
static char *choose_name(const ebs_symbol_table *table, const ebs_range *last, uint32_t *flags)
{
    char *best = NULL;
    int best_rank = -1;
    size_t earlier = last - table->ranges.items;
    for (size_t i = 0; i <= MIN(earlier, MAX_ALIASES) && (last - i)->start == last->start; i++) {
        const ebs_range *alias = last - i;
        int rank = 4 * (alias->size > 0) + 2 * !(alias->value & IS_LABEL) +
                   ((alias->value & IS_EXPORTED) != 0);
        if (rank < best_rank)
            continue;
        const ebs_elf_symbols *symbols = alias->value & IS_DYNAMIC ? &table->dynamic : &table->full;
        g_autofree char *name =
            ebs_elf_read_string(symbols->elf, symbols->strings, alias->value & NAME_OFFSET_MASK);
        /* Arm's tools mark code and data with "$x" and "$d". */
        if (!name[0] || (name[0] == '$' && alias->value & IS_LABEL))
            continue;
        if (rank > best_rank || ebs_name_is_plainer(name, best)) {
            g_free(best);
            best = g_steal_pointer(&name);
            best_rank = rank;
            *flags = alias->value;
        }
    }
    return best;
}

const char *ebs_symbol_table_name(ebs_symbol_table *table, uint64_t start)
{
    if (start && table->named_start == start)
        return table->name->str;
    size_t rank = ebs_ranges_rank(&table->ranges, start);
    uint32_t flags = 0;
    g_autofree char *symbol = rank > 0 && table->ranges.items[rank - 1].start == start
                                  ? choose_name(table, &table->ranges.items[rank - 1], &flags)
                                  : NULL;
    if (!symbol)
        return NULL;
    if (ebs_name_may_be_ada(symbol) && is_ada(table))
        ebs_demangle_ada(symbol, table->name);
    else
        ebs_demangle(symbol, table->name);
    if (!(flags & (IS_EXPORTED | IS_DYNAMIC))) {
        if (!table->namesakes)
            table->namesakes = ebs_namesakes_new(
                &table->full, table->kind == EBS_FUNCTION_SYMBOLS ? STT_FUNC : STT_OBJECT);
        ebs_namesakes_qualify(table->namesakes, start, flags & NAME_OFFSET_MASK, table->name);
    }
    table->named_start = start;
    return table->name->str;
}
