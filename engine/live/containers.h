/* Reaches the files of processes that have a root or mounts of their own. For one thread only. */
#pragma once

#include <stdbool.h>

#include "binary/elf/mapped_file.h"

/* A short process may be gone before its mappings are read, and its root with it. So one process of
 * each container is remembered, whose root can stand in. */
void ebs_containers_note_process(pid_t pid);

/* As ebs_mapped_file_open, through the roots of those processes. */
int ebs_containers_open(const ebs_mapped_file *file);

/* Whether `fd`, which the task has mapped from `path`, can be found only while its container lasts.
 * If so, `*debug_fd` is the file's debug file in the container, or -1. */
bool ebs_containers_hold(pid_t tid, const char *path, int fd, int *debug_fd);
