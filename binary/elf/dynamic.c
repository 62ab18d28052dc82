#include "binary/elf/dynamic.h"

size_t ebs_elf_dynamic_tags(const ebs_elf *elf, GElf_Dyn tags[EBS_MAX_DYNAMIC_TAGS])
{
    const GElf_Phdr *segment = ebs_elf_segment(elf, PT_DYNAMIC);
    if (!segment)
        return 0;
    uint8_t bytes[EBS_MAX_DYNAMIC_TAGS * sizeof *tags];
    size_t word = ebs_elf_word_size(elf);
    size_t size = ebs_elf_read(elf, segment->p_offset, bytes,
                               MIN(2 * word * EBS_MAX_DYNAMIC_TAGS, segment->p_filesz));
    size_t count = 0;
    for (size_t at = 0; at + 2 * word <= size && ebs_load_word(bytes + at, word); at += 2 * word)
        tags[count++] = (GElf_Dyn){(int64_t)ebs_load_word(bytes + at, word),
                                   {ebs_load_word(bytes + at + word, word)}};
    return count;
}

bool ebs_dynamic_tag_is_table(int64_t tag)
{
    return tag == DT_SYMTAB || tag == DT_STRTAB || tag == DT_HASH || tag == DT_GNU_HASH ||
           tag == DT_VERSYM || tag == DT_VERDEF || tag == DT_VERNEED || tag == DT_RELA ||
           tag == DT_REL || tag == DT_JMPREL;
}

static uint64_t offset_of(const ebs_elf *elf, uint64_t address)
{
    for (size_t i = 0; i < elf->segment_count; i++) {
        const GElf_Phdr *segment = &elf->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment->p_offset + (address - segment->p_vaddr);
    }
    return elf->size;
}

static void add_symbol_table(ebs_elf *elf)
{
    GElf_Dyn tags[EBS_MAX_DYNAMIC_TAGS];
    size_t count = ebs_elf_dynamic_tags(elf, tags);
    uint64_t values[DT_STRSZ + 1] = {0};
    for (size_t i = 0; i < count; i++)
        if ((uint64_t)tags[i].d_tag < G_N_ELEMENTS(values))
            values[tags[i].d_tag] = tags[i].d_un.d_val;
    /* No tag gives the symbol table's size, but linkers put another table right after it. */
    uint64_t start = values[DT_SYMTAB];
    uint64_t end = UINT64_MAX;
    for (size_t i = 0; i < count; i++)
        if (ebs_dynamic_tag_is_table(tags[i].d_tag) && tags[i].d_un.d_ptr > start)
            end = MIN(end, tags[i].d_un.d_ptr);
    if (!start || end == UINT64_MAX)
        return;
    uint32_t strings = elf->section_count++;
    elf->sections[strings] = (GElf_Shdr){.sh_type = SHT_STRTAB,
                                         .sh_offset = offset_of(elf, values[DT_STRTAB]),
                                         .sh_size = values[DT_STRSZ]};
    elf->sections[elf->section_count++] = (GElf_Shdr){.sh_type = SHT_DYNSYM,
                                                      .sh_offset = offset_of(elf, start),
                                                      .sh_size = end - start,
                                                      .sh_link = strings};
}

void ebs_elf_infer_sections(ebs_elf *elf)
{
    static const char names[] = "\0.text";
    elf->sections_inferred = true;
    elf->section_names = g_memdup2(names, sizeof names);
    elf->section_names_size = sizeof names;
    elf->sections = g_renew(GElf_Shdr, elf->sections, elf->segment_count + 2);
    for (size_t i = 0; i < elf->segment_count; i++) {
        const GElf_Phdr *segment = &elf->segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            elf->sections[elf->section_count++] = (GElf_Shdr){
                .sh_name = 1,
                .sh_type = SHT_PROGBITS,
                .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                .sh_addr = segment->p_vaddr,
                .sh_offset = segment->p_offset,
                .sh_size = segment->p_filesz,
            };
    }
    add_symbol_table(elf);
}
