#include "binary/symbols/names.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdint.h>

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* where Fedora and RHEL put it */
#endif

enum {
    /* libiberty keeps a C++ symbol's whole tree on the stack, so it refuses any longer than this
     * unless it is told that there is room. */
    SHORT_SYMBOL = DEMANGLE_RECURSION_LIMIT / 2,
    STACK_PER_BYTE = 512,
    STACK_FOR_PRINTING = 2 << 20,
    MAX_D_EXPANSION = 1 << 24,
};

typedef struct {
    const char *symbol;
    GString *name;
    bool succeeded;
    jmp_buf too_long;
} demangling;

/* Back-references let a short symbol stand for gigabytes, and libiberty has no other way out. */
static void append_part(const char *part, size_t length, void *context)
{
    demangling *state = context;
    g_string_append_len(state->name, part, (gssize)length);
    if (state->name->len > EBS_MAX_NAME)
        longjmp(state->too_long, 1);
}

static void cut_name(const char *symbol, GString *name)
{
    g_string_truncate(name, MIN(name->len, EBS_MAX_NAME - 16));
    g_string_append_printf(name, "...%08x", g_str_hash(symbol));
}

static void *demangle_rust_or_cxx(void *context)
{
    demangling *state = context;
    if (setjmp(state->too_long)) {
        state->succeeded = true;
        return NULL;
    }
    /* Rust goes first, since its older symbols are valid C++ ones too. */
    if ((state->succeeded = rust_demangle_callback(state->symbol, 0, append_part, state)))
        return NULL;
    g_string_truncate(state->name, 0);
    state->succeeded = cplus_demangle_v3_callback(
        state->symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, append_part, state);
    /* Its printer gives up after a thousand arguments or so, and what it has printed is right. */
    if (!state->succeeded && state->name->len > SHORT_SYMBOL) {
        cut_name(state->symbol, state->name);
        state->succeeded = true;
    }
    return NULL;
}

static void demangle_on_large_stack(demangling *state)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes,
                              STACK_FOR_PRINTING + STACK_PER_BYTE * strlen(state->symbol));
    if (pthread_create(&thread, &attributes, demangle_rust_or_cxx, state) == 0)
        pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

/* libiberty builds a D name whole, so its size must be bounded first. A 'Q' and a distance in base
 * 26 repeat an earlier identifier, or a type that ends before the 'Q'. */
static bool d_name_is_modest(const char *symbol)
{
    size_t length = strlen(symbol);
    g_autofree uint32_t *size_before = g_new0(uint32_t, length + 1);
    for (size_t i = 0; i < length && size_before[i] < MAX_D_EXPANSION; i++) {
        size_t distance = 0;
        for (const char *digit = symbol + i + 1;
             symbol[i] == 'Q' && g_ascii_isalpha(*digit) && distance <= i; digit++) {
            distance = 26 * distance + (g_ascii_tolower(*digit) - 'a');
            if (g_ascii_islower(*digit))
                break;
        }
        bool repeats_type = distance <= i && !g_ascii_isdigit(symbol[i - distance]);
        size_before[i + 1] =
            size_before[i] + 1 + (repeats_type ? size_before[i] - size_before[i - distance] : 0);
    }
    return size_before[length] > 0 && size_before[length] < MAX_D_EXPANSION;
}

static bool demangle(const char *symbol, GString *name)
{
    if (symbol[1] == 'D') {
        g_autofree char *text = d_name_is_modest(symbol) ? dlang_demangle(symbol, 0) : NULL;
        g_string_assign(name, text ?: "");
        return text != NULL;
    }
    demangling state = {.symbol = symbol, .name = name};
    if (strlen(symbol) <= SHORT_SYMBOL)
        demangle_rust_or_cxx(&state);
    else
        demangle_on_large_stack(&state);
    return state.succeeded;
}

void ebs_demangle(const char *symbol, GString *name)
{
    g_autofree char *bare = g_strndup(symbol, strcspn(symbol, "@"));
    g_string_truncate(name, 0);
    if (!ebs_name_is_mangled(bare) || !demangle(bare, name))
        g_string_assign(name, *bare ? bare : symbol);
    if (name->len > EBS_MAX_NAME)
        cut_name(bare, name);
}

bool ebs_name_may_be_ada(const char *symbol)
{
    /* libiberty leaves room for one attribute such as 'Read, and overruns its buffer on more. */
    const char *stream = strchr(symbol, 'S');
    return (g_str_has_prefix(symbol, "_ada_") ||
            (g_ascii_islower(symbol[0]) && strstr(symbol, "__"))) &&
           (!stream || strlen(stream) <= 2);
}

void ebs_demangle_ada(const char *symbol, GString *name)
{
    ebs_demangle(symbol, name);
    g_autofree char *text = ebs_name_may_be_ada(name->str) ? ada_demangle(name->str, 0) : NULL;
    if (text && *text != '<') /* as it marks what it does not know */
        g_string_assign(name, text);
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
