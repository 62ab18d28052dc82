#include "analysis/select/thread_filter.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

enum {
    LONGEST_NAME = 15, /* the kernel cuts a thread's name here */
    MOST_LISTED = 20,
    MOST_SUGGESTED = 1000
};

struct ebs_thread_filter {
    GStrv entries;
    GArray *pids; /* of int32_t */

    /* What the survey has found. */
    GHashTable *matched_words;
    GHashTable *matched_pids;
    bool any_chosen;
    GStrv names;          /* distinct */
    GPtrArray *threads;   /* "701.1 (name)" */
    GPtrArray *processes; /* "701 (name)" */
};

static GStrv split_words(const char *entry)
{
    GStrv words = *entry ? g_strsplit(entry, ",", -1) : g_strdupv((char *[]){"", NULL});
    for (char **word = words; *word; word++)
        g_strstrip(*word);
    return words;
}

static ebs_error *parse_pids(char *const *entries, GArray *pids)
{
    for (; entries && *entries; entries++) {
        g_auto(GStrv) words = split_words(*entries);
        for (char **word = words; *word; word++) {
            uint64_t number;
            EBS_TRY(ebs_error_prefix(ebs_parse_count(*word, 0, INT32_MAX, &number), "--pid: "));
            int32_t pid = (int32_t)number;
            g_array_append_val(pids, pid);
        }
    }
    return NULL;
}

ebs_error *ebs_thread_filter_new(char *const *threads, char *const *pids,
                                 ebs_thread_filter **filter)
{
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(int32_t));
    EBS_TRY(parse_pids(pids, numbers));
    *filter = g_new(ebs_thread_filter, 1);
    **filter = (ebs_thread_filter){
        .entries = threads ? g_strdupv((char **)threads) : g_new0(char *, 1),
        .pids = g_steal_pointer(&numbers),
        .matched_words = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .matched_pids = g_hash_table_new(NULL, NULL),
        .names = g_new0(char *, MOST_SUGGESTED + 1),
        .threads = g_ptr_array_new_with_free_func(g_free),
        .processes = g_ptr_array_new_with_free_func(g_free),
    };
    return NULL;
}

void ebs_thread_filter_free(ebs_thread_filter *filter)
{
    if (!filter)
        return;
    g_strfreev(filter->entries);
    g_array_unref(filter->pids);
    g_hash_table_unref(filter->matched_words);
    g_hash_table_unref(filter->matched_pids);
    g_strfreev(filter->names);
    g_ptr_array_unref(filter->threads);
    g_ptr_array_unref(filter->processes);
    g_free(filter);
}

/* A name may be typed as the program set it, or as a table shows it. */
static bool has_name(const ebs_thread *thread, const char *word)
{
    if (strncmp(thread->name, word, MAX(strlen(thread->name), LONGEST_NAME)) == 0)
        return true;
    if (!strchr(word, '\\'))
        return false;
    g_autofree char *printable = ebs_text_printable(thread->name);
    return strcmp(printable, word) == 0;
}

static bool choose_word(const ebs_result *result, const char *word, bool *chosen,
                        GHashTable *matched)
{
    gint64 tid;
    bool is_tid = g_ascii_string_to_signed(word, 10, 0, INT32_MAX, &tid, NULL);
    bool found = false;
    for (uint32_t id = 0; id < result->threads->len; id++) {
        const ebs_thread *thread = ebs_result_thread(result, id);
        if (!thread->foreign && ((is_tid && thread->tid == tid) ||
                                 strcmp(thread->label, word) == 0 || has_name(thread, word)))
            found = chosen[id] = true;
    }
    if (found && matched)
        g_hash_table_add(matched, g_strdup(word));
    return found;
}

static bool names_a_thread(const ebs_result *result, const char *entry)
{
    for (uint32_t id = 0; id < result->threads->len; id++) {
        const ebs_thread *thread = ebs_result_thread(result, id);
        if (!thread->foreign && has_name(thread, entry))
            return true;
    }
    return false;
}

static bool has_pid(const ebs_thread_filter *filter, int32_t pid)
{
    for (guint i = 0; i < filter->pids->len; i++)
        if (g_array_index(filter->pids, int32_t, i) == pid)
            return true;
    return false;
}

