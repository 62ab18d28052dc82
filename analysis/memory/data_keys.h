/* The keys that group samples by the data that they touched, for the table in analysis/keys.c. */
#pragma once

#include "analysis/keys.h"

void *ebs_open_data_key(const ebs_key_context *context);
void ebs_close_data_key(void *state);
uint64_t ebs_data_value(const ebs_key_context *context, const ebs_weight *weight);
void ebs_label_data(const ebs_key_context *context, const ebs_weight *weight, ebs_label *label);

void *ebs_open_cache_line_key(const ebs_key_context *context);
uint64_t ebs_cache_line_value(const ebs_key_context *context, const ebs_weight *weight);
void ebs_label_cache_line(const ebs_key_context *context, const ebs_weight *weight,
                          ebs_label *label);

uint64_t ebs_node_value(const ebs_key_context *context, const ebs_weight *weight);
void ebs_label_node(const ebs_key_context *context, const ebs_weight *weight, ebs_label *label);
