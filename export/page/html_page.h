/* What the parts of the page's export share. viewer/recording.js describes what they write. */
#pragma once

#include "export/events.h"
#include "export/page/html_data.h"

/* The document up to its data, with the viewer's code and styles; and its end. */
void ebs_html_begin_document(FILE *out);
void ebs_html_end_document(FILE *out);

/* The stacks of all results as one tree of functions, inlined ones included. */
typedef struct ebs_html_stacks ebs_html_stacks;

ebs_html_stacks *ebs_html_stacks_new(FILE *out, const ebs_export_request *request);
/* Chooses the result whose stacks are asked for from here on. */
void ebs_html_stacks_use(ebs_html_stacks *stacks, const ebs_result *result);
bool ebs_html_stacks_keep(ebs_html_stacks *stacks, const ebs_weight *weight);
/* For EBS_NONE, the node that stands for time in `state` with no stack. */
uint32_t ebs_html_node(ebs_html_stacks *stacks, uint32_t stack, ebs_span_kind state);
/* Writes what is left. */
void ebs_html_stacks_free(ebs_html_stacks *stacks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_html_stacks, ebs_html_stacks_free)

/* One result on its way into the page. */
typedef struct {
    const ebs_view *view;
    ebs_html_stacks *stacks;
    uint32_t index;
    uint32_t first_thread; /* the page's number for its thread 0 */
} ebs_html_result;

/* The sampled time that the filters select, in the result's own time. */
ebs_window ebs_html_range(const ebs_view *view);

/* What was recorded and lost, and the threads. */
json_t *ebs_html_describe(const ebs_html_result *part);

/* The keys of the page's table. */
json_t *ebs_html_keys(const ebs_selection *selection);

/* For each key that depends on the thread or result alone, the label of each. */
json_t *ebs_html_key_labels(const ebs_view *view);

/* How much is given up to keep a page small. */
typedef struct {
    bool thinned;
    uint64_t samples_per_row;
    uint64_t switches_per_row;
    int64_t shortest_span_ns; /* shorter ones are summed */
    int64_t merged_step_ns;   /* to which the times of merged samples are rounded; or 0 */
} ebs_html_detail;

ebs_error *ebs_html_choose_detail(ebs_selection *selection, uint64_t limit, ebs_html_detail *detail,
                                  ebs_notices *notices);

ebs_html_table *ebs_html_span_table(FILE *out);
void ebs_html_add_spans(ebs_html_table *table, const ebs_html_result *part,
                        const ebs_html_detail *detail);

/* `event` is its index in the page's list of events. */
ebs_html_table *ebs_html_weight_table(FILE *out, size_t event);
void ebs_html_add_weights(ebs_html_table *table, const ebs_html_result *part, const char *event,
                          const ebs_html_detail *detail);

ebs_html_table *ebs_html_region_table(FILE *out);
/* Also writes the result's names of regions to `out`. */
void ebs_html_add_regions(ebs_html_table *table, const ebs_html_result *part, FILE *out,
                          ebs_notices *notices);

ebs_html_table *ebs_html_history_table(FILE *out);
void ebs_html_add_history(ebs_html_table *table, const ebs_html_result *part);

/* Adds to the result's warnings where the path's end was in doubt. */
void ebs_html_put_path(FILE *out, const ebs_html_result *part, const ebs_html_detail *detail);