static bool *choose(const ebs_thread_filter *filter, const ebs_result *result, GHashTable *matched)
{
    bool *chosen = g_new0(bool, result->threads->len + 1);
    for (char **entry = filter->entries; *entry; entry++) {
        /* A name may itself hold a comma. */
        if (names_a_thread(result, *entry)) {
            choose_word(result, *entry, chosen, matched);
            continue;
        }
        g_auto(GStrv) words = split_words(*entry);
        for (char **word = words; *word; word++)
            choose_word(result, *word, chosen, matched);
    }
    for (uint32_t id = 0; id < result->threads->len; id++) {
        const ebs_thread *thread = ebs_result_thread(result, id);
        chosen[id] = !thread->foreign && (chosen[id] || !*filter->entries) &&
                     (filter->pids->len == 0 || has_pid(filter, thread->pid));
    }
    return chosen;
}

bool *ebs_thread_filter_apply(const ebs_thread_filter *filter, const ebs_result *result)
{
    return choose(filter, result, NULL);
}

static void note_choices(ebs_thread_filter *filter, const ebs_thread *thread)
{
    if (!filter->names[MOST_SUGGESTED - 1] &&
        !g_strv_contains((const char *const *)filter->names, thread->name))
        filter->names[g_strv_length(filter->names)] = g_strdup(thread->name);
    if (filter->threads->len <= MOST_LISTED)
        g_ptr_array_add(filter->threads, g_strdup_printf("%s (%s)", thread->label, thread->name));
    if (filter->processes->len <= MOST_LISTED && thread->process == thread->id)
        g_ptr_array_add(filter->processes, g_strdup_printf("%d (%s)", thread->pid, thread->name));
}

void ebs_thread_filter_survey(ebs_thread_filter *filter, const ebs_result *result)
{
    g_autofree bool *chosen = choose(filter, result, filter->matched_words);
    for (uint32_t id = 0; id < result->threads->len; id++) {
        const ebs_thread *thread = ebs_result_thread(result, id);
        if (thread->foreign)
            continue;
        filter->any_chosen |= chosen[id];
        if (has_pid(filter, thread->pid))
            g_hash_table_add(filter->matched_pids, GINT_TO_POINTER(thread->pid));
        note_choices(filter, thread);
    }
}

static ebs_error *append_choices(ebs_error *error, const GPtrArray *choices)
{
    if (choices->len == 0)
        return ebs_error_append(error, "; none was recorded");
    for (guint i = 0; i < MIN(choices->len, MOST_LISTED); i++)
        ebs_error_append(error, "%s%s", i ? ", " : "; choose from ", (char *)choices->pdata[i]);
    if (choices->len > MOST_LISTED)
        ebs_error_append(error, " and the others that 'ebs threads' lists");
    return error;
}

static ebs_error *no_such_thread(const ebs_thread_filter *filter, const char *word)
{
    ebs_error *error = ebs_error_usage("--thread: there is no thread '%s'", word);
    const char *nearest = ebs_text_nearest(word, (const char *const *)filter->names);
    if (nearest)
        ebs_error_append(error, " (did you mean %s?)", nearest);
    return append_choices(error, filter->threads);
}

ebs_error *ebs_thread_filter_check(const ebs_thread_filter *filter)
{
    for (char **entry = filter->entries; *entry; entry++) {
        if (g_hash_table_contains(filter->matched_words, *entry))
            continue;
        g_auto(GStrv) words = split_words(*entry);
        for (char **word = words; *word; word++)
            if (!g_hash_table_contains(filter->matched_words, *word))
                return no_such_thread(filter, *word);
    }
    for (guint i = 0; i < filter->pids->len; i++) {
        int32_t pid = g_array_index(filter->pids, int32_t, i);
        if (!g_hash_table_contains(filter->matched_pids, GINT_TO_POINTER(pid)))
            return append_choices(ebs_error_usage("--pid: there is no process %d", pid),
                                  filter->processes);
    }
    if (*filter->entries && !filter->any_chosen)
        return ebs_error_usage("no thread matches both --thread and --pid; leave one of them out");
    return NULL;
}
