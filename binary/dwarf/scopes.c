#include "binary/dwarf/scopes.h"

#include "base/search.h"

struct ebs_scopes {
    GHashTable *children; /* from an entry's place in memory to a GArray of Dwarf_Die */
};

ebs_scopes *ebs_scopes_new(void)
{
    ebs_scopes *scopes = g_new(ebs_scopes, 1);
    scopes->children = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return scopes;
}

void ebs_scopes_free(ebs_scopes *scopes)
{
    g_hash_table_unref(scopes->children);
    g_free(scopes);
}

static const GArray *children_of(ebs_scopes *scopes, Dwarf_Die *parent)
{
    GArray *children = g_hash_table_lookup(scopes->children, parent->addr);
    if (children)
        return children;
    children = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child))
        g_array_append_val(children, child);
    g_hash_table_insert(scopes->children, parent->addr, children);
    return children;
}

/* An entry lies after its parent, and before its parent's next sibling. */
bool ebs_scopes_parent(ebs_scopes *scopes, Dwarf_Die *die, Dwarf_Die *parent)
{
    if (!dwarf_diecu(die, parent, NULL, NULL))
        return false;
    for (;;) {
        const GArray *children = children_of(scopes, parent);
        size_t rank = EBS_COUNT_LEADING(i, children->len,
                                        g_array_index(children, Dwarf_Die, i).addr <= die->addr);
        if (rank == 0)
            return false;
        if (g_array_index(children, Dwarf_Die, rank - 1).addr == die->addr)
            return true;
        *parent = g_array_index(children, Dwarf_Die, rank - 1);
    }
}
