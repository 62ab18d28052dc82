/* Finds separate debug files. */
#pragma once

#include "binary/elf/elf_file.h"

#define EBS_SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

/* A build ID becomes part of paths and URLs, and may come from a damaged result. */
static inline bool ebs_build_id_is_valid(const char *build_id)
{
    return strlen(build_id) >= 4 && !build_id[strspn(build_id, "0123456789abcdef")];
}

/* The debug file of `elf`, by build ID or debug link, or NULL. `search_paths` may be NULL. */
ebs_elf *ebs_debug_file_of(const ebs_elf *elf, const char *const *search_paths);

/* The same within a container, whose root is the folder `root`. */
ebs_elf *ebs_debug_file_in_root(const ebs_elf *elf, int root);

/* The same by build ID alone, for when the binary itself is gone. */
ebs_elf *ebs_debug_file_by_id(const char *build_id, const char *const *search_paths);

/* The ELF file at `path`, if it has that build ID; any will do if `build_id` is empty. The user
 * chose the place, so links are followed. */
ebs_elf *ebs_elf_with_id(const char *path, const char *build_id);

/* The same for a path that is written in a result or in another file. */
ebs_elf *ebs_elf_with_id_safely(const char *path, const char *build_id);
