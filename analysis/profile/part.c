#include "analysis/profile/part.h"

void ebs_part_clear(ebs_part *part)
{
    ebs_labels_free(part->labels);
    ebs_ledger_free(part->ledger);
    *part = (ebs_part){0};
}

uint32_t *ebs_part_add(ebs_part *sum, const ebs_part *added)
{
    if (!sum->ledger) {
        sum->labels = ebs_labels_new();
        sum->ledger = ebs_ledger_new(added->ledger->series);
    }
    g_autofree uint32_t *label_ids = g_new(uint32_t, ebs_labels_count(added->labels) + 1);
    for (uint32_t i = 0; i < ebs_labels_count(added->labels); i++)
        label_ids[i] = ebs_labels_intern(sum->labels, ebs_labels_get(added->labels, i));
    uint32_t *node_ids = g_new(uint32_t, added->ledger->count + 1);
    for (uint32_t i = 0; i < added->ledger->count; i++) {
        const ebs_node *node = &added->ledger->nodes[i];
        uint32_t parent = node->parent == EBS_NONE ? EBS_NONE : node_ids[node->parent];
        node_ids[i] = ebs_ledger_node(sum->ledger, parent, label_ids[node->label]);
        for (uint32_t series = 0; series < sum->ledger->series; series++)
            ebs_sums_add(&ebs_ledger_sums(sum->ledger, node_ids[i])[series],
                         &ebs_ledger_sums(added->ledger, i)[series]);
    }
    sum->without_lines += added->without_lines;
    sum->left_out += added->left_out;
    return node_ids;
}

void ebs_part_absorb(ebs_part *sum, ebs_part *added)
{
    if (sum->ledger) {
        g_free(ebs_part_add(sum, added));
        ebs_part_clear(added);
    } else {
        *sum = *added;
        *added = (ebs_part){0};
    }
}
