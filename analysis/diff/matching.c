#include "analysis/diff/matching.h"

#include <string.h>

#include "base/each.h"

typedef struct {
    const char *build; /* or EBS_SEVERAL_BUILDS */
    bool on_side[2];
} module_use;

struct ebs_matching {
    ebs_key_set grouping;
    GHashTable *modules; /* of module_use, by name */
    GRegex *build_marks;
    ebs_labels *keys; /* what functions are matched by; the first is the total */
    GPtrArray *shown; /* by key: the module's name */
    GHashTable *
        matches; /* from a profile to the key of each of its labels, or with groups, of its nodes */
};

/* What compilers add to a name, and change from one build to the next. */
#define BUILD_MARKS                                                                                \
    "(\\.(constprop|isra|part|cold|lto_priv|llvm|__uniq|specialized)(\\.[0-9]+)?"                  \
    "| \\[clone [^]]*\\]|::h[0-9a-f]{16})+$"

static void note_modules(ebs_matching *self, int side, const ebs_profile *run)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, run->quality.builds);
    for (void *name, *build; g_hash_table_iter_next(&iterator, &name, &build);) {
        module_use *use = g_hash_table_lookup(self->modules, name);
        if (!use) {
            use = g_memdup2(&(module_use){.build = build}, sizeof *use);
            g_hash_table_insert(self->modules, name, use);
        }
        use->on_side[side] = true;
        if (!g_str_equal(use->build, build))
            use->build = EBS_SEVERAL_BUILDS;
    }
}

static ebs_label total_label(void)
{
    ebs_label total = EBS_BLANK_LABEL;
    total.text[EBS_LABEL_FUNCTION] = "[total]";
    total.text[EBS_LABEL_RELATION] = "not a function of that name";
    return total;
}

static uint32_t add_key(ebs_matching *self, const ebs_label *key, const char *module)
{
    uint32_t id = ebs_labels_intern(self->keys, key);
    g_ptr_array_set_size(self->shown, (int)ebs_labels_count(self->keys));
    self->shown->pdata[id] = (void *)module;
    return id;
}

static uint32_t match(ebs_matching *self, const ebs_label *place)
{
    const char *function = place->text[EBS_LABEL_FUNCTION], *module = place->text[EBS_LABEL_MODULE];
    const module_use *use = module ? g_hash_table_lookup(self->modules, module) : NULL;
    bool shared = use && use->on_side[0] && use->on_side[1];
    bool is_address = use && g_str_has_prefix(function, module) &&
                      g_str_has_prefix(function + strlen(module), "+0x");
    g_autofree char *name =
        g_regex_replace_literal(self->build_marks, function, -1, 0, "", 0, NULL);

    ebs_label key = EBS_BLANK_LABEL;
    /* An address means nothing in another build, and a binary may have a new name. */
    bool moved = is_address && (!shared || g_str_equal(use->build, EBS_SEVERAL_BUILDS));
    key.text[EBS_LABEL_FUNCTION] = moved ? "[unnamed]" : name ? name : function;
    key.text[EBS_LABEL_MODULE] = shared ? module : NULL;
    return add_key(self, &key, module);
}

static uint32_t match_module(ebs_matching *self, const char *module)
{
    ebs_label key = total_label();
    key.text[EBS_LABEL_MODULE] = module;
    return add_key(self, &key, module);
}

bool ebs_is_matched_column(const ebs_key_column *column)
{
    return column->in_table &&
           (column->kind != EBS_COLUMN_TEXT ||
            (column->field != EBS_LABEL_THREAD && column->field != EBS_LABEL_PROCESS));
}

