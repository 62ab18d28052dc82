/* Finds the very file that a process mapped: deleted, replaced or in another mount namespace. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

typedef struct {
    pid_t pid; /* may have ended */
    uint64_t start;
    uint64_t length;
    const char *path; /* as the process saw it, without " (deleted)" */
    uint64_t inode;
    uint64_t generation; /* 0 if not known */
    int64_t mapped_at;   /* CLOCK_REALTIME ns; a file written after this is not the same */
} ebs_mapped_file;

/* A close-on-exec descriptor of that regular file, or -1 and errno. Never blocks on a FIFO, opens a
 * device or returns another file, whatever the process's owner has put in its place. */
int ebs_mapped_file_open(const ebs_mapped_file *file);

/* The same, looking only at its path as another process sees that. */
int ebs_mapped_file_open_in_root_of(const ebs_mapped_file *file, pid_t pid);
