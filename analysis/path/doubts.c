#include "analysis/path/doubts.h"

#include "base/figures.h"
#include "base/units.h"

#define NOTABLE_PCT 2

/* The functions in which known libraries spin. An OpenMP runtime is often stripped, and takes
 * little time of its own otherwise, so all of it counts. */
#define SPINNING_FUNCTIONS                                                                         \
    "(^|_|::)([Ss]pin(_?[Ll]ock|_?[Ww]ait|_?[Pp]ause|_delay|_loop|_until)?|busy_?(wait|poll)|"     \
    "sched_yield|s_lock|opal_progress|ucp_worker_progress)($|_|\\(|::)|^MPID.*_[Pp]rogress"
#define SPINNING_MODULES "^lib(gomp|omp|iomp5)[-.]"

typedef enum {
    NO_WAKER,
    LOST,
    SPINNING,
    DOUBT_KINDS
} doubt_kind;

typedef struct {
    uint64_t total_ns;
    /* Where it is worst. */
    uint32_t thread;
    ebs_window time;
    const char *place;
} doubt;

struct ebs_path_doubts {
    const ebs_result *result;
    uint64_t total_ns;
    doubt doubts[DOUBT_KINDS];
    int64_t spin_lead_ns;
    GRegex *functions;
    GRegex *modules;
    GHashTable *verdicts; /* by the address of a name: 1 if it spins, 2 if not */
};

ebs_path_doubts *ebs_path_doubts_new(const ebs_result *result)
{
    ebs_path_doubts *doubts = g_new0(ebs_path_doubts, 1);
    doubts->result = result;
    doubts->functions = g_regex_new(SPINNING_FUNCTIONS, G_REGEX_RAW, 0, NULL);
    doubts->modules = g_regex_new(SPINNING_MODULES, G_REGEX_RAW, 0, NULL);
    doubts->verdicts = g_hash_table_new(NULL, NULL);
    return doubts;
}

void ebs_path_doubts_free(ebs_path_doubts *doubts)
{
    g_regex_unref(doubts->functions);
    g_regex_unref(doubts->modules);
    g_hash_table_unref(doubts->verdicts);
    g_free(doubts);
}

static bool matches(const ebs_path_doubts *self, const GRegex *pattern, const char *name)
{
    int verdict = GPOINTER_TO_INT(g_hash_table_lookup(self->verdicts, name));
    if (!verdict) {
        verdict = g_regex_match(pattern, name, 0, NULL) ? 1 : 2;
        g_hash_table_insert(self->verdicts, (char *)name, GINT_TO_POINTER(verdict));
    }
    return verdict == 1;
}

/* The name of the function or module in which the stack's user code spins, or NULL. */
static const char *spinning_place(const ebs_path_doubts *self, uint32_t stack)
{
    const ebs_result *result = self->result;
    for (bool is_leaf = true; stack != EBS_NONE && stack >= EBS_ROOT_COUNT; is_leaf = false) {
        const ebs_stack_node *node = ebs_result_stack(result, stack);
        const ebs_function *function =
            ebs_result_function(result, ebs_result_frame(result, node->frame)->function);
        const ebs_module *module = ebs_result_module(result, function->module);
        if (module->kind != EBS_MODULE_KERNEL)
            return matches(self, self->functions, function->name)          ? function->name
                   : is_leaf && matches(self, self->modules, module->name) ? module->name
                                                                           : NULL;
        stack = node->parent;
    }
    return NULL;
}

static void add_wait(doubt *own, const ebs_weight *weight)
{
    own->total_ns += weight->weight;
    if ((int64_t)weight->weight > own->time.end_ns - own->time.start_ns) {
        own->thread = weight->thread;
        own->time = (ebs_window){weight->time_ns, weight->time_ns + (int64_t)weight->weight};
    }
}

/* The thread and place are those of most of the time, if any has most: each weight elsewhere takes
 * from their lead, and replaces them when that is gone. */
static void add_spin(doubt *own, int64_t *lead_ns, const ebs_weight *weight, const char *place)
{
    own->total_ns += weight->weight;
    bool is_same = own->place && own->thread == weight->thread && own->place == place;
    *lead_ns += is_same ? (int64_t)weight->weight : -(int64_t)weight->weight;
    if (is_same) {
        own->time.end_ns = weight->time_ns;
    } else if (*lead_ns <= 0) {
        *lead_ns = -*lead_ns;
        *own = (doubt){own->total_ns, weight->thread, {weight->time_ns, weight->time_ns}, place};
    }
}

void ebs_path_doubts_add(ebs_path_doubts *doubts, const ebs_weight *weight)
{
    doubts->total_ns += weight->weight;
    const char *place = NULL;
    if (weight->state == EBS_SPAN_FOR_UNKNOWN)
        add_wait(&doubts->doubts[NO_WAKER], weight);
    else if (weight->state == EBS_SPAN_UNKNOWN)
        add_wait(&doubts->doubts[LOST], weight);
    else if (weight->state == EBS_SPAN_RUNNING && (place = spinning_place(doubts, weight->stack)))
        add_spin(&doubts->doubts[SPINNING], &doubts->spin_lead_ns, weight, place);
}

static char *explain(const ebs_path_doubts *self, doubt_kind kind)
{
    if (kind == SPINNING)
        return g_strdup_printf("in %s, which spins while it waits, so no wake-up shows for whom; "
                               "make it block, as OMP_WAIT_POLICY=passive does for OpenMP",
                               self->doubts[kind].place);
    if (kind == LOST)
        return g_strdup("where records were lost; see 'ebs info'");
    return g_strdup(self->result->setup->has_wakers
                        ? "in waits whose end was not recorded"
                        : "in waits with no known waker; record without --no-wakers, as root or "
                          "with CAP_PERFMON (see 'ebs doctor')");
}

void ebs_path_doubts_say(const ebs_path_doubts *doubts, ebs_notices *notices)
{
    for (doubt_kind kind = 0; kind < DOUBT_KINDS; kind++) {
        const doubt *own = &doubts->doubts[kind];
        double pct = own->total_ns ? 100.0 * (double)own->total_ns / (double)doubts->total_ns : 0;
        /* Even a short loss may hold the wake-up that would have led elsewhere. */
        if (!own->total_ns || (pct < NOTABLE_PCT && kind != LOST))
            continue;
        const ebs_thread *thread = ebs_result_thread(doubts->result, own->thread);
        g_autofree char *why = explain(doubts, kind);
        ebs_notice(notices,
                   "the critical path is uncertain, above all in %s (%s) from %.3f s to %.3f s: %s "
                   "of it is %s",
                   thread->name, thread->label, ebs_seconds(own->time.start_ns),
                   ebs_seconds(own->time.end_ns), ebs_pct_figure(pct).text, why);
    }
}
