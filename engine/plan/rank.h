/* This process's place in an MPI or Slurm job, from its environment. */
#pragma once

#include <stdbool.h>

typedef struct {
    int rank;        /* -1 outside a job */
    bool has_peers;  /* other ranks run the same command */
    const char *job; /* empty if there is none */
} ebs_rank;

ebs_rank ebs_rank_detect(void);
