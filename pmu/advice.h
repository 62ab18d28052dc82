/* Why the kernel refused, and what to do about it. `ebs doctor` and `ebs run` share these words. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

/* Each returns a new "cause; remedy" phrase in lower case, with no full stop. */

/* For an `errnum` from opening `attr` on `tid` (-1 for a whole CPU). Covers EMFILE too. */
char *ebs_advice_for_open(const struct perf_event_attr *attr, pid_t tid, int errnum);

char *ebs_advice_for_locked_memory(void);
char *ebs_advice_for_kernel_samples(void);
char *ebs_advice_for_kernel_symbols(void);
char *ebs_advice_for_cpu_wide_events(void);
char *ebs_advice_for_wakers(void);
char *ebs_advice_for_multiplexing(void); /* names the NMI watchdog when it holds a counter */
char *ebs_advice_for_missing_pmu(void);
char *ebs_advice_for_open_files(void);
char *ebs_advice_for_tracepoints(void);
char *ebs_advice_for_filter(void);
char *ebs_advice_for_sample_rate(void);
