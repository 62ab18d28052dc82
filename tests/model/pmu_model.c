/* Answers perf_event_open for hardware events as another processor's driver would, by the rules in
 * cores.c. An event that it accepts is really opened as cpu-clock, so its counts and samples mean
 * nothing: this tests what ebs asks for, not what it measures.
 *
 *   PMU_MODEL      the PMUs as TYPE=RULES[@CPU], such as "4=golden-cove@0,10=gracemont@1"
 *   PMU_MODEL_LOG  a file that gets a line of JSON for each request
 *   PMU_MODEL_REFUSES_PRECISE_STACKS  a kernel that has no precision with a copy of the stack */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/model/cores.h"

enum {
    MOST_PMUS = 4,
    MOST_MEMBERS = 32,
    MOST_DESCRIPTORS = 4096,
    SLOTS = 0x400,
    LOAD_LATENCY = 0x1cd,
    LOAD_LATENCY_AUX = 0x8203,
    IBS_FILTER = 1, /* in config2: user and kernel code are told apart in software */
    QUIET_PERIOD_NS = 1000000,
};

typedef struct {
    uint32_t type;
    int cpu; /* the only one that has it, or -1 */
    const core_rules *rules;
} pmu;

typedef struct {
    const pmu *pmu;
    uint16_t code;
    counters allowed;
    bool samples;
} member;

typedef struct {
    member members[MOST_MEMBERS];
    unsigned count;
} group;

static pmu pmus[MOST_PMUS];
static group groups[MOST_DESCRIPTORS]; /* by their leader's descriptor */

static void __attribute__((constructor)) read_pmus(void)
{
    const char *model = getenv("PMU_MODEL");
    char *text = strdup(model ? model : ""), *rest = text;
    for (pmu *each = pmus; rest && *rest && each < pmus + MOST_PMUS; each++) {
        char *entry = strsep(&rest, ",");
        each->type = (uint32_t)strtoul(strsep(&entry, "="), NULL, 10);
        each->rules = entry ? core_rules_named(strsep(&entry, "@")) : NULL;
        each->cpu = entry ? (int)strtol(entry, NULL, 10) : -1;
        if (!each->rules)
            abort();
    }
    free(text);
}

static bool is_generic(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

static const pmu *find_pmu(const struct perf_event_attr *attr, int cpu)
{
    uint32_t type = is_generic(attr) ? (uint32_t)(attr->config >> 32) : attr->type;
    bool any_core = type == 0 || type == PERF_TYPE_RAW;
    for (const pmu *each = pmus; each < pmus + MOST_PMUS && each->rules; each++)
        if ((each->type == type || (any_core && each == pmus)) &&
            (cpu < 0 || each->cpu < 0 || each->cpu == cpu))
            return each;
    return NULL;
}

static uint16_t code_of(const struct perf_event_attr *attr, const core_rules *rules)
{
    uint32_t id = (uint32_t)attr->config;
    if (attr->type == PERF_TYPE_HARDWARE)
        return id < PERF_COUNT_HW_MAX ? rules->generic[id] : 0;
    if (attr->type != PERF_TYPE_HW_CACHE)
        return (uint16_t)id;
    bool is_load = (id & 0xff) < PERF_COUNT_HW_CACHE_MAX && !(id & 0xfffeff00);
    return is_load ? rules->loads[id & 0xff][id >> 16] : 0;
}

static counters constrained(const constraint *rule, uint16_t code, counters otherwise)
{
    for (; rule && rule->mask; rule++)
        if ((code & rule->mask) == (rule->code & rule->mask))
            return rule->allowed;
    return otherwise;
}

static bool has_member(const group *joined, uint16_t code)
{
    for (unsigned i = 0; i < joined->count; i++)
        if (joined->members[i].code == code)
            return true;
    return false;
}

static int check_intel(const struct perf_event_attr *attr, const group *joined, member *added)
{
    const core_rules *rules = added->pmu->rules;
    bool level_3 = attr->precise_ip == 3;
    if (attr->precise_ip > rules->max_precise)
        return EOPNOTSUPP;
    if (attr->precise_ip && !added->samples)
        return EINVAL;
    if (added->samples && !attr->freq &&
        (attr->sample_period < rules->lowest_period ||
         (level_3 && attr->sample_period < rules->lowest_level_3_period)))
        return EINVAL;
    if (attr->precise_ip)
        added->allowed = constrained(rules->precise_constraints, added->code, added->allowed);
    if (level_3 && rules->level_3_counters)
        added->allowed = added->code == 0xc0 ? FIXED(0) : added->allowed & rules->level_3_counters;
    unsigned fraction = (added->code >> 8) - 0x80U;
    if (!(added->code & 0xff) && fraction < rules->fractions) {
        if (added->samples || !joined->count || joined->members[0].code != SLOTS ||
            joined->members[0].samples || attr->config >> 16)
            return EINVAL;
        added->allowed = FRACTION(fraction);
    }
    if (rules->latency_needs_aux && added->code == LOAD_LATENCY &&
        attr->sample_type & PERF_SAMPLE_DATA_SRC && !has_member(joined, LOAD_LATENCY_AUX))
        return ENODATA;
    return 0;
}

static int check_ibs(const struct perf_event_attr *attr, const member *added)
{
    bool excludes_levels = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv;
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
        return EOPNOTSUPP;
    if (!added->samples || (!attr->freq && attr->sample_period & 0xf) || attr->exclude_guest ||
        attr->exclude_host || attr->exclude_idle ||
        (excludes_levels && !(attr->config2 & IBS_FILTER)))
        return EINVAL;
    return 0;
}

/* AMD's driver hands precise cycles and retired operations to IBS, the next PMU in the model. */
static int forward_to_ibs(const struct perf_event_attr *attr, member *added)
{
    if (attr->precise_ip > 2)
        return EOPNOTSUPP;
    if ((added->code != 0x76 && added->code != 0xc1) || !added->pmu[1].rules)
        return ENOENT;
    added->pmu++;
    added->allowed = added->pmu->rules->general;
    return check_ibs(attr, added);
}

static int check_event(const struct perf_event_attr *attr, const group *joined, member *added)
{
    const core_rules *rules = added->pmu->rules;
    added->code = code_of(attr, rules);
    added->samples = attr->sample_period != 0;
    added->allowed = constrained(rules->constraints, added->code, rules->general);
    if (is_generic(attr) && !added->code)
        return ENOENT;
    if (attr->precise_ip && attr->sample_type & PERF_SAMPLE_STACK_USER &&
        getenv("PMU_MODEL_REFUSES_PRECISE_STACKS"))
        return EINVAL;
    if (rules->vendor == AMD_IBS)
        return check_ibs(attr, added);
    if (rules->vendor == AMD && attr->precise_ip)
        return forward_to_ibs(attr, added);
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK && !rules->has_branch_records)
        return EOPNOTSUPP;
    return rules->vendor == INTEL ? check_intel(attr, joined, added) : 0;
}

