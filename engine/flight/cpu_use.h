/* Tells when CPU use has stayed above a limit for some time: in each fifth of it, so that a short
 * burst on many CPUs does not count. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct ebs_cpu_use ebs_cpu_use;

/* `limit` is a number of busy CPUs. */
ebs_cpu_use *ebs_cpu_use_new(double limit, int64_t length_ns);
void ebs_cpu_use_free(ebs_cpu_use *use);

/* One CPU was busy from `start_ns` to `end_ns`. */
void ebs_cpu_use_add(ebs_cpu_use *use, int64_t start_ns, int64_t end_ns);

/* All use before `until_ns` has been added. Returns true if the limit was passed anew, with the
 * time at which that was so and the mean number of busy CPUs until then. Call it until it is false.
 */
bool ebs_cpu_use_advance(ebs_cpu_use *use, int64_t until_ns, int64_t *at_ns, double *busy);
