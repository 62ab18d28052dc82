#include "pmu/trial.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "pmu/advice.h"
#include "pmu/group_trial.h"
#include "pmu/sample_fields.h"
#include "pmu/sysfs.h"

enum {
    CGROUP_SWITCHES = 11,  /* PERF_COUNT_SW_CGROUP_SWITCHES, which headers before Linux 5.13 lack */
    KERNEL_ENOTSUPP = 524, /* not meant to leave the kernel, but it does */
};

static bool is_refusal(int errnum)
{
    return errnum == EACCES || errnum == EPERM;
}

static int probe(ebs_event *event)
{
    ebs_event_set_sample_fields(event);
    ebs_event_set_periods(event);
    return ebs_event_probe(event, event->default_period, 0);
}

/* On a KVM host a core's counters run on inside guests, whose addresses mean nothing here. IBS and
 * the PMUs of some virtual machines cannot tell guests apart, and refuse the request. */
static int probe_without_guests(ebs_event *event)
{
    struct perf_event_attr *attr = &event->attr;
    if (!event->guests_named && event->pmu && ebs_core_pmu_named(event->pmu)) {
        attr->exclude_guest = 1;
        int errnum = probe(event);
        if (errnum != EINVAL && errnum != EOPNOTSUPP)
            return errnum;
        attr->exclude_guest = 0;
    }
    return probe(event);
}

/* Tries the event as it is, then in the forms that particular PMUs and kernels insist on. */
static int probe_forms(ebs_event *event)
{
    int errnum = probe_without_guests(event);
    struct perf_event_attr plain = event->attr;
    if (!errnum || is_refusal(errnum) || event->kind != EBS_EVENT_HARDWARE || !event->pmu)
        return errnum;
    if (ebs_event_uses_ibs(event)) /* tells user from kernel code only in software, from 6.14 */
        ebs_error_free(ebs_sysfs_apply_terms("ibs_op", "swfilt", &event->attr));
    else if (event->cpus && (plain.type == PERF_TYPE_HARDWARE || plain.type == PERF_TYPE_HW_CACHE))
        event->attr.config = (uint32_t)plain.config; /* before Linux 6.6 Arm goes by the CPU */
    if (memcmp(&plain, &event->attr, sizeof plain) != 0 && !probe_without_guests(event))
        return 0;
    event->attr = plain;
    return errnum;
}

static int probe_levels(ebs_event *event)
{
    int errnum = probe_forms(event);
    if (!is_refusal(errnum) || event->levels_named || event->kernel_hidden)
        return errnum;
    event->attr.exclude_kernel = event->attr.exclude_hv = 1;
    event->kernel_hidden = true;
    return probe_forms(event);
}

static int first_precision(const ebs_event *event)
{
    int asked = event->precise_asked;
    if (asked == EBS_PRECISE_UNSET && event->use.addresses && ebs_event_is_memory_access(event))
        asked = EBS_PRECISE_BEST;
    if (asked <= 0 || event->use.counting)
        return 0;
    if (asked == EBS_PRECISE_BEST && event->spares_level_3)
        asked = 2;
    return MIN(asked, ebs_event_best_precision(event));
}

/* Where the level is left to ebs, addresses count for more than precision. */
static int probe_precisions(ebs_event *event)
{
    for (int level = first_precision(event);; level--) {
        event->attr.precise_ip = (unsigned)level;
        int errnum = probe_levels(event);
        bool loses_addresses =
            event->use.addresses && !event->addresses && event->precise_asked == EBS_PRECISE_BEST;
        if (level == 0 || (!errnum && !loses_addresses))
            return errnum;
    }
}

/* Intel's cores refuse periods under 32 or 128, depending on the model and the precision. */
static void find_lowest_period(ebs_event *event)
{
    if (event->kind != EBS_EVENT_HARDWARE || event->use.counting)
        return;
    while (event->lowest_period < 128 && ebs_event_probe(event, event->lowest_period, 0) == EINVAL)
        event->lowest_period = event->lowest_period < 32 ? 32 : 128;
}

static ebs_error *unusable(int errnum, const char *advice)
{
    ebs_error *error = ebs_error_usage("%s", advice);
    error->errnum = errnum;
    return error;
}

static bool happens_in_kernel_only(const ebs_event *event)
{
    if (event->attr.type == PERF_TYPE_TRACEPOINT) /* system calls are charged to their caller */
        return !event->is_probe && !g_str_has_prefix(event->name, "syscalls:") &&
               !g_str_has_prefix(event->name, "probe_") && !g_str_has_prefix(event->name, "sdt_") &&
               !g_str_has_prefix(event->name, "uprobes:");
    uint64_t id = event->attr.config;
    return event->attr.type == PERF_TYPE_SOFTWARE &&
           (id == PERF_COUNT_SW_CONTEXT_SWITCHES || id == PERF_COUNT_SW_CPU_MIGRATIONS ||
            id == CGROUP_SWITCHES);
}

