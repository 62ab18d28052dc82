/* The result's file: its name, and taking that name without harming what is there. */
#pragma once

#include <stdbool.h>

#include <sys/types.h>

#include "base/new_file.h"
#include "base/notices.h"

typedef struct {
    ebs_new_file file;
    char *path;        /* NULL until published, if ebs chooses the name */
    ino_t predecessor; /* the file that had the name when this one was opened, or 0 */
    bool published;
    bool is_device; /* such as /dev/null: it cannot be read back */
} ebs_output;

/* Opens a file that only its owner can read, with no name yet. `pattern` is that of -o, or
 * NULL for the next rNNN.ebs. */
ebs_error *ebs_output_new(const char *pattern, ebs_output **out);

/* Gives the file its name. An earlier result is kept as FILE.old. If another run is writing to that
 * name, this one takes FILE-2.ebs or the like, with a notice. */
ebs_error *ebs_output_publish(ebs_output *output, ebs_notices *notices);

/* Removes a file that was never published. */
void ebs_output_free(ebs_output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_output, ebs_output_free)

/* The folder of a run with --keep or --rotate. */
typedef struct {
    int fd; /* -1 if there is none */
    char *path;
    bool is_new;
} ebs_output_folder;

/* Makes it unless it is there. `pattern` is as above; ranks may share one folder. */
ebs_error *ebs_output_folder_open(const char *pattern, ebs_output_folder *folder);

/* Removes a new folder that is still empty. */
void ebs_output_folder_close(ebs_output_folder *folder);
