/* The arithmetic of error bars and of significance. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Some samples: the sum of their weights, and of their weights' squares. */
typedef struct {
    double sum;
    double squares;
} ebs_weighed;

/* Half the 95% interval of the share that `part` has in `whole`, as a fraction. */
double ebs_share_error(ebs_weighed part, ebs_weighed whole);

/* The two-sided chance of counts at least this uneven, if each of them falls on the first side
 * with chance `share`. The counts need not be whole. */
double ebs_binomial_p(double first, double second, double share);

/* The two-sided chance of at least `t` in Student's distribution. */
double ebs_student_p(double t, double degrees);

typedef struct {
    double p;
    double least_p; /* the lowest that this test could have given, with the samples it has */
    bool significant;
} ebs_test;

/* Marks tests so that the chance of marking any wrongly is at most `alpha`. */
void ebs_mark_significant(ebs_test *tests, size_t count, double alpha);
