/* Decodes a code object's line table, in the two forms that CPython has had since 3.10. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* `offset` counts bytes of bytecode. An instruction with no line of its own gets the line before.
 */
int64_t ebs_python_line_3_10(GBytes *table, int64_t first_line, int64_t offset);
int64_t ebs_python_line_3_11(GBytes *table, int64_t first_line, int64_t offset);
