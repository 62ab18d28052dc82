#include "analysis/keys.h"

#include "analysis/accesses.h"
#include "analysis/describe.h"
#include "analysis/memory/addresses.h"
#include "analysis/memory/data_keys.h"
#include "analysis/wait_stack.h"
#include "base/each.h"
#include "base/text.h"

static uint64_t thread_value(const ebs_key_context *context G_GNUC_UNUSED, const ebs_weight *weight)
{
    return weight->thread;
}

static void label_thread(const ebs_key_context *context, const ebs_weight *weight, ebs_label *label)
{
    const ebs_thread *thread = ebs_result_thread(context->view->result, weight->thread);
    label->text[EBS_LABEL_THREAD] = thread->label;
    label->text[EBS_LABEL_THREAD_NAME] = thread->name;
    label->number[EBS_LABEL_TID] = thread->tid;
}

/* The names that processes with different command lines share. */
static void *find_shared_names(const ebs_key_context *context)
{
    GHashTable *shared = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) commands = g_hash_table_new(g_str_hash, g_str_equal);
    EBS_EACH(const ebs_thread, thread, context->view->result->threads) {
        if (!thread->command_line)
            continue;
        const char *other = g_hash_table_lookup(commands, thread->name);
        if (other && !g_str_equal(other, thread->command_line))
            g_hash_table_add(shared, (char *)thread->name);
        g_hash_table_insert(commands, (char *)thread->name, (char *)thread->command_line);
    }
    return shared;
}

static void free_shared_names(void *shared)
{
    g_hash_table_unref(shared);
}

static void label_process(const ebs_key_context *context, const ebs_weight *weight,
                          ebs_label *label)
{
    const ebs_thread *thread = ebs_result_thread(context->view->result, weight->thread);
    const ebs_thread *first = ebs_result_thread(context->view->result, thread->process);
    label->text[EBS_LABEL_PROCESS] = first->label;
    label->text[EBS_LABEL_PROCESS_NAME] = first->name;
    if (context->state && g_hash_table_contains(context->state, first->name))
        label->text[EBS_LABEL_COMMAND] = first->command_line;
    label->number[EBS_LABEL_PID] = thread->pid;
}

static void label_cgroup(const ebs_key_context *context, const ebs_weight *weight, ebs_label *label)
{
    label->text[EBS_LABEL_CGROUP] =
        ebs_cgroup_label(ebs_result_thread(context->view->result, weight->thread));
}

static ebs_error *check_cgroups(const ebs_setup *setup, const char *path)
{
    return setup->has_cgroups
               ? NULL
               : ebs_error_failed("%s has no cgroups; record it again with this ebs's 'ebs run'",
                                  path);
}

static uint64_t cpu_value(const ebs_key_context *context G_GNUC_UNUSED, const ebs_weight *weight)
{
    return (uint32_t)weight->cpu;
}

static void label_cpu(const ebs_key_context *context G_GNUC_UNUSED, const ebs_weight *weight,
                      ebs_label *label)
{
    label->number[EBS_LABEL_CPU] = weight->cpu;
}

static void label_host(const ebs_key_context *context, const ebs_weight *weight G_GNUC_UNUSED,
                       ebs_label *label)
{
    label->text[EBS_LABEL_HOST] = context->view->result->setup->host;
}

static void label_rank(const ebs_key_context *context, const ebs_weight *weight G_GNUC_UNUSED,
                       ebs_label *label)
{
    label->number[EBS_LABEL_RANK] = context->view->result->setup->rank;
}

static void label_file(const ebs_key_context *context, const ebs_weight *weight G_GNUC_UNUSED,
                       ebs_label *label)
{
    label->text[EBS_LABEL_FILE] = context->view->result->path;
}

static void *open_regions(const ebs_key_context *context)
{
    return (void *)ebs_view_regions_split(context->view->regions, context->view->result);
}

static uint64_t region_value(const ebs_key_context *context, const ebs_weight *weight)
{
    return ebs_region_index_find(context->state, weight->thread, weight->time_ns).name;
}

static void label_region(const ebs_key_context *context, const ebs_weight *weight, ebs_label *label)
{
    label->text[EBS_LABEL_REGION] =
        ebs_region_name(context->state, (uint32_t)region_value(context, weight));
}