static uint32_t match_in_group(ebs_matching *self, uint32_t place, const ebs_label *group)
{
    ebs_label key = *ebs_labels_get(self->keys, place);
    EBS_EACH_KEY(each, self->grouping) {
        for (const ebs_key_column *column = each->columns; column->name; column++) {
            if (!ebs_is_matched_column(column))
                continue;
            if (column->kind == EBS_COLUMN_TEXT)
                key.text[column->field] = group->text[column->field] ?: "";
            else
                key.number[column->field] = group->number[column->field];
        }
    }
    key.number[EBS_LABEL_LINE] = 0; /* sets it apart from the whole, even if nothing is known */
    return add_key(self, &key, self->shown->pdata[place]);
}

static uint32_t *match_nodes(ebs_matching *self, const ebs_profile *profile, const uint32_t *places)
{
    const ebs_ledger *ledger = profile->ledger;
    uint32_t *keys = g_new0(uint32_t, ledger->count + 1);
    g_autofree uint32_t *groups = g_new0(uint32_t, ledger->count + 1);
    for (uint32_t node = 0; node < ledger->count; node++) {
        uint32_t parent = ledger->nodes[node].parent;
        groups[node] = parent == EBS_NONE ? node : groups[parent];
        keys[node] = match_in_group(self, places[ledger->nodes[node].label],
                                    ebs_profile_label(profile, groups[node]));
    }
    return keys;
}

static void match_profile(ebs_matching *self, int side G_GNUC_UNUSED, const ebs_profile *profile)
{
    g_autofree uint32_t *places = g_new0(uint32_t, ebs_labels_count(profile->labels) + 1);
    for (uint32_t id = 0; id < ebs_labels_count(profile->labels); id++) {
        const ebs_label *label = ebs_labels_get(profile->labels, id);
        if (label->text[EBS_LABEL_FUNCTION])
            places[id] = match(self, label);
        else if (label->text[EBS_LABEL_MODULE])
            places[id] = match_module(self, label->text[EBS_LABEL_MODULE]);
    }
    g_hash_table_insert(self->matches, (void *)profile,
                        self->grouping ? match_nodes(self, profile, places)
                                       : g_steal_pointer(&places));
}

static void for_each_profile(ebs_matching *self, const ebs_runs *runs,
                             void (*visit)(ebs_matching *self, int side,
                                           const ebs_profile *profile))
{
    for (int side = 0; side < 2; side++)
        EBS_EACH(const ebs_compared_run, run, runs->runs[side])
            for (guint i = 0; i < run->profiles->len; i++)
                visit(self, side, run->profiles->pdata[i]);
}

ebs_matching *ebs_matching_new(const ebs_runs *runs)
{
    ebs_matching *self = g_new(ebs_matching, 1);
    *self = (ebs_matching){.grouping = runs->keys.set & ~EBS_BY_PLACE,
                           .modules = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
                           .build_marks = g_regex_new(BUILD_MARKS, G_REGEX_RAW, 0, NULL),
                           .keys = ebs_labels_new(),
                           .shown = g_ptr_array_new(),
                           .matches = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    ebs_label total = total_label();
    add_key(self, &total, NULL);
    for_each_profile(self, runs, note_modules);
    for_each_profile(self, runs, match_profile);
    return self;
}

void ebs_matching_free(ebs_matching *matching)
{
    g_hash_table_unref(matching->modules);
    g_regex_unref(matching->build_marks);
    ebs_labels_free(matching->keys);
    g_ptr_array_unref(matching->shown);
    g_hash_table_unref(matching->matches);
    g_free(matching);
}

uint32_t ebs_matching_id(const ebs_matching *matching, const ebs_profile *profile, uint32_t node)
{
    const uint32_t *keys = g_hash_table_lookup(matching->matches, profile);
    return keys[matching->grouping ? node : profile->ledger->nodes[node].label];
}

ebs_label ebs_matching_label(const ebs_matching *matching, uint32_t id)
{
    ebs_label label = *ebs_labels_get(matching->keys, id);
    label.text[EBS_LABEL_MODULE] = matching->shown->pdata[id];
    return label;
}

const ebs_label *ebs_matching_group(const ebs_matching *matching, uint32_t id)
{
    return matching->grouping && id ? ebs_labels_get(matching->keys, id) : NULL;
}