static bool can_schedule(const member *members, unsigned count, counters taken)
{
    if (!count)
        return true;
    for (counters left = members->allowed & ~taken; left; left &= left - 1)
        if (can_schedule(members + 1, count - 1, taken | (left & -left)))
            return true;
    return false;
}

/* Returns 0 or errno; on success `joined` has the new member. */
static int join(const struct perf_event_attr *attr, int cpu, group *joined)
{
    member added = {.pmu = find_pmu(attr, cpu)};
    if (!added.pmu)
        return ENOENT;
    int errnum = check_event(attr, joined, &added);
    if (errnum)
        return errnum;
    if (joined->count == MOST_MEMBERS || (joined->count && joined->members[0].pmu != added.pmu))
        return EINVAL;
    joined->members[joined->count++] = added;
    return can_schedule(joined->members, joined->count, 0) ? 0 : EINVAL;
}

static void log_request(const struct perf_event_attr *attr, const group *joined, int errnum)
{
    const char *path = getenv("PMU_MODEL_LOG");
    FILE *log = path ? fopen(path, "ae") : NULL;
    if (!log)
        return;
    (void)fprintf(log, "{\"errno\": %d, \"group\": [", errnum);
    for (unsigned i = 0; !errnum && i < joined->count; i++)
        (void)fprintf(log, "%s%d", i ? ", " : "", joined->members[i].code);
    (void)fputs("], \"attr\": \"", log);
    for (size_t i = 0; i < PERF_ATTR_SIZE_VER5; i++)
        (void)fprintf(log, "%02x", ((const unsigned char *)attr)[i]);
    (void)fputs("\"}\n", log);
    (void)fclose(log);
}

static struct perf_event_attr as_clock(const struct perf_event_attr *attr)
{
    struct perf_event_attr clock = {0};
    memcpy(&clock, attr, PERF_ATTR_SIZE_VER5);
    clock.size = PERF_ATTR_SIZE_VER5;
    clock.type = PERF_TYPE_SOFTWARE;
    clock.config = PERF_COUNT_SW_CPU_CLOCK;
    clock.config1 = clock.config2 = clock.branch_sample_type = 0;
    clock.precise_ip = 0;
    clock.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
    if (!clock.freq && clock.sample_period && clock.sample_period < QUIET_PERIOD_NS)
        clock.sample_period = QUIET_PERIOD_NS;
    return clock;
}

typedef long syscall_function(long number, ...);

/* The real kernel answers first, since it judges privilege before it asks a driver. */
static long open_modelled(syscall_function *real, const struct perf_event_attr *attr, pid_t tid,
                          int cpu, int leader, unsigned long flags)
{
    struct perf_event_attr clock = as_clock(attr);
    long fd = real(SYS_perf_event_open, &clock, tid, cpu, leader, flags);
    if (fd < 0)
        return fd;
    if (fd >= MOST_DESCRIPTORS || leader >= MOST_DESCRIPTORS)
        abort();
    group joined = leader < 0 ? (group){0} : groups[leader];
    int errnum = join(attr, cpu, &joined);
    log_request(attr, &joined, errnum);
    if (errnum) {
        close((int)fd);
        errno = errnum;
        return -1;
    }
    groups[leader < 0 ? fd : leader] = joined;
    return fd;
}

long syscall(long number, ...) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    syscall_function *real = (syscall_function *)dlsym(RTLD_NEXT, "syscall");
    va_list list;
    va_start(list, number);
    void *first = va_arg(list, void *);
    long rest[5];
    for (int i = 0; i < 5; i++)
        rest[i] = va_arg(list, long);
    va_end(list);
    const struct perf_event_attr *attr = number == SYS_perf_event_open ? first : NULL;
    if (attr && (is_generic(attr) || attr->type == PERF_TYPE_RAW || attr->type >= PERF_TYPE_MAX))
        return open_modelled(real, attr, (pid_t)rest[0], (int)rest[1], (int)rest[2],
                             (unsigned long)rest[3]);
    long answer = real(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
    if (attr && answer >= 0 && answer < MOST_DESCRIPTORS)
        groups[answer].count = 0;
    return answer;
}
