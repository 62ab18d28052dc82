#include "binary/symbols/probe_sites.h"

#include <inttypes.h>

#include "binary/elf/compression.h"
#include "binary/elf/debug_file.h"
#include "binary/symbols/names.h"
#include "binary/symbols/symbols.h"

enum {
    LARGEST_TABLE = 1 << 30,
    NT_STAPSDT = 3,
    NOTE_HEADER = 12,
};

static void clear_site(void *data)
{
    g_free(((ebs_probe_site *)data)->name);
    g_free(((ebs_probe_site *)data)->symbol);
}

static GArray *new_sites(void)
{
    GArray *sites = g_array_new(FALSE, FALSE, sizeof(ebs_probe_site));
    g_array_set_clear_func(sites, clear_site);
    return sites;
}

/* 0 unless a segment with these permissions loads the address from the file. */
static uint64_t file_offset(const ebs_elf *elf, uint64_t address, uint32_t permissions)
{
    for (size_t i = 0; i < elf->segment_count; i++) {
        const GElf_Phdr *segment = &elf->segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & permissions &&
            address - segment->p_vaddr < segment->p_filesz)
            return address - segment->p_vaddr + segment->p_offset;
    }
    return 0;
}

/* A clone such as parse.isra.0 is called in its function's place. The pieces parse.part.0 and
 * parse.cold are reached from the function itself, whose calls they would count again. */
static size_t length_without_clone_suffix(const char *symbol)
{
    static const char *const suffixes[] = {".isra.", ".constprop.", ".lto_priv.", ".llvm."};
    size_t length = strlen(symbol);
    if (strstr(symbol, ".part.") || strstr(symbol, ".cold"))
        return length;
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        const char *suffix = strstr(symbol, suffixes[i]);
        length = suffix ? MIN(length, (size_t)(suffix - symbol)) : length;
    }
    return length;
}

typedef struct {
    const ebs_elf *elf;
    const char *strings;
    uint64_t strings_size;
    GArray *sites;
} symbol_reader;

static void add_function(void *context, const GElf_Sym *entry)
{
    const symbol_reader *reader = context;
    int type = GELF_ST_TYPE(entry->st_info);
    uint64_t offset = file_offset(reader->elf, entry->st_value, PF_X);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || entry->st_shndx == SHN_UNDEF || !offset ||
        entry->st_name >= reader->strings_size)
        return;
    const char *symbol = reader->strings + entry->st_name;
    g_autofree char *original = g_strndup(symbol, length_without_clone_suffix(symbol));
    GString *name = g_string_new(NULL);
    ebs_demangle(original, name);
    ebs_probe_site site = {.name = g_string_free(name, FALSE),
                           .symbol = g_strdup(symbol),
                           .offset = offset,
                           .is_indirect = type == STT_GNU_IFUNC};
    g_array_append_val(reader->sites, site);
}

static void add_functions(GArray *sites, const ebs_elf *elf, const ebs_elf *file, uint32_t type)
{
    ebs_elf_symbols table = file ? ebs_elf_find_symbols(file, type) : (ebs_elf_symbols){0};
    g_autofree char *strings = table.strings ? ebs_elf_load(file, table.strings->sh_offset,
                                                            table.strings->sh_size, LARGEST_TABLE)
                                             : NULL;
    if (strings)
        ebs_elf_each_symbol(&table, add_function,
                            &(symbol_reader){elf, strings, table.strings->sh_size, sites});
}

GArray *ebs_function_sites(const ebs_elf *elf)
{
    GArray *sites = new_sites();
    add_functions(sites, elf, elf, SHT_SYMTAB);
    if (!sites->len) {
        g_autoptr(ebs_elf) debug_file =
            ebs_debug_file_of(elf, NULL) ?: ebs_elf_mini_debug_file(elf);
        add_functions(sites, elf, debug_file, SHT_SYMTAB);
    }
    add_functions(sites, elf, elf, SHT_DYNSYM);
    return sites;
}

GArray *ebs_function_site_at(ebs_elf *elf, uint64_t address)
{
    GArray *sites = new_sites();
    g_autoptr(ebs_symbols) symbols = ebs_symbols_of_elf(elf, NULL);
    ebs_symbol function;
    ebs_probe_site site = {.offset = file_offset(elf, address, PF_X)};
    if (site.offset && ebs_symbols_find(symbols, address, &function) && function.start == address) {
        site.name = g_strdup_printf("0x%" PRIx64, address);
        site.symbol = g_strdup(site.name);
        g_array_append_val(sites, site);
    }
    return sites;
}

/* A note holds three addresses: of the site, of the section .stapsdt.base, and of the semaphore.
 * The second tells how far a prelinker has moved the others. The provider and the name follow. */
static void add_usdt(GArray *sites, const ebs_elf *elf, const char *note, size_t size)
{
    size_t word = ebs_elf_word_size(elf);
    if (size <= 3 * word || note[size - 1])
        return;
    const char *provider = note + 3 * word, *name = provider + strlen(provider) + 1;
    const GElf_Shdr *base = ebs_elf_section(elf, ".stapsdt.base");
    uint64_t moved = base ? base->sh_addr - ebs_load_word(note + word, word) : 0;
    uint64_t semaphore = ebs_load_word(note + 2 * word, word);
    ebs_probe_site site = {
        .offset = file_offset(elf, ebs_load_word(note, word) + moved, PF_X),
        .semaphore = semaphore ? file_offset(elf, semaphore + moved, PF_W) : 0,
    };
    if (!site.offset || name >= note + size)
        return;
    site.name = g_strconcat(provider, ":", name, NULL);
    site.symbol = g_strdup(site.name);
    g_array_append_val(sites, site);
}

static uint64_t padded(uint64_t size)
{
    return (size + 3) & ~UINT64_C(3);
}

GArray *ebs_usdt_sites(const ebs_elf *elf)
{
    GArray *sites = new_sites();
    const GElf_Shdr *section = ebs_elf_section(elf, ".note.stapsdt");
    g_autofree char *notes =
        section ? ebs_elf_load(elf, section->sh_offset, section->sh_size, LARGEST_TABLE) : NULL;
    for (uint64_t at = 0; notes && at + NOTE_HEADER <= section->sh_size;) {
        uint64_t start = at + NOTE_HEADER + padded(ebs_load32(notes + at));
        uint64_t size = ebs_load32(notes + at + 4);
        if (start + size <= section->sh_size && ebs_load32(notes + at + 8) == NT_STAPSDT)
            add_usdt(sites, elf, notes + start, size);
        at = start + padded(size);
    }
    return sites;
}
