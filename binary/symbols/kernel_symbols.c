/* /proc/kallsyms gives the kernel's own symbols in order of address, then its modules' and BPF
 * programs' in no order. It gives no sizes: a function ends where the next symbol starts. */
#include "base/cleanup.h"
#include "binary/ranges.h"
#include "binary/symbols/kernel_lookup.h"
#include "binary/symbols/names.h"
#include "binary/symbols/symbol_source.h"

#define KALLSYMS "/proc/kallsyms"

enum {
    MAX_SYMBOLS = 1 << 20,
    LAST_FUNCTION_SIZE = 4096, /* assumed for the one that no symbol of its module follows */
};

typedef struct {
    ebs_symbols source;
    FILE *file; /* NULL before it is opened, and at its end */
    bool opened;
    ebs_kernel_lookup *lookup; /* where there is one, the list is never read */
    /* A range's value is where `texts` has its type letter, name, NUL, module and NUL. */
    ebs_ranges table;
    GString *texts;
    GString *name;
} kernel_symbols;

static const char *text_of(const kernel_symbols *symbols, size_t index)
{
    return symbols->texts->str + symbols->table.items[index].value;
}

static const char *module_of(const char *text)
{
    return text + strlen(text) + 1;
}

static void add_line(kernel_symbols *symbols, char *line)
{
    char *text;
    uint64_t address = strtoull(line, &text, 16);
    if (!address || strnlen(text, 4) < 4 || g_ascii_tolower(text[1]) == 'a' ||
        g_str_has_prefix(text + 3, "__pfx_") || text[3] == '$')
        return;
    const char *name = text + 3;
    size_t length = strcspn(name, "\t\n");
    const char *module = name[length] == '\t' && name[length + 1] ? name + length + 2 : "";

    ebs_ranges *table = &symbols->table;
    bool in_order = !*module && table->sorted == table->count &&
                    (table->count == 0 || address >= table->items[table->count - 1].start);
    ebs_ranges_add(table, address, 0, symbols->texts->len);
    table->sorted += in_order;
    g_string_append_c(symbols->texts, text[1]);
    g_string_append_len(symbols->texts, name, (gssize)length);
    g_string_append_c(symbols->texts, '\0');
    g_string_append_len(symbols->texts, module, (gssize)strcspn(module, "]"));
    g_string_append_c(symbols->texts, '\0');
}

static void read_past(kernel_symbols *symbols, uint64_t address)
{
    ebs_ranges *table = &symbols->table;
    char line[1024];
    while (symbols->file && !(table->sorted > 0 && table->items[0].start <= address &&
                              address < table->items[table->sorted - 1].start)) {
        if (table->count < MAX_SYMBOLS && fgets_unlocked(line, sizeof line, symbols->file)) {
            add_line(symbols, line);
        } else {
            g_clear_pointer(&symbols->file, fclose);
            ebs_ranges_sort(table);
        }
    }
}

static bool is_function(const char *text)
{
    return strchr("tTwW", text[0]) && !g_str_equal(text + 1, "_etext") &&
           !g_str_equal(text + 1, "_einittext");
}

static bool find_in_list(kernel_symbols *symbols, uint64_t address, ebs_symbol *symbol)
{
    read_past(symbols, address);
    size_t rank = ebs_ranges_rank(&symbols->table, address);
    if (rank == 0)
        return false;
    uint64_t start = symbols->table.items[rank - 1].start;
    const char *best = NULL;
    /* The kernel lists the most public of several names first. */
    for (size_t i = rank; i > 0 && symbols->table.items[i - 1].start == start; i--) {
        const char *text = text_of(symbols, i - 1);
        if (is_function(text))
            best = text;
    }
    if (!best)
        return false;
    const char *module = module_of(best);
    bool has_end = rank < symbols->table.sorted && !g_str_equal(module, "bpf") &&
                   g_str_equal(module, module_of(text_of(symbols, rank)));
    if (!has_end && address - start >= LAST_FUNCTION_SIZE)
        return false;
    *symbol =
        (ebs_symbol){.start = start, .name = best + 1, .kernel_module = *module ? module : NULL};
    return true;
}

static bool find(ebs_symbols *source, uint64_t address, ebs_symbol *symbol)
{
    kernel_symbols *symbols = (kernel_symbols *)source;
    if (!symbols->opened && !(symbols->lookup = ebs_kernel_lookup_new()))
        symbols->file = fopen(KALLSYMS, "re");
    symbols->opened = true;
    if (symbols->lookup ? !ebs_kernel_lookup_find(symbols->lookup, address, symbol)
                        : !find_in_list(symbols, address, symbol))
        return false;
    ebs_demangle(symbol->name, symbols->name);
    symbol->name = symbols->name->str;
    return true;
}

static void clear(ebs_symbols *source)
{
    kernel_symbols *symbols = (kernel_symbols *)source;
    ebs_kernel_lookup_free(symbols->lookup);
    g_clear_pointer(&symbols->file, fclose);
    ebs_ranges_clear(&symbols->table);
    g_string_free(symbols->texts, TRUE);
    g_string_free(symbols->name, TRUE);
}

ebs_symbols *ebs_symbols_of_kernel(void)
{
    kernel_symbols *symbols = g_new(kernel_symbols, 1);
    *symbols = (kernel_symbols){
        .source = {find, clear, NULL},
        .texts = g_string_new(NULL),
        .name = g_string_new(NULL),
    };
    return &symbols->source;
}

ebs_symbols *ebs_symbols_of_kernel_list(const char *path)
{
    kernel_symbols *symbols = (kernel_symbols *)ebs_symbols_of_kernel();
    symbols->file = fopen(path, "re");
    symbols->opened = true;
    return &symbols->source;
}

bool ebs_kernel_symbols_visible(void)
{
    g_autoptr(FILE) file = fopen(KALLSYMS, "re");
    char line[1024];
    /* Per-CPU variables may come first, and one of them really is at 0. */
    for (int i = 0; file && i < 16 && fgets(line, sizeof line, file); i++)
        if (strtoull(line, NULL, 16))
            return true;
    return false;
}
