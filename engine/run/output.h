/* The result's file: its name, and taking that name without harming what is there. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

typedef struct {
    int fd;
    int folder;      /* held, so that a link put in its place later leads nowhere */
    char *path;      /* NULL until published, if ebs chooses the name */
    char *temporary; /* until published, on a file system where a file must have a name */
    bool published;
    bool is_device; /* such as /dev/null: it cannot be read back */
} ebs_output;

/* Opens a file that only its owner can read, with no name yet. `pattern` is that of -o, or
 * NULL for the next rNNN.ebs. */
ebs_error *ebs_output_new(const char *pattern, ebs_output **out);

/* Gives the file its name. One in the way is kept as FILE.old. */
ebs_error *ebs_output_publish(ebs_output *output);

/* Removes a file that was never published. */
void ebs_output_free(ebs_output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_output, ebs_output_free)
