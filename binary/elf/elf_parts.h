/* The inside of an ebs_elf, for the rest of binary/ and for the disassembler. */
#pragma once

#include <gelf.h>

#include "binary/elf/elf_file.h"

#define EBS_VDSO_PATH "[vdso]"

struct ebs_elf {
    int fd; /* -1 if it is in `memory` */
    bool owns_fd;
    const uint8_t *memory;
    GBytes *owned_memory;
    uint64_t size;
    char *path;
    char *build_id;
    GElf_Ehdr header;
    GElf_Phdr *segments;
    size_t segment_count;
    GElf_Shdr *sections;
    size_t section_count;
    bool sections_inferred; /* the file has none, so its symbols' section numbers mean nothing */
    char *section_names;
    size_t section_names_size;
};

/* Takes over `fd`, which may be -1. NULL if it is no ELF file. */
ebs_elf *ebs_elf_adopt(int fd, const char *path);

/* Keeps a reference to `bytes`. NULL if they are no ELF file. */
ebs_elf *ebs_elf_from_bytes(GBytes *bytes, const char *path);

/* Reads up to `size` bytes and returns how many there were. */
size_t ebs_elf_read(const ebs_elf *elf, uint64_t offset, void *buffer, size_t size);

/* The same, by an address in the file's own tables. */
size_t ebs_elf_read_at(const ebs_elf *elf, uint64_t address, void *buffer, size_t size);

/* Exactly `size` bytes and then a NUL, or NULL if they are not there or more than `limit`. */
void *ebs_elf_load(const ebs_elf *elf, uint64_t offset, uint64_t size, size_t limit);

/* A text from a string table; empty if it is not there. */
char *ebs_elf_read_string(const ebs_elf *elf, const GElf_Shdr *table, uint64_t offset);

/* These return NULL if there is none; a section whose bytes were stripped counts as none. */
const GElf_Phdr *ebs_elf_segment(const ebs_elf *elf, uint32_t type);
const GElf_Shdr *ebs_elf_section(const ebs_elf *elf, const char *name);
const GElf_Shdr *ebs_elf_section_of_type(const ebs_elf *elf, uint32_t type);
const GElf_Shdr *ebs_elf_linked_section(const ebs_elf *elf, const GElf_Shdr *section);
const GElf_Shdr *ebs_elf_code_section_at(const ebs_elf *elf, uint64_t address);

const char *ebs_elf_section_name(const ebs_elf *elf, const GElf_Shdr *section);

/* An entry of a symbol table, whose size and layout depend on the file's class. */
size_t ebs_elf_symbol_size(const ebs_elf *elf);
GElf_Sym ebs_elf_decode_symbol(const ebs_elf *elf, const uint8_t *bytes);

/* A symbol table and its names. */
typedef struct {
    const ebs_elf *elf;
    const GElf_Shdr *entries;
    const GElf_Shdr *strings; /* NULL if the file has no such table */
} ebs_elf_symbols;

/* `type` is SHT_SYMTAB or SHT_DYNSYM. */
ebs_elf_symbols ebs_elf_find_symbols(const ebs_elf *elf, uint32_t type);
void ebs_elf_each_symbol(const ebs_elf_symbols *symbols,
                         void (*visit)(void *context, const GElf_Sym *symbol), void *context);

char *ebs_build_id_text(const uint8_t *bytes, size_t size);

static inline bool ebs_elf_has_dwarf(const ebs_elf *elf)
{
    return ebs_elf_section(elf, ".debug_info") || ebs_elf_section(elf, ".zdebug_info");
}

static inline bool ebs_elf_is_64_bit(const ebs_elf *elf)
{
    return elf->header.e_ident[EI_CLASS] == ELFCLASS64;
}

static inline size_t ebs_elf_word_size(const ebs_elf *elf)
{
    return ebs_elf_is_64_bit(elf) ? 8 : 4;
}

static inline bool ebs_elf_is_vdso(const ebs_elf *elf)
{
    return g_str_equal(elf->path, EBS_VDSO_PATH);
}

/* Little-endian values at any alignment. */
static inline uint32_t ebs_load32(const void *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline uint64_t ebs_load64(const void *bytes)
{
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline uint64_t ebs_load_word(const void *bytes, size_t word_size)
{
    return word_size == 8 ? ebs_load64(bytes) : ebs_load32(bytes);
}
