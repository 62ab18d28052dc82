/* Fetches files by build ID from the servers in DEBUGINFOD_URLS. Without it, nothing is loaded or
 * asked, and everything is NULL. */
#pragma once

#include "binary/elf/elf_file.h"

typedef enum {
    EBS_DEBUGINFOD_DEBUG_FILE,
    EBS_DEBUGINFOD_BINARY,
} ebs_debuginfod_part;

ebs_elf *ebs_debuginfod_find(ebs_debuginfod_part part, const char *build_id);

/* The path of a local copy of a source file, which is named as the compiler knew it. */
char *ebs_debuginfod_find_source(const char *build_id, const char *path);

/* Whether DEBUGINFOD_URLS is set, but the client library is not installed. */
bool ebs_debuginfod_is_missing(void);