static uint64_t reason_value(const ebs_key_context *context G_GNUC_UNUSED, const ebs_weight *weight)
{
    return weight->state;
}

static void label_reason(const ebs_key_context *context G_GNUC_UNUSED, const ebs_weight *weight,
                         ebs_label *label)
{
    static const char *const reasons[] = {
        [EBS_SPAN_RUNNING] = "running",
        [EBS_SPAN_OUTSIDE] = "outside",
        [EBS_SPAN_WAITING] = "synchronization",
        [EBS_SPAN_PREEMPTED] = "preemption",
        [EBS_SPAN_UNKNOWN] = "unknown",
        [EBS_SPAN_UNRECORDED] = "unknown",
        [EBS_SPAN_FOR_CPU] = "cpu",
        [EBS_SPAN_FOR_TIMER] = "timer",
        [EBS_SPAN_FOR_DEVICE] = "device",
        [EBS_SPAN_FOR_INTERRUPT] = "interrupt",
        [EBS_SPAN_FOR_OTHER] = "other-program",
        [EBS_SPAN_FOR_UNKNOWN] = "unknown-waker",
    };
    label->text[EBS_LABEL_REASON] = reasons[weight->state];
}

static void *open_wakers(const ebs_key_context *context)
{
    return ebs_wait_stacks_new(context->view->result, context->locator, NULL);
}

static void close_wakers(void *stacks)
{
    ebs_wait_stacks_free(stacks);
}

static uint64_t waker_value(const ebs_key_context *context G_GNUC_UNUSED, const ebs_weight *weight)
{
    const ebs_span *span = weight->span;
    if (!span || span->kind != EBS_SPAN_WAITING || span->waker == EBS_NONE)
        return (uint64_t)EBS_NONE << 32 | weight->state;
    return (uint64_t)span->waker << 32 | span->waker_stack;
}

static void label_waker(const ebs_key_context *context, const ebs_weight *weight, ebs_label *label)
{
    ebs_wait_stack waker;
    if (!weight->span || !ebs_wait_stacks_read_waker(context->state, weight->span, &waker)) {
        label->text[EBS_LABEL_WAKER] =
            weight->state == EBS_SPAN_WAITING ? "[not seen]" : "[not waiting]";
        return;
    }
    label->text[EBS_LABEL_WAKER] = waker.frames[0].function;
    if (ebs_is_thread_id(weight->span->waker))
        label->text[EBS_LABEL_WAKER_NAME] =
            ebs_result_thread(context->view->result, weight->span->waker)->name;
}

static ebs_error *check_wakers(const ebs_setup *setup, const char *path)
{
    if (setup->has_wakers)
        return NULL;
    return ebs_error_failed("%s has no wakers; record as root and without --no-wakers, and with "
                            "--switch-stacks for their functions (see 'ebs doctor')",
                            path);
}

static uint64_t level_value(const ebs_key_context *context G_GNUC_UNUSED, const ebs_weight *weight)
{
    return weight->sample && weight->sample->fields ? weight->sample->fields->data_source : 0;
}

static void label_level(const ebs_key_context *context, const ebs_weight *weight, ebs_label *label)
{
    label->text[EBS_LABEL_LEVEL] = ebs_memory_level_name(level_value(context, weight));
}

static ebs_error *check_levels(const ebs_setup *setup, const char *path)
{
    return ebs_setup_has_field(setup, EBS_FIELD_DATA_SOURCE)
               ? NULL
               : ebs_error_failed("%s has no memory levels; " EBS_HOW_TO_RECORD_ACCESSES, path);
}

static ebs_error *check_branches(const ebs_setup *setup, const char *path)
{
    return ebs_setup_has_field(setup, EBS_FIELD_BRANCHES)
               ? NULL
               : ebs_error_failed("%s has no branch records; record with --branches, or with "
                                  "'perf record -b'",
                                  path);
}

