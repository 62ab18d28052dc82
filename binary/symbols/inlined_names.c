#include "binary/symbols/inlined_names.h"

#include "binary/symbols/names.h"

enum {
    MAX_SCOPES = 32,
    MAX_REFERENCES = 8,
    /* Newer than some dwarf.h. */
    LANGUAGE_CXX_17 = 0x2a,
    LANGUAGE_CXX_20 = 0x2b,
};

static bool is_cxx(int language)
{
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
           language == LANGUAGE_CXX_17 || language == LANGUAGE_CXX_20;
}

static bool demangle_entry(Dwarf_Die *die, GString *name)
{
    const char *symbol =
        ebs_dwarf_text(die, DW_AT_linkage_name) ?: ebs_dwarf_text(die, DW_AT_MIPS_linkage_name);
    if (!symbol || !ebs_name_is_mangled(symbol))
        return false;
    ebs_demangle(symbol, name);
    return true;
}

/* Only the declaration lies within the function's scope. */
static void go_to_declaration(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    for (int i = 0; i < MAX_REFERENCES; i++)
        if (!dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute)
                                   ?: dwarf_attr(die, DW_AT_specification, &attribute),
                               die))
            return;
}

/* Sets `part` to what a scope adds to the names within it, which may be nothing. */
static void name_scope(Dwarf_Die *scope, Dwarf_Die *member, GString *part)
{
    const char *name = ebs_dwarf_text(scope, DW_AT_name);
    int tag = dwarf_tag(scope);
    bool is_class =
        tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
    bool is_lambda = is_class && (!name || *name == '<') &&
                     g_str_has_prefix(ebs_dwarf_text(member, DW_AT_name) ?: "", "operator()");
    Dwarf_Word line =
        ebs_dwarf_number(scope, DW_AT_decl_line, 0) ?: ebs_dwarf_number(member, DW_AT_decl_line, 0);
    if (is_lambda && line)
        g_string_printf(part, "{lambda at line %u}", (unsigned)line);
    else if (is_class)
        g_string_assign(part, is_lambda ? "{lambda}" : name ?: "{unnamed type}");
    else if (tag == DW_TAG_namespace)
        g_string_assign(part, name ?: "(anonymous namespace)");
    else
        g_string_assign(part, tag == DW_TAG_subprogram && name ? name : "");
}

static void prepend_scopes(ebs_scopes *scopes, Dwarf_Die member, GString *name)
{
    g_autoptr(GString) part = g_string_new(NULL);
    Dwarf_Die scope;
    bool complete = false;
    for (int i = 0; i < MAX_SCOPES && !complete; i++, member = scope) {
        go_to_declaration(&member);
        if (!ebs_scopes_parent(scopes, &member, &scope))
            return;
        complete = dwarf_tag(&scope) == DW_TAG_subprogram && demangle_entry(&scope, part);
        if (!complete)
            name_scope(&scope, &member, part);
        if (part->len)
            g_string_prepend(name, g_string_append(part, "::")->str);
    }
}

char *ebs_inlined_name(ebs_scopes *scopes, Dwarf_Die *die, int language)
{
    GString *name = g_string_new(NULL);
    const char *own = ebs_dwarf_text(die, DW_AT_name) ?: "[inlined]";
    if (demangle_entry(die, name))
        return g_string_free(name, FALSE);
    if (language == DW_LANG_Ada83 || language == DW_LANG_Ada95)
        ebs_demangle_ada(own, name);
    else
        g_string_assign(name, own);
    if (is_cxx(language))
        prepend_scopes(scopes, *die, name);
    return g_string_free(name, FALSE);
}
