/* Tells apart the static functions, or variables, that share a name within one file. They are told
 * by their source files and not by their addresses, so that their names hold from build to build.
 */
#pragma once

#include "binary/elf/elf_parts.h"

typedef struct ebs_namesakes ebs_namesakes;

/* Goes through all symbols of `type` (STT_FUNC or STT_OBJECT) and their names. */
ebs_namesakes *ebs_namesakes_new(const ebs_elf_symbols *symbols, int type);
void ebs_namesakes_free(ebs_namesakes *namesakes);

/* Adds " [parser.c]" to `name` if the local symbol at `start`, whose st_name is `name_offset`, has
 * a namesake. Those whose files have one name as well are numbered: " [util.c #2]". */
void ebs_namesakes_qualify(const ebs_namesakes *namesakes, uint64_t start, uint32_t name_offset,
                           GString *name);
