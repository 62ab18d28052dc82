/* The parts of an ELF file that may be compressed. */
#pragma once

#include "binary/elf/elf_parts.h"

/* The size of a section's bytes once they are inflated. */
uint64_t ebs_elf_inflated_size(const ebs_elf *elf, const GElf_Shdr *section);

/* A section's bytes, inflated if need be; NULL if they are damaged or more than `limit`. */
GBytes *ebs_elf_load_section(const ebs_elf *elf, const GElf_Shdr *section, size_t limit);

/* The file of function symbols that Fedora and RHEL keep in .gnu_debugdata, or NULL. */
ebs_elf *ebs_elf_mini_debug_file(const ebs_elf *elf);
