#include "analysis/profile/groups.h"

enum {
    MOST_VALUES = 1 << 18 /* data addresses, for one, have no end */
};

typedef struct {
    const ebs_key *key;
    ebs_key_context context;
} open_key;

struct ebs_groups {
    open_key keys[EBS_MOST_KEYS];
    size_t key_count;
    ebs_labels *labels;
    ebs_ledger *ledger;
    ebs_ledger *values; /* numbers each combination of the keys' values */
    GArray *found;      /* by that number: the group's node plus 1 */
};

ebs_groups *ebs_groups_new(const ebs_view *view, const ebs_query *query, ebs_labels *labels,
                           ebs_ledger *ledger)
{
    ebs_groups *groups = g_new(ebs_groups, 1);
    *groups = (ebs_groups){.labels = labels,
                           .ledger = ledger,
                           .values = ebs_ledger_new(0),
                           .found = g_array_new(FALSE, TRUE, sizeof(uint32_t))};
    EBS_EACH_KEY(key, query->keys & ~EBS_BY_PLACE) {
        open_key *own = &groups->keys[groups->key_count++];
        *own = (open_key){key, {.view = view, .locator = query->locator}};
        own->context.state = key->open ? key->open(&own->context) : NULL;
    }
    return groups;
}

void ebs_groups_free(ebs_groups *groups)
{
    for (size_t i = 0; i < groups->key_count; i++)
        if (groups->keys[i].key->close)
            groups->keys[i].key->close(groups->keys[i].context.state);
    ebs_ledger_free(groups->values);
    g_array_unref(groups->found);
    g_free(groups);
}

void ebs_groups_forget_values(ebs_groups *groups)
{
    ebs_ledger_empty(groups->values);
    g_array_set_size(groups->found, 0);
}

uint32_t ebs_groups_find(ebs_groups *groups, const ebs_weight *weight)
{
    if (groups->values->count > MOST_VALUES)
        ebs_groups_forget_values(groups);
    uint32_t path = EBS_NONE;
    for (const open_key *own = groups->keys; own < groups->keys + groups->key_count; own++) {
        if (!own->key->value)
            continue;
        uint64_t value = own->key->value(&own->context, weight);
        /* A node numbers any pair, so the first value takes one step, and the others take two. */
        uint32_t high = (uint32_t)(value >> 32);
        path = path == EBS_NONE ? high : ebs_ledger_node(groups->values, path, high);
        path = ebs_ledger_node(groups->values, path, (uint32_t)value);
    }
    path = path == EBS_NONE ? 0 : path;
    if (path >= groups->found->len)
        g_array_set_size(groups->found, path + 1);
    uint32_t *found = &g_array_index(groups->found, uint32_t, path);
    if (!*found) {
        ebs_label label = EBS_BLANK_LABEL;
        for (size_t i = 0; i < groups->key_count; i++)
            groups->keys[i].key->label(&groups->keys[i].context, weight, &label);
        *found =
            ebs_ledger_node(groups->ledger, EBS_NONE, ebs_labels_intern(groups->labels, &label)) +
            1;
    }
    return *found - 1;
}
