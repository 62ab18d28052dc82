#include "export/hosts.h"

enum {
    HOSTS_IN_NOTICE = 8,
    FIRST_SPARE_TID = 5000000, /* above any that Linux gives */
};

struct ebs_tid_numbering {
    GHashTable *taken; /* TIDs */
    GHashTable *first; /* by host and TID: the number of the first thread that had it there */
    GHashTable *owned; /* by host and TID: a profiled thread has that number */
    int32_t next_spare;
};

static int cpu_limit(const GArray *cpus)
{
    return cpus->len ? g_array_index(cpus, int, cpus->len - 1) + 1 : 0;
}

ebs_host *ebs_number_hosts(const ebs_selection *selection, ebs_notices *notices)
{
    size_t count = ebs_selection_count(selection);
    g_autofree ebs_host *distinct = g_new0(ebs_host, count);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    ebs_host *by_result = g_new(ebs_host, count);
    for (size_t i = 0; i < count; i++) {
        const ebs_setup *setup = ebs_selection_setup(selection, i);
        guint index = names->len;
        if (!g_ptr_array_find_with_equal_func(names, setup->host, g_str_equal, &index))
            g_ptr_array_add(names, setup->host);
        int cpus = MAX(cpu_limit(setup->cpus), cpu_limit(setup->online_cpus));
        distinct[index].cpu_count = MAX(distinct[index].cpu_count, cpus);
        by_result[i].index = distinct[index].index = index;
    }

    g_autoptr(GString) numbering = g_string_new(NULL);
    for (guint i = 1; i < names->len; i++) {
        distinct[i].first_cpu = distinct[i - 1].first_cpu + distinct[i - 1].cpu_count;
        if (i < HOSTS_IN_NOTICE)
            g_string_append_printf(numbering, ", %s from %d", (char *)names->pdata[i],
                                   distinct[i].first_cpu);
    }
    if (names->len > 1)
        ebs_notice(notices, "CPUs are numbered across hosts: %s from 0%s%s",
                   (char *)names->pdata[0], numbering->str,
                   names->len > HOSTS_IN_NOTICE ? ", and so on" : "");
    for (size_t i = 0; i < count; i++)
        by_result[i] = distinct[by_result[i].index];
    return by_result;
}

ebs_tid_numbering *ebs_tid_numbering_new(void)
{
    ebs_tid_numbering numbers = {g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL),
                                 g_hash_table_new(NULL, NULL), FIRST_SPARE_TID};
    return g_memdup2(&numbers, sizeof numbers);
}

void ebs_tid_numbering_free(ebs_tid_numbering *numbers)
{
    g_hash_table_unref(numbers->taken);
    g_hash_table_unref(numbers->first);
    g_hash_table_unref(numbers->owned);
    g_free(numbers);
}

/* A thread that one rank saw only as a waker may be one that another rank profiled, so those two
 * share a number. */
static int32_t number_thread(ebs_tid_numbering *numbers, size_t host, const ebs_thread *thread)
{
    void *key = (void *)((uintptr_t)host << 32 | (uint32_t)thread->tid);
    int32_t number = GPOINTER_TO_INT(g_hash_table_lookup(numbers->first, key));
    if (!thread->foreign && !g_hash_table_add(numbers->owned, key))
        return numbers->next_spare++;
    if (!number) {
        bool is_free = thread->tid > 0 && thread->tid < FIRST_SPARE_TID &&
                       g_hash_table_add(numbers->taken, GINT_TO_POINTER(thread->tid));
        number = is_free ? thread->tid : numbers->next_spare++;
        g_hash_table_insert(numbers->first, key, GINT_TO_POINTER(number));
    }
    return number;
}

int32_t *ebs_number_threads(ebs_tid_numbering *numbers, size_t host, const ebs_result *result)
{
    int32_t *tids = g_new(int32_t, result->threads->len);
    for (uint32_t id = 0; id < result->threads->len; id++)
        tids[id] = number_thread(numbers, host, ebs_result_thread(result, id));
    return tids;
}

uint64_t ebs_export_clock_ns(const ebs_view *view, int64_t time_ns)
{
    return (uint64_t)ebs_selection_origin(view->selection)->start_clock_ns +
           (uint64_t)(view->offset_ns + time_ns);
}
