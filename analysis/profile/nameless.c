#include "analysis/profile/nameless.h"

#include "analysis/profile/shares.h"
#include "base/figures.h"

#define NOTABLE_PCT 10

/* A reader calls such a function "libz.so.1+0x2f40", "[libz.so.1]" or "[jit]". Why the kernel or
 * unknown code has no names is said when it is recorded. */
static bool is_nameless(const char *function, const char *module)
{
    if (!function || !module)
        return false;
    if (*module == '[')
        return g_str_equal(module, "[jit]") && g_str_equal(function, module);
    bool in_brackets = *function == '[';
    return g_str_has_prefix(function + in_brackets, module) &&
           g_str_has_prefix(function + in_brackets + strlen(module), in_brackets ? "]" : "+0x");
}

static const char *runtime_advice(GHashTable *modules)
{
    static const struct {
        const char *module; /* the start of its name */
        const char *advice;
    } runtimes[] = {
        {"libjvm.", "run java with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
                    "-XX:+DumpPerfMapAtExit"},
        {"libcoreclr.", "set DOTNET_PerfMapEnabled=1"},
        {"libnode.", "run node with --perf-basic-prof"},
        {"node", "run node with --perf-basic-prof"},
        {"beam.", "run erl with +JPperf true"},
        {"libjulia", "set ENABLE_JITPROFILING=1"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
        GHashTableIter next;
        void *name;
        for (g_hash_table_iter_init(&next, modules); g_hash_table_iter_next(&next, &name, NULL);)
            if (g_str_has_prefix(name, runtimes[i].module))
                return runtimes[i].advice;
    }
    return "have its runtime write a perf map or a jitdump";
}

/* In a bottom-up tree, a caller's row repeats a part of its callee's self. */
static bool is_caller(const ebs_profile *profile, uint32_t node)
{
    const ebs_node *nodes = profile->ledger->nodes;
    uint32_t parent = nodes[node].parent;
    return profile->query.shape == EBS_BOTTOM_UP && parent != EBS_NONE &&
           nodes[parent].parent != EBS_NONE;
}

void ebs_note_nameless_module(const ebs_profile *profile, ebs_notices *notices)
{
    if (!profile->ledger || profile->query.shape == EBS_AROUND)
        return;
    g_autoptr(GHashTable) weights = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    const char *worst = NULL;
    uint64_t most = 0;
    for (uint32_t node = 0; node < profile->ledger->count; node++) {
        const ebs_label *label = ebs_profile_label(profile, node);
        const char *module = label->text[EBS_LABEL_MODULE];
        uint64_t self = ebs_ledger_sums(profile->ledger, node)->self;
        if (!self || is_caller(profile, node) ||
            !is_nameless(label->text[EBS_LABEL_FUNCTION], module))
            continue;
        uint64_t *weight = g_hash_table_lookup(weights, module);
        if (!weight)
            g_hash_table_insert(weights, (void *)module, weight = g_new0(uint64_t, 1));
        if ((*weight += self) > most) {
            most = *weight;
            worst = module;
        }
    }
    double pct = ebs_profile_pct(profile, 0, most);
    if (!worst || pct < NOTABLE_PCT)
        return;
    bool is_generated = *worst == '[';
    ebs_notice(notices, "%s of %s is in %s%s with no names; %s", ebs_pct_figure(pct).text,
               (char *)profile->events->pdata[0], is_generated ? "generated code" : "functions of ",
               is_generated ? "" : worst,
               is_generated ? runtime_advice(profile->quality.builds)
                            : "install its debug package, set DEBUGINFOD_URLS, or give "
                              "--symbol-path the unstripped build");
}
