/* A live process's mappings, from /proc/PID/maps. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define EBS_DELETED_SUFFIX " (deleted)"

typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint64_t device;
    uint64_t inode;      /* 0 if it maps no file */
    uint32_t protection; /* PROT_READ, PROT_WRITE and PROT_EXEC */
    bool shared;
    char *path;
} ebs_process_map;

/* Of ebs_process_map, by address. Empty if the process has ended or is not ours to see. */
GArray *ebs_process_maps_read(pid_t pid);

/* The mapping of the start of the file that `maps[index]` maps, or NULL. */
const ebs_process_map *ebs_process_maps_file_start(const GArray *maps, guint index);
