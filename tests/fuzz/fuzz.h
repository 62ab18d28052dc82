/* What the libFuzzer targets share. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) g_assert(condition)

static inline char *input_text(const uint8_t *data, size_t size)
{
    return g_strndup(size ? (const char *)data : "", size);
}

/* Frees `error`, which must say something. */
static inline gboolean succeeds(ebs_error *error)
{
    if (!error)
        return TRUE;
    REQUIRE(error->message && *error->message);
    ebs_error_free(error);
    return FALSE;
}
