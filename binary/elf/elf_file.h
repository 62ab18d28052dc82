/* One ELF file. Nothing in it is trusted, and it is read, not mapped, since its owner may cut it
 * short at any time. An ebs_elf and all that is made from it belong to one thread at a time;
 * several may share a descriptor. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

typedef struct ebs_elf ebs_elf;

/* Borrows `fd`, which must outlive the ebs_elf. `path` is where debug links are looked for. */
ebs_error *ebs_elf_open(int fd, const char *path, ebs_elf **elf);

/* This process's vDSO, which all 64-bit processes of this kernel share. */
ebs_error *ebs_elf_open_vdso(ebs_elf **elf);

void ebs_elf_free(ebs_elf *elf);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_elf, ebs_elf_free)

/* In hexadecimal; empty if the file has none. */
const char *ebs_elf_build_id(const ebs_elf *elf);

/* For an executable mapping of `length` bytes at `start`, from `file_offset`: the amount to take
 * from a run-time address to get the address in the file's own tables. */
bool ebs_elf_load_bias(const ebs_elf *elf, uint64_t start, uint64_t length, uint64_t file_offset,
                       uint64_t *bias);
