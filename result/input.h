/* The bytes of a result that is being read: one file, or pieces of several that are read as if they
 * were one. Its size is fixed as the files are opened, however they grow afterwards. Several
 * threads may read it at once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

typedef struct ebs_input ebs_input;

ebs_error *ebs_input_open(const char *path, ebs_input **out);
ebs_input *ebs_input_ref(ebs_input *input);
void ebs_input_unref(ebs_input *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_input, ebs_input_unref)

/* Adds the one file of `next`, from byte `skip` on. */
void ebs_input_append(ebs_input *input, ebs_input *next, uint64_t skip);

/* Closes the last file, to open it again by its name whenever it is needed. That saves a
 * descriptor, but its bytes are missing if it is removed meanwhile. */
void ebs_input_release_last(ebs_input *input);

/* Closes the file that was last opened again in that way. */
void ebs_input_rest(ebs_input *input);

uint64_t ebs_input_size(const ebs_input *input);
unsigned ebs_input_file_count(const ebs_input *input);

/* Whether some ebs was writing the last file when it was opened. */
bool ebs_input_is_being_written(const ebs_input *input);

/* False unless all the bytes are there, in one file. errno is then 0 if no call failed. */
bool ebs_input_read(ebs_input *input, void *bytes, size_t size, uint64_t offset);

/* For messages: "byte 120", or with several files "byte 120 of NAME". */
char *ebs_input_describe_offset(const ebs_input *input, uint64_t offset);

/* For writers: tells readers whether the file is being written. Closing it, or dying, ends that. */
void ebs_mark_being_written(int fd, bool is_written);