const ebs_key ebs_keys[] = {
    {.name = "function",
     .bit = EBS_BY_FUNCTION,
     .on_page = true,
     .columns = {{"function", EBS_COLUMN_TEXT, EBS_LABEL_FUNCTION, false},
                 {"module", EBS_COLUMN_TEXT, EBS_LABEL_MODULE, false}}},
    {.name = "module",
     .bit = EBS_BY_MODULE,
     .on_page = true,
     .columns = {{"module", EBS_COLUMN_TEXT, EBS_LABEL_MODULE, false}}},
    {.name = "line",
     .bit = EBS_BY_LINE,
     .columns = {{"line", EBS_COLUMN_SOURCE_LINE, 0, false},
                 {"source", EBS_COLUMN_TEXT, EBS_LABEL_SOURCE, false},
                 {"line_number", EBS_COLUMN_NUMBER, EBS_LABEL_LINE, false},
                 {"function", EBS_COLUMN_TEXT, EBS_LABEL_FUNCTION, false},
                 {"module", EBS_COLUMN_TEXT, EBS_LABEL_MODULE, false}}},
    {.name = "thread",
     .bit = EBS_BY_THREAD,
     .of_thread = true,
     .on_page = true,
     .brings = EBS_BY_PROCESS | EBS_BY_RESULT,
     .columns = {{"thread", EBS_COLUMN_TEXT, EBS_LABEL_THREAD, true},
                 {"tid", EBS_COLUMN_NUMBER, EBS_LABEL_TID, false},
                 {"name", EBS_COLUMN_TEXT, EBS_LABEL_THREAD_NAME, true}},
     .label = label_thread,
     .value = thread_value},
    {.name = "process",
     .bit = EBS_BY_PROCESS,
     .of_thread = true,
     .on_page = true,
     .brings = EBS_BY_RESULT,
     .columns = {{"process", EBS_COLUMN_TEXT, EBS_LABEL_PROCESS, true},
                 {"pid", EBS_COLUMN_NUMBER, EBS_LABEL_PID, false},
                 {"process_name", EBS_COLUMN_TEXT, EBS_LABEL_PROCESS_NAME, true}},
     .open = find_shared_names,
     .close = free_shared_names,
     .label = label_process,
     .value = thread_value},
    {.name = "cgroup",
     .bit = EBS_BY_CGROUP,
     .of_thread = true,
     .on_page = true,
     .columns = {{"cgroup", EBS_COLUMN_TEXT, EBS_LABEL_CGROUP, true}},
     .label = label_cgroup,
     .value = thread_value,
     .check = check_cgroups},
    {.name = "cpu",
     .bit = EBS_BY_CPU,
     .on_page = true,
     .brings = EBS_BY_HOST,
     .columns = {{"cpu", EBS_COLUMN_NUMBER, EBS_LABEL_CPU, true}},
     .label = label_cpu,
     .value = cpu_value},
    {.name = "host",
     .bit = EBS_BY_HOST,
     .on_page = true,
     .columns = {{"host", EBS_COLUMN_TEXT, EBS_LABEL_HOST, true}},
     .label = label_host},
    {.name = "rank",
     .bit = EBS_BY_RANK,
     .on_page = true,
     .brings = EBS_BY_HOST,
     .columns = {{"rank", EBS_COLUMN_NUMBER, EBS_LABEL_RANK, true}},
     .label = label_rank},
    {.name = "file",
     .bit = EBS_BY_FILE,
     .on_page = true,
     .brings = EBS_BY_RESULT,
     .columns = {{"file", EBS_COLUMN_TEXT, EBS_LABEL_FILE, true}},
     .label = label_file},
    {.name = "data",
     .bit = EBS_BY_DATA,
     .columns = {{"data", EBS_COLUMN_TEXT, EBS_LABEL_DATA, true},
                 {"data_kind", EBS_COLUMN_TEXT, EBS_LABEL_DATA_KIND, false},
                 {"data_module", EBS_COLUMN_TEXT, EBS_LABEL_DATA_MODULE, false},
                 {"address_source", EBS_COLUMN_TEXT, EBS_LABEL_ADDRESS_SOURCE, true}},
     .label = ebs_label_data,
     .value = ebs_data_value,
     .open = ebs_open_data_key,
     .close = ebs_close_data_key,
     .check = ebs_require_addresses},
    {.name = "cache-line",
     .bit = EBS_BY_CACHE_LINE,
     .columns = {{"cache-line", EBS_COLUMN_TEXT, EBS_LABEL_CACHE_LINE, true},
                 {"address_source", EBS_COLUMN_TEXT, EBS_LABEL_ADDRESS_SOURCE, true}},
     .label = ebs_label_cache_line,
     .value = ebs_cache_line_value,
     .open = ebs_open_cache_line_key,
     .close = g_free,
     .check = ebs_require_addresses},
    {.name = "node",
     .bit = EBS_BY_NODE,
     .columns = {{"node", EBS_COLUMN_NUMBER, EBS_LABEL_NODE, true}},
     .label = ebs_label_node,
     .value = ebs_node_value,
     .check = ebs_require_addresses},
    {.name = "waker",
     .bit = EBS_BY_WAKER,
     .columns = {{"waker", EBS_COLUMN_TEXT, EBS_LABEL_WAKER, true},
                 {"waker_name", EBS_COLUMN_TEXT, EBS_LABEL_WAKER_NAME, true}},
     .label = label_waker,
     .value = waker_value,
     .open = open_wakers,
     .close = close_wakers,
     .check = check_wakers},
    {.name = "region",
     .bit = EBS_BY_REGION,
     .columns = {{"region", EBS_COLUMN_TEXT, EBS_LABEL_REGION, true}},
     .label = label_region,
     .value = region_value,
     .open = open_regions},
    {.name = "reason",
     .bit = EBS_BY_REASON,
     .on_page = true,
     .columns = {{"reason", EBS_COLUMN_TEXT, EBS_LABEL_REASON, true}},
     .label = label_reason,
     .value = reason_value},
    {.name = "level",
     .bit = EBS_BY_LEVEL,
     .columns = {{"level", EBS_COLUMN_TEXT, EBS_LABEL_LEVEL, true}},
     .label = label_level,
     .value = level_value,
     .check = check_levels},
    {.name = "branch", .bit = EBS_BY_BRANCH, .check = check_branches},
    {0},
};

