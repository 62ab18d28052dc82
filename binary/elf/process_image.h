/* Copies an ELF file out of a process's memory, for when there is no file to open: a library that
 * was deleted, or the vDSO of a 32-bit process. The copy has the code, the call-frame rules, the
 * build ID and the exported symbols; what is never loaded, such as .symtab, is lost. */
#pragma once

#include "binary/elf/mapped_file.h"

/* A descriptor of the copy, or -1. Needs the right to trace the process. */
int ebs_process_image_copy(const ebs_mapped_file *file);
