/* A reader looks up lines and inlined functions in the binaries. A container's are gone by then, or
 * are on another machine, so theirs are looked up while recording and kept with the frames. */
#pragma once

#include "engine/recorder/code_file.h"
#include "result/writer.h"

/* For the writing thread, once the file's `naming.elf` is set: opens its symbols and its lines. */
void ebs_kept_lines_begin(ebs_code_file *file);

/* Fills in the frame's `file`, `line` and `inlined`, with texts of the batch. */
void ebs_kept_lines_add(const ebs_code_file *file, ebs_batch *batch, ebs_frame *frame);
