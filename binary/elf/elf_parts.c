#include "binary/elf/elf_parts.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum {
    USUAL_NAME = 256,
    MAX_SYMBOLS = 8 << 20,
    LONGEST_NAME = 1000000,
};

size_t ebs_elf_read(const ebs_elf *elf, uint64_t offset, void *buffer, size_t size)
{
    if (offset >= elf->size)
        return 0;
    size = MIN(size, elf->size - offset);
    if (elf->memory) {
        memcpy(buffer, elf->memory + offset, size);
        return size;
    }
    ssize_t length = TEMP_FAILURE_RETRY(pread(elf->fd, buffer, size, (off_t)offset));
    return length > 0 ? (size_t)length : 0;
}

size_t ebs_elf_read_at(const ebs_elf *elf, uint64_t address, void *buffer, size_t size)
{
    for (size_t i = 0; i < elf->segment_count; i++) {
        const GElf_Phdr *segment = &elf->segments[i];
        uint64_t within = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && within < segment->p_filesz)
            return ebs_elf_read(elf, segment->p_offset + within, buffer,
                                MIN(size, segment->p_filesz - within));
    }
    return 0;
}

void *ebs_elf_load(const ebs_elf *elf, uint64_t offset, uint64_t size, size_t limit)
{
    if (size > limit || size > elf->size)
        return NULL;
    g_autofree char *bytes = g_malloc(size + 1);
    bytes[size] = '\0';
    return ebs_elf_read(elf, offset, bytes, size) == size ? g_steal_pointer(&bytes) : NULL;
}

char *ebs_elf_read_string(const ebs_elf *elf, const GElf_Shdr *table, uint64_t offset)
{
    size_t room = offset < table->sh_size ? MIN(LONGEST_NAME, table->sh_size - offset) : 0;
    char *text = NULL;
    for (size_t asked = USUAL_NAME;; asked *= 16) {
        text = g_realloc(text, asked + 1);
        size_t length = ebs_elf_read(elf, table->sh_offset + offset, text, MIN(room, asked));
        text[length] = '\0';
        if (strlen(text) < asked)
            return text;
    }
}

const GElf_Phdr *ebs_elf_segment(const ebs_elf *elf, uint32_t type)
{
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].p_type == type)
            return &elf->segments[i];
    return NULL;
}

const char *ebs_elf_section_name(const ebs_elf *elf, const GElf_Shdr *section)
{
    return section->sh_name < elf->section_names_size ? elf->section_names + section->sh_name : "";
}

const GElf_Shdr *ebs_elf_section(const ebs_elf *elf, const char *name)
{
    for (size_t i = 0; i < elf->section_count; i++) {
        const GElf_Shdr *section = &elf->sections[i];
        if (section->sh_type != SHT_NOBITS && g_str_equal(ebs_elf_section_name(elf, section), name))
            return section;
    }
    return NULL;
}

const GElf_Shdr *ebs_elf_section_of_type(const ebs_elf *elf, uint32_t type)
{
    for (size_t i = 0; i < elf->section_count; i++)
        if (elf->sections[i].sh_type == type)
            return &elf->sections[i];
    return NULL;
}

const GElf_Shdr *ebs_elf_linked_section(const ebs_elf *elf, const GElf_Shdr *section)
{
    return section->sh_link < elf->section_count ? &elf->sections[section->sh_link] : NULL;
}

const GElf_Shdr *ebs_elf_code_section_at(const ebs_elf *elf, uint64_t address)
{
    for (size_t i = 0; i < elf->section_count; i++) {
        const GElf_Shdr *section = &elf->sections[i];
        if (section->sh_flags & SHF_EXECINSTR && address - section->sh_addr < section->sh_size)
            return section;
    }
    return NULL;
}

char *ebs_build_id_text(const uint8_t *bytes, size_t size)
{
    char *text = g_malloc0(2 * size + 1);
    for (size_t i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    return text;
}

size_t ebs_elf_symbol_size(const ebs_elf *elf)
{
    return ebs_elf_is_64_bit(elf) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

GElf_Sym ebs_elf_decode_symbol(const ebs_elf *elf, const uint8_t *bytes)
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

ebs_elf_symbols ebs_elf_find_symbols(const ebs_elf *elf, uint32_t type)
{
    const GElf_Shdr *entries = ebs_elf_section_of_type(elf, type);
    return (ebs_elf_symbols){elf, entries, entries ? ebs_elf_linked_section(elf, entries) : NULL};
}

void ebs_elf_each_symbol(const ebs_elf_symbols *symbols,
                         void (*visit)(void *context, const GElf_Sym *symbol), void *context)
{
    if (!symbols->strings)
        return;
    size_t step = ebs_elf_symbol_size(symbols->elf);
    uint64_t size = MIN(symbols->entries->sh_size, MAX_SYMBOLS * step);
    uint8_t block[1024 * sizeof(Elf64_Sym)];
    for (uint64_t at = 0; at < size; at += sizeof block) {
        size_t length = ebs_elf_read(symbols->elf, symbols->entries->sh_offset + at, block,
                                     MIN(sizeof block, size - at));
        for (size_t i = 0; i + step <= length; i += step) {
            GElf_Sym symbol = ebs_elf_decode_symbol(symbols->elf, block + i);
            visit(context, &symbol);
        }
    }
}
