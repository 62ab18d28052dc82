#include "binary/elf/plt.h"

/* Linkers lay their stubs out differently, so each stub is decoded, not counted. */

enum {
    MAX_RELOCATIONS = 4 << 20,
    X86_STUB_SIZE = 16,
};

static const struct {
    const char *opcode;
    uint8_t length;
    bool pushes;
} x86_stub_instructions[] = {
    {"\xff\x25", 6, false},         /* jmp *slot(%rip) */
    {"\xf3\x0f\x1e\xfa", 4, false}, /* endbr64 */
    {"\xf2", 1, false},             /* bnd */
    {"\x68", 5, true},              /* push $index */
    {"\xff\x35", 6, true},          /* push got(%rip) */
    {"\x41\x53", 2, true},          /* push %r11 */
    {"\x41\xbb", 6, false},         /* mov $index, %r11d */
};

static void decode_x86(const ebs_elf *elf, const GElf_Shdr *section, uint64_t address,
                       ebs_plt_stub *stub)
{
    uint8_t code[X86_STUB_SIZE + 8] = {0};
    ebs_elf_read_at(elf, section->sh_addr, code, X86_STUB_SIZE);
    /* A bare jump and two bytes of padding, where no lazy binding follows. */
    bool short_stubs = code[0] == 0xff && code[1] == 0x25 && code[6] != 0x68 && code[7] != 0x1f &&
                       (code[8] == 0xff || section->sh_size == 8);
    stub->start = address - (address - section->sh_addr) % (short_stubs ? 8 : X86_STUB_SIZE);
    ebs_elf_read_at(elf, stub->start, code, X86_STUB_SIZE);
    /* The common head is entered with an index already pushed. */
    stub->pushed = code[0] == 0xff && code[1] == 0x35;

    for (size_t at = 0, kind = 0;
         at < X86_STUB_SIZE && kind < G_N_ELEMENTS(x86_stub_instructions);) {
        const char *opcode = x86_stub_instructions[kind].opcode;
        if (memcmp(code + at, opcode, strlen(opcode)) != 0) {
            kind++;
            continue;
        }
        at += x86_stub_instructions[kind].length;
        if (kind == 0 && !stub->slot)
            stub->slot = stub->start + at + (int32_t)ebs_load32(code + at - 4);
        stub->pushed += x86_stub_instructions[kind].pushes && stub->start + at <= address;
        kind = 0;
    }
}

/* [endbr32]; jmp *slot, or jmp *offset(%ebx) where %ebx holds the GOT's address. */
static void decode_i386(const ebs_elf *elf, const GElf_Shdr *section, uint64_t address,
                        ebs_plt_stub *stub)
{
    uint8_t code[X86_STUB_SIZE] = {0};
    stub->start = address - (address - section->sh_addr) % (section->sh_entsize == 8 ? 8 : 16);
    ebs_elf_read_at(elf, stub->start, code, sizeof code);
    const uint8_t *jump = code + (code[0] == 0xf3 ? 4 : 0);
    const GElf_Shdr *got = ebs_elf_section(elf, ".got.plt") ?: ebs_elf_section(elf, ".got");
    if (jump[0] == 0xff && (jump[1] == 0x25 || (jump[1] == 0xa3 && got)))
        stub->slot = (uint32_t)(ebs_load32(jump + 2) + (jump[1] == 0xa3 ? got->sh_addr : 0));
    /* For lazy binding, a stub pushes an index, and the common head pushes once more. */
    uint64_t offset = address - stub->start;
    stub->pushed = address - section->sh_addr < X86_STUB_SIZE && !stub->slot ? 1 + (offset >= 6)
                                                                             : offset >= 11;
}

