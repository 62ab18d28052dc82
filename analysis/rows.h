/* A profile's rows in the order of a report, and the figures that are worked out for each. */
#pragma once

#include "analysis/profile.h"

enum {
    EBS_FEWEST_RATIO_SAMPLES = 20 /* of each of its events */
};

typedef struct {
    uint32_t series;  /* gives the order */
    bool any_series;  /* keep rows that have weight in other series only */
    bool by_total;    /* a flat list; a tree's order is given by its direction */
    size_t limit;     /* keep the heaviest rows alone; 0 for all */
    double least_pct; /* keep only rows with at least this share */
} ebs_row_choice;

typedef struct {
    uint32_t node;
    uint32_t group; /* a node */
    uint32_t depth; /* 0 for a root, and in a flat list */
    bool first;     /* among the rows under its parent */
    bool last;
} ebs_row;

/* Of ebs_row: the heaviest first, and a tree depth first. `left_out` may be NULL. */
GArray *ebs_profile_rows(const ebs_profile *profile, const ebs_row_choice *choice,
                         size_t *left_out);

double ebs_profile_pct(const ebs_profile *profile, uint32_t series, uint64_t weight);

/* Half the 95% interval of the node's self share, in points. */
double ebs_profile_error_pct(const ebs_profile *profile, uint32_t node, uint32_t series);

/* NaN where there are too few samples. The node EBS_NONE is the whole profile. */
double ebs_profile_ratio(const ebs_profile *profile, uint32_t node, const ebs_ratio *ratio,
                         bool of_total);

/* The first event's share in user code whose source lines are not known. */
double ebs_profile_pct_without_lines(const ebs_profile *profile);

/* Over the ranks. */
double ebs_profile_mean(const ebs_profile *profile, uint32_t node, uint32_t series, bool of_total);
