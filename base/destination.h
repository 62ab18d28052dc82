/* Where text that the user has named a place for goes: a new file, a pipe, a device, or with "-"
 * standard output. */
#pragma once

#include "base/new_file.h"

typedef struct {
    FILE *stream;
    char *shown; /* what messages call it */
    ebs_new_file file;
    char *name; /* that the file is still to get, or NULL */
} ebs_destination;

#define EBS_NO_DESTINATION ((ebs_destination){.file = EBS_NO_NEW_FILE})

/* A file replaces what has its name when it is finished, or at once if it grows. */
ebs_error *ebs_destination_open(ebs_destination *destination, const char *path,
                                ebs_new_file_flags flags);

/* Checks that all was written, and publishes a file. */
ebs_error *ebs_destination_finish(ebs_destination *destination);

void ebs_destination_clear(ebs_destination *destination);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_destination, ebs_destination_clear)
