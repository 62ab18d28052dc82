#include "engine/flight/cpu_use.h"

#include <string.h>

enum {
    PARTS = 5,
    STEPS_IN_PART = 4, /* the window slides by one step at a time */
    STEPS = PARTS * STEPS_IN_PART
};

struct ebs_cpu_use {
    double limit;
    int64_t step_ns;
    int64_t window[STEPS]; /* busy ns in the steps before `next` */
    int64_t next;          /* the step that is judged next, from the run's start */
    GArray *pending;       /* of int64_t: busy ns from step `first_pending` on */
    int64_t first_pending;
    bool is_high;
};

ebs_cpu_use *ebs_cpu_use_new(double limit, int64_t length_ns)
{
    ebs_cpu_use use = {.limit = limit,
                       .step_ns = MAX(length_ns / STEPS, 1),
                       .pending = g_array_new(FALSE, TRUE, sizeof(int64_t))};
    return g_memdup2(&use, sizeof use);
}

void ebs_cpu_use_free(ebs_cpu_use *use)
{
    if (!use)
        return;
    g_array_unref(use->pending);
    g_free(use);
}

static int64_t *pending_at(ebs_cpu_use *use, int64_t step)
{
    guint index = (guint)(step - use->first_pending);
    g_array_set_size(use->pending, MAX(use->pending->len, index + 1));
    return &g_array_index(use->pending, int64_t, index);
}

void ebs_cpu_use_add(ebs_cpu_use *use, int64_t start_ns, int64_t end_ns)
{
    for (int64_t step = start_ns / use->step_ns; start_ns < end_ns; step++) {
        int64_t until_ns = MIN((step + 1) * use->step_ns, end_ns);
        *pending_at(use, MAX(step, use->next)) += until_ns - start_ns;
        start_ns = until_ns;
    }
}

static double mean_of(const ebs_cpu_use *use, int first, int count)
{
    int64_t sum = 0;
    for (int i = first; i < first + count; i++)
        sum += use->window[i];
    return (double)sum / (double)(count * use->step_ns);
}

static bool is_high_throughout(const ebs_cpu_use *use)
{
    for (int part = 0; part < PARTS; part++)
        if (mean_of(use, part * STEPS_IN_PART, STEPS_IN_PART) <= use->limit)
            return false;
    return use->next >= STEPS;
}

bool ebs_cpu_use_advance(ebs_cpu_use *use, int64_t until_ns, int64_t *at_ns, double *busy)
{
    while ((use->next + 1) * use->step_ns <= until_ns) {
        memmove(use->window, use->window + 1, sizeof use->window - sizeof *use->window);
        use->window[STEPS - 1] = *pending_at(use, use->next++);
        *at_ns = use->next * use->step_ns;
        *busy = mean_of(use, 0, STEPS);
        /* One stretch of high use fires once, even if it dips now and then. */
        bool rises = !use->is_high && is_high_throughout(use);
        use->is_high = rises || (use->is_high && *busy > use->limit);
        if (rises)
            return true;
    }
    g_array_remove_range(use->pending, 0, (guint)(use->next - use->first_pending));
    use->first_pending = use->next;
    return false;
}