/* [bti c]; adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; [autia1716]; br x17 */
static void decode_arm64(const ebs_elf *elf, const GElf_Shdr *section, uint64_t address,
                         ebs_plt_stub *stub)
{
    const uint32_t bti = 0xd503245f;
    const uint32_t push_pair = 0xa9bf7bf0; /* stp x16, x30, [sp, -16]! */
    uint64_t first = (MAX(address, section->sh_addr + 24) - 24) & ~UINT64_C(3);
    uint32_t code[10] = {0};
    ebs_elf_read_at(elf, first, code, sizeof code);
    size_t here = (address - first) / 4;
    stub->start = address & ~UINT64_C(3);
    for (size_t i = here + (code[here] == bti) + 1; i-- > 0;) {
        if ((code[i] & 0x9f00001f) != 0x90000010 || (code[i + 1] & 0xffc003ff) != 0xf9400211)
            continue;
        uint64_t pc = first + 4 * i;
        int32_t pages = (int32_t)((code[i] >> 5 & 0x7ffff) << 13 | (code[i] >> 29 & 3) << 11) >> 11;
        stub->slot =
            (pc & ~UINT64_C(0xfff)) + (int64_t)pages * 4096 + (code[i + 1] >> 10 & 0xfff) * 8;
        stub->start = i > 0 && code[i - 1] == bti ? pc - 4 : pc;
        stub->pushed = i > 0 && code[i - 1] == push_pair ? 2 : 0;
        return;
    }
}

bool ebs_plt_find_stub(const ebs_elf *elf, uint64_t address, ebs_plt_stub *stub)
{
    const GElf_Shdr *section = ebs_elf_code_section_at(elf, address);
    const char *name = section ? ebs_elf_section_name(elf, section) : "";
    if (!section || address < section->sh_addr ||
        !(g_str_has_prefix(name, ".plt") || g_str_equal(name, ".iplt")))
        return false;
    *stub = (ebs_plt_stub){0};
    if (elf->header.e_machine == EM_X86_64)
        decode_x86(elf, section, address, stub);
    else if (elf->header.e_machine == EM_386)
        decode_i386(elf, section, address, stub);
    else if (elf->header.e_machine == EM_AARCH64)
        decode_arm64(elf, section, address, stub);
    return stub->start != 0;
}

typedef struct {
    uint64_t symbol;
    uint64_t addend;
} relocation;

/* An entry is two or three words: the place, the symbol above the type, and perhaps an addend. */
static bool find_relocation(const ebs_elf *elf, const GElf_Shdr *section, uint64_t slot,
                            size_t *budget, relocation *found)
{
    size_t word = ebs_elf_word_size(elf);
    size_t step = word * (section->sh_type == SHT_RELA ? 3 : 2);
    uint8_t block[512 * sizeof(Elf64_Rela)];
    for (uint64_t at = 0; at < section->sh_size && *budget; at += sizeof block) {
        size_t size = ebs_elf_read(elf, section->sh_offset + at, block,
                                   MIN(sizeof block, section->sh_size - at));
        for (uint8_t *entry = block; entry + step <= block + size; entry += step) {
            if (ebs_load_word(entry, word) != slot)
                continue;
            *found = (relocation){ebs_load_word(entry + word, word) >> (word == 8 ? 32 : 8), 0};
            if (section->sh_type == SHT_RELA)
                found->addend = ebs_load_word(entry + 2 * word, word);
            else
                ebs_elf_read_at(elf, slot, &found->addend, word);
            return true;
        }
        *budget -= MIN(*budget, sizeof block / step);
    }
    return false;
}

bool ebs_plt_find_target(const ebs_elf *elf, const ebs_plt_stub *stub, char **name,
                         uint64_t *resolver)
{
    size_t budget = stub->slot ? MAX_RELOCATIONS : 0;
    /* Backwards, since the short .rela.plt follows the long .rela.dyn. */
    for (size_t i = elf->section_count; i-- > 0;) {
        const GElf_Shdr *section = &elf->sections[i];
        relocation found;
        if ((section->sh_type != SHT_RELA && section->sh_type != SHT_REL) ||
            !(section->sh_flags & SHF_ALLOC) ||
            !find_relocation(elf, section, stub->slot, &budget, &found))
            continue;
        *name = NULL;
        *resolver = found.addend;
        const GElf_Shdr *symbols = ebs_elf_linked_section(elf, section);
        const GElf_Shdr *strings = symbols ? ebs_elf_linked_section(elf, symbols) : NULL;
        uint8_t symbol[sizeof(Elf64_Sym)];
        size_t size = ebs_elf_symbol_size(elf);
        if (found.symbol && strings &&
            ebs_elf_read(elf, symbols->sh_offset + found.symbol * size, symbol, size) == size)
            *name = ebs_elf_read_string(elf, strings, ebs_elf_decode_symbol(elf, symbol).st_name);
        return true;
    }
    return false;
}
