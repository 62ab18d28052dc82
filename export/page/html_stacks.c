#include "export/catalog.h"
#include "export/page/html_page.h"

enum {
    ROOT_NODE,
    FUNCTIONS_PER_PART = 4096
};

struct ebs_html_stacks {
    FILE *out;
    ebs_catalog *catalog;
    ebs_html_table *table;
    GHashTable *nodes;     /* a parent and a function, to their node */
    GHashTable *functions; /* the text IDs of a name and a module, to their function */
    json_t *unwritten;     /* functions */
    uint32_t stackless[EBS_SPAN_UNKNOWN + 1]; /* nodes, by state */
    GArray *by_stack; /* the node of each stack of the segment at hand; ROOT_NODE until needed */
    ebs_segment_watch *watch;
};

/* Two IDs fit in a pointer, so the tables need no keys of their own. */
static void *pair(uint32_t first, uint32_t second)
{
    return GSIZE_TO_POINTER((gsize)first << 32 | second);
}

static guint hash_pair(const void *key)
{
    return (GPOINTER_TO_SIZE(key) * UINT64_C(0x9e3779b97f4a7c15)) >> 32;
}

/* Numbers `key` if it is new, and then returns true. */
static bool number(GHashTable *table, void *key, uint32_t *id)
{
    void *known;
    bool is_new = !g_hash_table_lookup_extended(table, key, NULL, &known);
    *id = is_new ? g_hash_table_size(table) : GPOINTER_TO_UINT(known);
    if (is_new)
        g_hash_table_insert(table, key, GUINT_TO_POINTER(*id));
    return is_new;
}

static uint32_t function_of(ebs_html_stacks *stacks, uint32_t name, uint32_t module,
                            const char *kind)
{
    uint32_t id;
    if (!number(stacks->functions, pair(name, module), &id))
        return id;
    if (json_array_size(stacks->unwritten) == FUNCTIONS_PER_PART) {
        ebs_html_put_json(stacks->out, "functions", stacks->unwritten);
        stacks->unwritten = json_array();
    }
    json_array_append_new(
        stacks->unwritten,
        json_pack("{so so ss}", "name", ebs_html_text(ebs_catalog_text(stacks->catalog, name)),
                  "module", ebs_html_text(ebs_catalog_text(stacks->catalog, module)), "kind",
                  kind));
    return id;
}

static uint32_t child_of(ebs_html_stacks *stacks, uint32_t parent, uint32_t function)
{
    uint32_t id;
    if (number(stacks->nodes, pair(parent, function), &id))
        ebs_html_table_add(stacks->table, (int64_t[]){(int32_t)parent, function});
    return id;
}

static uint32_t marker_under(ebs_html_stacks *stacks, uint32_t parent, const char *name)
{
    uint32_t text = ebs_catalog_intern(stacks->catalog, name);
    return child_of(stacks, parent, function_of(stacks, text, 0, "marker"));
}

ebs_html_stacks *ebs_html_stacks_new(FILE *out, const ebs_export_request *request)
{
    ebs_html_stacks *stacks = g_new(ebs_html_stacks, 1);
    *stacks = (ebs_html_stacks){.out = out,
                                .catalog = ebs_catalog_new(request, EBS_LOCATE_FUNCTIONS),
                                .table = ebs_html_table_new(out, "stacks", 2),
                                .nodes = g_hash_table_new(hash_pair, NULL),
                                .functions = g_hash_table_new(hash_pair, NULL),
                                .unwritten = json_array(),
                                .by_stack = g_array_new(FALSE, TRUE, sizeof(uint32_t))};
    marker_under(stacks, EBS_NONE, "[all]");
    /* The first is node 1, which viewer/recording.js relies on. */
    for (ebs_span_kind state = 0; state <= EBS_SPAN_UNKNOWN; state++)
        stacks->stackless[state] = marker_under(stacks, ROOT_NODE, ebs_stackless_name(state));
    return stacks;
}

static void forget_stacks(void *context)
{
    g_array_set_size(((ebs_html_stacks *)context)->by_stack, 0);
}

void ebs_html_stacks_use(ebs_html_stacks *stacks, const ebs_result *result)
{
    ebs_catalog_use(stacks->catalog, result);
    forget_stacks(stacks);
    ebs_segment_watch_free(stacks->watch);
    stacks->watch = ebs_result_watch_segments(result, forget_stacks, stacks);
}

bool ebs_html_stacks_keep(ebs_html_stacks *stacks, const ebs_weight *weight)
{
    return ebs_catalog_keeps(stacks->catalog, weight->stack, weight->state);
}

static uint32_t add_stack(ebs_html_stacks *stacks, uint32_t stack)
{
    ebs_call_chain chain;
    ebs_catalog_unfold(stacks->catalog, stack, &chain);
    uint32_t node = ROOT_NODE;
    if (!ebs_catalog_keeps(stacks->catalog, stack, EBS_SPAN_WAITING))
        node = marker_under(stacks, node, "[filtered out]");
    else if (!chain.depth || chain.root == EBS_ROOT_LEAF_ONLY)
        node = stacks->stackless[EBS_SPAN_WAITING];
    else if (chain.root == EBS_ROOT_TRUNCATED)
        node = marker_under(stacks, node, "[truncated]");
    while (chain.depth--) {
        const ebs_location *location = chain.locations[chain.depth];
        const char *kind = location->module->kind == EBS_MODULE_KERNEL ? "kernel" : "user";
        for (size_t i = location->line_count; i-- > 0;)
            node = child_of(
                stacks, node,
                function_of(stacks, location->lines[i].function, location->module->name, kind));
    }
    return node;
}

uint32_t ebs_html_node(ebs_html_stacks *stacks, uint32_t stack, ebs_span_kind state)
{
    /* The critical path says what a wait was for, as the leaf of its stack. */
    if (state > EBS_SPAN_UNKNOWN)
        return marker_under(
            stacks, stack == EBS_NONE ? ROOT_NODE : ebs_html_node(stacks, stack, EBS_SPAN_WAITING),
            ebs_stackless_name(state));
    if (stack == EBS_NONE)
        return stacks->stackless[state];
    if (stack >= stacks->by_stack->len)
        g_array_set_size(stacks->by_stack, stack + 1);
    uint32_t *node = &g_array_index(stacks->by_stack, uint32_t, stack);
    if (*node == ROOT_NODE)
        *node = add_stack(stacks, stack);
    return *node;
}

void ebs_html_stacks_free(ebs_html_stacks *stacks)
{
    ebs_html_put_json(stacks->out, "functions", stacks->unwritten);
    ebs_html_table_free(stacks->table);
    g_hash_table_unref(stacks->nodes);
    g_hash_table_unref(stacks->functions);
    ebs_catalog_free(stacks->catalog);
    g_array_unref(stacks->by_stack);
    ebs_segment_watch_free(stacks->watch);
    g_free(stacks);
}
