/* --thread and --pid: which of a result's threads they mean. */
#pragma once

#include "result/reader.h"

typedef struct ebs_thread_filter ebs_thread_filter;

/* Either list may be NULL, and its entries may hold commas. */
ebs_error *ebs_thread_filter_new(char *const *threads, char *const *pids,
                                 ebs_thread_filter **filter);
void ebs_thread_filter_free(ebs_thread_filter *filter);

/* By thread ID: whether it is chosen. The caller frees it. */
bool *ebs_thread_filter_apply(const ebs_thread_filter *filter, const ebs_result *result);

/* Notes which words match in `result`, and what else the user could have typed. */
void ebs_thread_filter_survey(ebs_thread_filter *filter, const ebs_result *result);

/* An error if some word matched nothing in the results surveyed so far. */
ebs_error *ebs_thread_filter_check(const ebs_thread_filter *filter);
