/* Labels in order, and in sets. */
#pragma once

#include "analysis/keys.h"

int ebs_label_compare(const ebs_label *a, const ebs_label *b);

/* A set of labels, numbered from 0. It keeps its own copies of their texts. */
typedef struct ebs_labels ebs_labels;

ebs_labels *ebs_labels_new(void);
void ebs_labels_free(ebs_labels *labels);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_labels, ebs_labels_free)

uint32_t ebs_labels_intern(ebs_labels *labels, const ebs_label *label);
const ebs_label *ebs_labels_get(const ebs_labels *labels, uint32_t id);
uint32_t ebs_labels_count(const ebs_labels *labels);
