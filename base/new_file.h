/* The one way in which ebs makes a file. The file has no name until it is published, so a failure
 * or a signal leaves nothing behind, and nothing that already has the name is written into. Under
 * sudo it belongs to the user who called sudo, and is private. */
#pragma once

#include <stdio.h>

#include "base/error.h"

typedef struct {
    int fd;          /* for reading and writing */
    int folder;      /* held, so that a link put in its place later leads nowhere */
    char *temporary; /* its name until it is published, on a file system that demands one */
} ebs_new_file;

#define EBS_NO_NEW_FILE ((ebs_new_file){.fd = -1, .folder = -1})

typedef enum {
    EBS_FILE_GROWS = 1 << 0,  /* it will be written to after it has been published */
    EBS_FILE_SHARED = 1 << 1, /* the umask decides who can read it; otherwise only its owner can */
} ebs_new_file_flags;

/* What publishing does with a file that has the name already. */
typedef enum {
    EBS_IF_TAKEN_FAIL, /* with EEXIST; atomic on shared file systems too */
    EBS_IF_TAKEN_REPLACE,
    EBS_IF_TAKEN_KEEP_OLD, /* as NAME.old, in place of an earlier one */
} ebs_if_taken;

#define EBS_OLD_SUFFIX ".old"

/* These return 0, or an errno for ebs_locate_strerror. `name` is a name in the file's folder. */
int ebs_new_file_open(ebs_new_file *file, const char *folder, ebs_new_file_flags flags);
int ebs_new_file_open_in(ebs_new_file *file, int folder, ebs_new_file_flags flags);
int ebs_new_file_publish(ebs_new_file *file, const char *name, ebs_if_taken if_taken);

/* Closes the file, which is gone unless it was published. */
void ebs_new_file_clear(ebs_new_file *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_new_file, ebs_new_file_clear)

/* As ebs_locate, but makes the folder and its parents where they are missing. */
int ebs_locate_or_make_folder(const char *path);

/* Writes the bytes from `*done` on, and counts them there, so that a failed call can be repeated.
 * Returns 0 or an errno. */
int ebs_write_rest(int fd, const void *bytes, size_t size, size_t *done);

/* Flushes `stream`. Fails if anything that was ever written to it was refused. */
ebs_error *ebs_stream_check(FILE *stream, const char *name);

/* A file with no name under $TMPDIR, to write and read back. NULL, with errno set, on failure. */
FILE *ebs_temporary_file(void);
