#include "binary/symbols/names.h"

#include <setjmp.h>

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* where Fedora and RHEL put it */
#endif

typedef struct {
    GString *name;
    jmp_buf too_long;
} demangling;

/* Back-references let a short symbol stand for gigabytes, and libiberty has no other way out. */
static void append_part(const char *part, size_t length, void *context)
{
    demangling *state = context;
    if (state->name->len + length > EBS_MAX_NAME)
        longjmp(state->too_long, 1);
    g_string_append_len(state->name, part, (gssize)length);
}

static bool demangle(const char *symbol, GString *name)
{
    if (!ebs_name_is_mangled(symbol))
        return false;
    demangling state = {.name = name};
    if (setjmp(state.too_long))
        return false;
    /* Rust goes first, since its older symbols are valid C++ ones too. */
    if (rust_demangle_callback(symbol, 0, append_part, &state))
        return true;
    g_string_truncate(name, 0);
    return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI, append_part, &state);
}

void ebs_demangle(const char *symbol, GString *name)
{
    g_autofree char *bare = g_strndup(symbol, MIN(strcspn(symbol, "@"), EBS_MAX_NAME));
    g_string_truncate(name, 0);
    if (!demangle(bare, name))
        g_string_assign(name, *bare ? bare : symbol);
}

static bool is_old_version(const char *name)
{
    const char *version = strchr(name, '@');
    return version && version[1] != '@';
}

bool ebs_name_is_plainer(const char *name, const char *other)
{
    int order = (int)strspn(name, "_") - (int)strspn(other, "_");
    if (order == 0)
        order = is_old_version(name) - is_old_version(other);
    if (order == 0)
        order = (int)strcspn(name, "@") - (int)strcspn(other, "@");
    return (order ? order : strcmp(name, other)) < 0;
}
