/* Finds what a runtime's file exports. Even a stripped file keeps these symbols. */
#pragma once

#include "runtime/language.h"

typedef struct {
    const char *name;
    uint64_t address; /* in the process; 0 if the file does not define it */
    uint64_t size;
} ebs_export;

void ebs_find_exports(const ebs_runtime_image *image, ebs_export *wanted, size_t count);

/* The first bytes of an exported variable, as the file has them. */
bool ebs_read_export(const ebs_runtime_image *image, const ebs_export *variable, void *buffer,
                     size_t size);
