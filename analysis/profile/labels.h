/* What a row of a report is about, by name, so that rows of different results can be matched. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    EBS_LABEL_FUNCTION,
    EBS_LABEL_MODULE,
    EBS_LABEL_SOURCE,
    EBS_LABEL_HOST,
    EBS_LABEL_FILE,
    EBS_LABEL_THREAD,
    EBS_LABEL_THREAD_NAME,
    EBS_LABEL_PROCESS,
    EBS_LABEL_PROCESS_NAME,
    EBS_LABEL_REASON,
    EBS_LABEL_TEXTS
} ebs_label_text;

typedef enum {
    EBS_LABEL_RANK,
    EBS_LABEL_PID,
    EBS_LABEL_TID,
    EBS_LABEL_CPU,
    EBS_LABEL_LINE,
    EBS_LABEL_NUMBERS
} ebs_label_number;

typedef struct {
    const char *text[EBS_LABEL_TEXTS]; /* NULL where it does not apply or is not known */
    int32_t number[EBS_LABEL_NUMBERS]; /* -1 likewise */
} ebs_label;

#define EBS_BLANK_LABEL ((ebs_label){.number = {[0 ... EBS_LABEL_NUMBERS - 1] = -1}})

int ebs_label_compare(const ebs_label *a, const ebs_label *b);

/* A set of labels, numbered from 0. It keeps its own copies of their texts. */
typedef struct ebs_labels ebs_labels;

ebs_labels *ebs_labels_new(void);
void ebs_labels_free(ebs_labels *labels);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_labels, ebs_labels_free)

uint32_t ebs_labels_intern(ebs_labels *labels, const ebs_label *label);
const ebs_label *ebs_labels_get(const ebs_labels *labels, uint32_t id);
uint32_t ebs_labels_count(const ebs_labels *labels);
