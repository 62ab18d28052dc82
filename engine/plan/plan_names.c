#include "engine/plan/plan_names.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/each.h"
#include "engine/plan/probes.h"
#include "pmu/advice.h"
#include "pmu/resolve.h"
#include "pmu/spelling.h"

static ebs_error *check_matches(guint count, const char *pattern)
{
    return count <= EBS_MAX_EVENTS
               ? NULL
               : ebs_error_usage("it matches %u events, and the limit is %d; narrow it, with the "
                                 "help of `ebs events '%s'`",
                                 count, EBS_MAX_EVENTS, pattern);
}

static ebs_error *match_tracepoints(const char *pattern, GPtrArray *matches)
{
    g_auto(GStrv) names = ebs_tracepoint_names();
    if (!*names) {
        g_autofree char *advice = ebs_advice_for_tracepoints();
        return ebs_error_usage("%s", advice);
    }
    for (char **name = names; *name; name++)
        if (g_pattern_match_simple(pattern, *name) && !g_str_has_prefix(*name, EBS_UPROBE_SYSTEM))
            g_ptr_array_add(matches, g_strdup(*name));
    return matches->len ? check_matches(matches->len, pattern)
                        : ebs_error_usage("it matches no tracepoint; `ebs events :` lists them");
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static ebs_error *resolve_tracepoints(ebs_plan *plan, ebs_event_request request, GPtrArray *events)
{
    const char *modifiers = strchrnul(strchr(request.name, ':') + 1, ':');
    g_autofree char *pattern = g_strndup(request.name, modifiers - request.name);
    g_autoptr(GPtrArray) matches = g_ptr_array_new_with_free_func(g_free);
    EBS_TRY(
        ebs_error_prefix(match_tracepoints(pattern, matches), "event '%.200s': ", request.name));
    g_ptr_array_sort(matches, by_text);
    for (guint i = 0; i < matches->len; i++) {
        g_autofree char *name = g_strconcat(matches->pdata[i], modifiers, NULL);
        request.name = name;
        EBS_TRY(ebs_event_resolve(&request, events, plan->notices));
    }
    return NULL;
}

/* The kernel passes over an instruction that it cannot probe in silence, unless the file is already
 * mapped when the event is opened. So it is mapped here during the trial. */
static ebs_error *resolve_probe(ebs_plan *plan, const ebs_event_request *request, int file,
                                GPtrArray *events)
{
    struct stat status = {0};
    fstat(file, &status);
    void *mapping = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    ebs_error *error = ebs_event_resolve(request, events, plan->notices);
    if (mapping != MAP_FAILED)
        munmap(mapping, (size_t)status.st_size);
    return error;
}

static ebs_error *find_probes(ebs_plan *plan, const char *name, ebs_probe_list **list)
{
    EBS_TRY(ebs_probes_find(name, list));
    EBS_TRY(check_matches((*list)->probes->len, name));
    return plan->uprobes ? NULL : ebs_uprobes_new(&plan->uprobes);
}

static ebs_error *resolve_probes(ebs_plan *plan, ebs_event_request request, GPtrArray *events)
{
    const char *modifiers = g_strrstr(request.name, ":period=") ?: strchr(request.name, '\0');
    g_autofree char *name = g_strndup(request.name, modifiers - request.name);
    g_autoptr(ebs_probe_list) list = NULL;
    EBS_TRY(ebs_error_prefix(find_probes(plan, name, &list), "event '%.200s': ", name));
    EBS_EACH(ebs_probe, probe, list->probes) {
        g_autofree char *tracepoint = NULL;
        EBS_TRY(
            ebs_error_prefix(ebs_uprobes_add(plan->uprobes, list->file, probe->sites, &tracepoint),
                             "event '%.200s': ", probe->name));
        g_autofree char *spelling = g_strconcat(tracepoint, modifiers, NULL);
        request.name = probe->name;
        request.probe = spelling;
        EBS_TRY(resolve_probe(plan, &request, list->file, events));
    }
    if (!ebs_uprobe_sample_fields() && plan->target != EBS_TARGET_MACHINE)
        ebs_notice(plan->notices, "before Linux 6.12 a probe also slows other processes that run "
                                  "its code, though only the target's hits are counted");
    return NULL;
}

ebs_error *ebs_plan_resolve(ebs_plan *plan, ebs_event_request request, GPtrArray *events)
{
    if (!request.code && ebs_name_is_probe(request.name))
        return resolve_probes(plan, request, events);
    if (!request.code && ebs_name_has_wildcard(request.name) && strchr(request.name, ':'))
        return resolve_tracepoints(plan, request, events);
    return ebs_event_resolve(&request, events, plan->notices);
}
