/* An ELF file, through all that ebs itself parses of one: headers, symbols and their manglings,
 * .gnu_debugdata, compressed sections, call-frame data, instructions, line programs, USDT notes and
 * Go's table. The rest of DWARF is libdw's to parse. */
#include "binary/access/accesses.h"
#include "binary/dwarf/line_table.h"
#include "binary/elf/compression.h"
#include "binary/symbols/lines.h"
#include "binary/symbols/names.h"
#include "binary/symbols/probe_sites.h"
#include "binary/symbols/symbols.h"
#include "binary/unwind/frame_rules.h"
#include "tests/fuzz/fuzz.h"

enum {
    ADDRESSES = 48,
    STACK_START = 1 << 30,
    LARGEST_SECTION = 1 << 20,
};

static const ebs_code *find_code(void *code, uint64_t pc G_GNUC_UNUSED)
{
    return code;
}

static void unwind_at(ebs_code *code, uint64_t pc)
{
    static ebs_unwinder *unwinder;
    unwinder = unwinder ?: ebs_unwinder_new();
    const ebs_abi *abi = code->rules->abi;
    uint64_t registers[EBS_MAX_REGISTERS + 1];
    uint64_t stack[64];
    for (uint64_t mask = abi->sample_mask, i = 0; mask; mask &= mask - 1)
        registers[i++] = abi->sampled[__builtin_ctzll(mask)] == EBS_PC_REGISTER ? pc : STACK_START;
    for (size_t i = 0; i < G_N_ELEMENTS(stack); i++)
        stack[i] = i % 3 ? pc + i : STACK_START + 16 * i;
    ebs_unwind_input input = {registers,       (uint8_t *)stack,
                              sizeof stack,    .find_code = find_code,
                              .context = code, .abi = abi};
    ebs_unwound_frame frames[4];
    ebs_unwind_outcome outcome = ebs_unwind(unwinder, &input, frames, G_N_ELEMENTS(frames));
    REQUIRE(outcome.depth >= 1 && outcome.stack_used <= sizeof stack);
}

static ebs_line_table *read_line_table(const ebs_elf *elf)
{
    const GElf_Shdr *section = ebs_elf_section(elf, ".debug_line");
    g_autoptr(GBytes) bytes = section ? ebs_elf_load_section(elf, section, LARGEST_SECTION) : NULL;
    return bytes ? ebs_line_table_new(elf, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes))
                 : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new(data, size);
    g_autoptr(ebs_elf) elf = ebs_elf_from_bytes(bytes, "/nonexistent/fuzzed");
    const GElf_Shdr *text = elf ? ebs_elf_section(elf, ".text") : NULL;
    if (!text)
        return 0;
    g_autoptr(ebs_symbols) functions = ebs_symbols_of_pair(elf, NULL);
    g_array_unref(ebs_usdt_sites(elf));
    ebs_code code = {.end = UINT64_MAX, .rules = ebs_frame_rules_new(elf)};
    ebs_line_table *table = read_line_table(elf);
    ebs_lines *go_lines = ebs_elf_has_dwarf(elf) ? NULL : ebs_lines_new(elf, NULL);
    g_autoptr(ebs_accesses) accesses = ebs_accesses_new(elf);
    for (uint64_t i = 0; i < ADDRESSES; i++) {
        uint64_t pc = text->sh_addr + text->sh_size * i / ADDRESSES;
        ebs_symbol symbol;
        if (ebs_symbols_find(functions, pc, &symbol) && symbol.name)
            REQUIRE(strlen(symbol.name) < EBS_MAX_NAME + 2 * NAME_MAX);
        if (code.rules->abi)
            unwind_at(&code, pc);
        ebs_access access;
        if (ebs_accesses_last(accesses, &(ebs_registers){.pc = pc, .known = UINT32_MAX}, 0,
                              &access))
            REQUIRE(access.size && (access.loads || access.stores));
        if (table)
            ebs_line_table_find(table, pc, &(uint32_t){0}, &(uint32_t){0});
        ebs_source_place places[4];
        if (go_lines)
            REQUIRE(ebs_lines_find(go_lines, pc, true, places, G_N_ELEMENTS(places)) >= 1);
    }
    ebs_lines_free(go_lines);
    ebs_line_table_free(table);
    ebs_frame_rules_free(code.rules);
    return 0;
}
