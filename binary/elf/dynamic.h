/* What the dynamic loader reads of a file: all that is left when it has no section headers. */
#pragma once

#include "binary/elf/elf_parts.h"

enum {
    EBS_MAX_DYNAMIC_TAGS = 512
};

/* Returns how many there are. */
size_t ebs_elf_dynamic_tags(const ebs_elf *elf, GElf_Dyn tags[EBS_MAX_DYNAMIC_TAGS]);

/* Whether such a tag's value is the address of one of the loader's tables. */
bool ebs_dynamic_tag_is_table(int64_t tag);

/* Gives a file that has no sections those that its segments imply: its code, and its exported
 * symbols with their names. */
void ebs_elf_infer_sections(ebs_elf *elf);