void ebs_key_list_add(ebs_key_list *list, ebs_key_set keys)
{
    EBS_EACH_KEY(key, keys & ~list->set) {
        list->keys[list->count++] = key;
        list->set |= key->bit;
    }
}

static GStrv list_names(ebs_key_set keys)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    EBS_EACH_KEY(key, keys)
        g_strv_builder_add(names, key->name);
    return g_strv_builder_end(names);
}

char *ebs_key_names(ebs_key_set keys)
{
    g_auto(GStrv) names = list_names(keys);
    return g_strjoinv(", ", names);
}

static ebs_error *add_word(ebs_key_list *list, const char *word, ebs_key_set allowed)
{
    const ebs_key *key = ebs_keys;
    while (key->name && g_ascii_strcasecmp(key->name, word) != 0)
        key++;
    if (key->bit & allowed) {
        ebs_key_list_add(list, key->bit);
        return NULL;
    }
    g_auto(GStrv) names = list_names(allowed);
    g_autofree char *hint = ebs_text_suggest(word, (const char *const *)names);
    if (!key->name)
        return ebs_error_usage("--by: unknown key '%s'; %s", word, hint);
    return ebs_error_usage("--by: this command has no rows by %s, as 'ebs report --by %s' has; %s",
                           key->name, key->name, hint);
}

ebs_error *ebs_key_list_parse(ebs_key_list *list, const char *text, ebs_key_set allowed)
{
    g_auto(GStrv) words = g_strsplit(*text ? text : " ", ",", -1);
    for (char **word = words; *word; word++)
        EBS_TRY(add_word(list, g_strstrip(*word), allowed));
    return NULL;
}

ebs_key_set ebs_keys_implied(ebs_key_set keys)
{
    ebs_key_set implied = keys;
    EBS_EACH_KEY(key, keys)
        implied |= key->brings;
    return implied;
}

ebs_error *ebs_keys_check(ebs_key_set keys, const ebs_selection *selection)
{
    EBS_EACH_KEY(key, keys)
        for (size_t i = 0; key->check && i < ebs_selection_count(selection); i++)
            EBS_TRY(
                key->check(ebs_selection_setup(selection, i), ebs_selection_path(selection, i)));
    return NULL;
}
