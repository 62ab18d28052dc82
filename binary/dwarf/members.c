#include "binary/dwarf/members.h"

#include <inttypes.h>

enum {
    MAX_NESTING = 64, /* of scopes, and of types */
    MAX_DIMENSIONS = 16,
};

struct ebs_members {
    ebs_dwarf *dwarf;
    GHashTable *types; /* from a variable's address to the Dwarf_Die of its type */
};

static bool find_type(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) &&
           dwarf_peel_type(type, type) == 0;
}

static bool find_address(Dwarf_Die *variable, Dwarf_Addr *address)
{
    Dwarf_Attribute location;
    Dwarf_Attribute listed;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(variable, DW_AT_location, &location) ||
        dwarf_getlocation(&location, &operations, &count) != 0 || count != 1)
        return false;
    *address = operations->number;
    if (operations->atom == DW_OP_addrx || operations->atom == DW_OP_GNU_addr_index)
        return dwarf_getlocation_attr(&location, operations, &listed) == 0 &&
               dwarf_formaddr(&listed, address) == 0;
    return operations->atom == DW_OP_addr;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void index_variables(ebs_members *members, Dwarf_Die *scope, int nesting)
{
    Dwarf_Die die;
    for (int end = nesting > MAX_NESTING || dwarf_child(scope, &die); !end;
         end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        Dwarf_Addr address;
        Dwarf_Die type;
        if (tag == DW_TAG_variable && find_address(&die, &address) && find_type(&die, &type))
            g_hash_table_insert(members->types, GSIZE_TO_POINTER(address),
                                g_memdup2(&type, sizeof type));
        else if (tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
                 tag == DW_TAG_lexical_block)
            index_variables(members, &die, nesting + 1);
    }
}

ebs_members *ebs_members_new(const ebs_elf *elf, const char *const *search_paths)
{
    ebs_dwarf *dwarf = ebs_elf_has_dwarf(elf) ? ebs_dwarf_open(elf, search_paths) : NULL;
    if (!dwarf)
        return NULL;
    ebs_members *members = g_new(ebs_members, 1);
    *members = (ebs_members){dwarf, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    Dwarf_Die unit;
    for (Dwarf_Off next = 0; ebs_dwarf_next_unit(dwarf, &next, &unit);) {
        Dwarf_Die body = ebs_dwarf_unit_body(dwarf, &unit);
        index_variables(members, &body, 0);
    }
    return members;
}

void ebs_members_free(ebs_members *members)
{
    if (!members)
        return;
    g_hash_table_unref(members->types);
    ebs_dwarf_free(members->dwarf);
    g_free(members);
}

typedef struct {
    Dwarf_Die type;
    uint64_t offset;     /* within `type` */
    uint64_t from_spelt; /* within the last part that `name` spells */
    bool with_indexes;
    GString *name;
} descent;

/* 0 if it is not known, as for a flexible array. */
static uint64_t size_of(Dwarf_Die *type)
{
    Dwarf_Word size;
    return dwarf_aggregate_size(type, &size) == 0 ? size : 0;
}

static size_t read_dimensions(Dwarf_Die *array, uint64_t lengths[MAX_DIMENSIONS])
{
    size_t count = 0;
    Dwarf_Die range;
    for (int end = dwarf_child(array, &range); !end && count < MAX_DIMENSIONS;
         end = dwarf_siblingof(&range, &range))
        lengths[count++] = ebs_dwarf_number(
            &range, DW_AT_count, ebs_dwarf_number(&range, DW_AT_upper_bound, UINT64_MAX) + 1);
    return count;
}

static bool enter_element(descent *way)
{
    uint64_t indexes[MAX_DIMENSIONS];
    size_t count = read_dimensions(&way->type, indexes);
    uint64_t size = find_type(&way->type, &way->type) ? size_of(&way->type) : 0;
    if (!size || !count)
        return false;
    uint64_t rest = way->offset / size;
    for (size_t i = count - 1; i > 0; i--) {
        uint64_t length = MAX(indexes[i], 1);
        indexes[i] = rest % length;
        rest /= length;
    }
    indexes[0] = rest;
    for (size_t i = 0; i < count; i++) {
        if (way->with_indexes)
            g_string_append_printf(way->name, "[%" PRIu64 "]", indexes[i]);
        else
            g_string_append(way->name, "[]");
    }
    way->from_spelt = way->offset %= size;
    return true;
}

static bool is_private(const char *name)
{
    return name[0] == '_' && (name[1] == '_' || g_ascii_isupper(name[1]));
}

/* Bit fields share their bytes, so none of them is the one. */
static bool holds_offset(Dwarf_Die *member, uint64_t offset, Dwarf_Die *type, uint64_t *start)
{
    int tag = dwarf_tag(member);
    *start = ebs_dwarf_number(member, DW_AT_data_member_location, UINT64_MAX);
    if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || *start > offset ||
        dwarf_hasattr(member, DW_AT_bit_size) || !find_type(member, type))
        return false;
    uint64_t size = size_of(type);
    return offset - *start < size || (!size && dwarf_tag(type) == DW_TAG_array_type);
}

/* An empty base class shares its place with the first member, so the last that fits is taken. */
static bool enter_member(descent *way)
{
    Dwarf_Die outer = way->type;
    Dwarf_Die member;
    const char *name = NULL;
    uint64_t found_at = UINT64_MAX;
    for (int end = dwarf_child(&outer, &member); !end; end = dwarf_siblingof(&member, &member)) {
        Dwarf_Die type;
        uint64_t start;
        if (!holds_offset(&member, way->offset, &type, &start))
            continue;
        name = dwarf_diename(&member);
        found_at = start;
        way->type = type;
        if (name)
            break;
    }
    if (found_at == UINT64_MAX)
        return false;
    way->offset -= found_at;
    if (name && !is_private(name)) {
        g_string_append_printf(way->name, ".%s", name);
        way->from_spelt = way->offset;
    }
    return true;
}

uint64_t ebs_members_append(ebs_members *members, uint64_t start, uint64_t offset,
                            bool with_indexes, GString *name)
{
    const Dwarf_Die *type = g_hash_table_lookup(members->types, GSIZE_TO_POINTER(start));
    if (!type)
        return offset;
    descent way = {*type, offset, offset, .with_indexes = with_indexes, .name = name};
    bool deeper = true;
    /* Which member of a union is in use, nothing tells. */
    for (int i = 0; deeper && i < MAX_NESTING; i++) {
        int tag = dwarf_tag(&way.type);
        deeper =
            tag == DW_TAG_array_type
                ? enter_element(&way)
                : (tag == DW_TAG_structure_type || tag == DW_TAG_class_type) && enter_member(&way);
    }
    while (g_str_has_suffix(name->str, "[]"))
        g_string_truncate(name, name->len - 2);
    return way.from_spelt;
}