static ebs_error *refuse_silent_event(const ebs_event *event)
{
    if (!event->attr.exclude_kernel || !happens_in_kernel_only(event))
        return NULL;
    g_autofree char *remedy =
        event->kernel_hidden ? ebs_advice_for_kernel_samples() : g_strdup("leave out :u");
    g_autofree char *advice = g_strdup_printf(
        "it happens in kernel code only, so it would %s: %s%s",
        event->use.counting ? "count nothing" : "give no sample", remedy,
        event->attr.type == PERF_TYPE_SOFTWARE ? " (`ebs switches` needs no event)" : "");
    return unusable(event->kernel_hidden ? EACCES : EINVAL, advice);
}

static ebs_error *explain(const ebs_event *event, uint64_t period, uint64_t rate, int errnum)
{
    struct perf_event_attr attr = ebs_event_trial_attr(event, period, rate);
    g_autofree char *advice = ebs_advice_for_open(&attr, event->use.system_wide ? -1 : 0, errnum);
    return unusable(errnum, advice);
}

ebs_error *ebs_event_try(ebs_event *event, const ebs_event_use *use)
{
    event->use = *use;
    g_autoptr(ebs_event) slots = ebs_event_new_leader(event);
    if (slots && !use->counting && g_str_equal(slots->requested, "slots"))
        return unusable(EINVAL, "the CPU keeps it as a fraction of slots, which can only be "
                                "counted; use `ebs stat`, or sample with `--config topdown`");
    int errnum = probe_precisions(event);
    if (errnum && use->branches) {
        event->use.branches = false;
        errnum = probe_precisions(event);
    }
    if (event->is_probe && (errnum == KERNEL_ENOTSUPP || errnum == EINVAL || errnum == ENOEXEC))
        return unusable(errnum, "the kernel cannot put a probe on the instruction there; probe a "
                                "caller or a callee instead");
    if (errnum)
        return explain(event, event->default_period, 0, errnum);
    find_lowest_period(event);
    return refuse_silent_event(event);
}

static bool is_more_precise_without_stacks(const ebs_event *event)
{
    ebs_event bare = *event;
    bare.attr.precise_ip++;
    bare.use.stack_bytes = 0;
    return event->use.stack_bytes && !probe_forms(&bare);
}

const char *ebs_event_why_less_precise(const ebs_event *event)
{
    if (event->kind == EBS_EVENT_CLOCK)
        return "a timer's samples cannot be precise";
    if (ebs_event_best_precision(event) == 0)
        return "this machine has no precise sampling";
    if (is_more_precise_without_stacks(event))
        return "this kernel has no more for samples with stacks; --stacks none does without them";
    if (ebs_sysfs_pmu_type("ibs_op") < 0)
        return "the CPU has no more for this event";
    if (event->attr.precise_ip)
        return "AMD's IBS has no more";
    if (event->use.branches)
        return "AMD's IBS has no branch records";
    return "AMD's IBS takes only cycles and r0c1; it needs Linux 6.2 to follow a process, and "
           "6.14 to leave out kernel code";
}

/* Where the kernel would quietly use another value, the weights would be wrong. */
ebs_error *ebs_event_check_period(const ebs_event *event, uint64_t period, uint64_t rate)
{
    bool too_low = period && period < event->lowest_period;
    if (event->kind == EBS_EVENT_CLOCK && too_low)
        return ebs_error_usage("%s counts nanoseconds, and cannot be sampled every %" PRIu64
                               "; give it at least %" PRIu64,
                               event->name, period, event->lowest_period);
    if (period % event->period_step || (event->period_step > 1 && too_low))
        return ebs_error_usage("%s cannot be sampled every %" PRIu64
                               " events; give it a multiple of %" PRIu64 " from %" PRIu64,
                               event->name, period, event->period_step, event->lowest_period);
    int errnum = event->kind == EBS_EVENT_HARDWARE ? ebs_event_probe(event, period, rate) : 0;
    if (!errnum)
        return NULL;
    if (too_low)
        return ebs_error_usage("this CPU cannot sample %s every %" PRIu64
                               " events at precision %d; give it at least %" PRIu64,
                               event->name, period, (int)event->attr.precise_ip,
                               event->lowest_period);
    if (!period && errnum == EINVAL)
        return ebs_error_usage("the kernel has no frequency mode for %s, so it cannot be "
                               "calibrated; give it a value with --sample-after",
                               event->name);
    return ebs_error_prefix(explain(event, period, rate, errnum),
                            "cannot sample %s: ", event->name);
}
