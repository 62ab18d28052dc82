#include "analysis/stack_filter.h"

#include "analysis/function_names.h"
#include "base/text.h"

enum {
    MOST_PATTERNS = 64
};

typedef struct {
    const char *option;
    char *text;
    GRegex *regex; /* NULL for --around, which takes a name */
} pattern;

struct ebs_stack_filter {
    ebs_stack_rules rules;
    pattern patterns[MOST_PATTERNS];
    size_t pattern_count;
    bool around_in_short;
    bool no_kernel;
    GStrv modules; /* or NULL */
    GString *description;

    GMutex lock;             /* for all below */
    GHashTable *functions;   /* each name that was met, to its ebs_matches */
    GHashTable *modules_met; /* names and paths */
    ebs_matches matched;
};

static void describe(ebs_stack_filter *filter, const char *option, const char *value)
{
    g_autofree char *word = value ? ebs_text_shell_word(value) : NULL;
    g_string_append_printf(filter->description, "%s%s%s%s", filter->description->len ? " " : "",
                           option, word ? " " : "", word ?: "");
}

ebs_error *ebs_compile_pattern(const char *option, const char *text, GRegex **regex)
{
    g_autoptr(GError) error = NULL;
    if (!*text)
        return ebs_error_usage("%s needs a regular expression, such as '^parse_'", option);
    /* Names are raw bytes. GLib's message has the position of the fault. */
    *regex = g_regex_new(text, G_REGEX_RAW, 0, &error);
    if (*regex)
        return NULL;
    return ebs_error_usage("%s: %s; put \\ before a sign that is part of a name", option,
                           error->message);
}

static ebs_error *add_pattern(ebs_stack_filter *filter, const char *option, const char *text,
                              ebs_matches *rule)
{
    if (filter->pattern_count == MOST_PATTERNS)
        return ebs_error_usage("there are more than %d patterns; join some with |", MOST_PATTERNS);
    *rule |= (ebs_matches)1 << filter->pattern_count;
    pattern *added = &filter->patterns[filter->pattern_count++];
    *added = (pattern){option, g_strdup(text), NULL};
    describe(filter, option, text);
    return rule == &filter->rules.around ? NULL : ebs_compile_pattern(option, text, &added->regex);
}

static ebs_error *add_patterns(ebs_stack_filter *filter, const char *option, char *const *texts,
                               ebs_matches *rule)
{
    for (; texts && *texts; texts++)
        EBS_TRY(add_pattern(filter, option, *texts, rule));
    return NULL;
}

ebs_error *ebs_stack_filter_new(const ebs_stack_options *options, ebs_stack_filter **out)
{
    g_autoptr(ebs_stack_filter) filter = g_new(ebs_stack_filter, 1);
    *filter = (ebs_stack_filter){
        .rules = {.depth = options->depth},
        .around_in_short = options->around_in_short,
        .no_kernel = options->no_kernel,
        .description = g_string_new(NULL),
        .functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .modules_met = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    ebs_stack_rules *rules = &filter->rules;
    if (options->around)
        EBS_TRY(add_pattern(filter, "--around", options->around, &rules->around));
    EBS_TRY(add_patterns(filter, "--focus", options->focus, &rules->needed));
    EBS_TRY(add_patterns(filter, "--ignore", options->ignore, &rules->banned));
    EBS_TRY(add_patterns(filter, "--hide", options->hide, &rules->hidden));
    rules->needed |= rules->around;
    if (options->modules) {
        g_autofree char *list = g_strjoinv(",", options->modules);
        filter->modules = g_strsplit(*list ? list : " ", ",", -1);
        for (char **name = filter->modules; *name; name++)
            g_strstrip(*name);
        describe(filter, "--module", list);
    }
    if (options->no_kernel)
        describe(filter, "--no-kernel", NULL);
    g_autofree char *depth = g_strdup_printf("%u", options->depth);
    if (options->depth)
        describe(filter, "--depth", depth);
    *out = filter->description->len ? g_steal_pointer(&filter) : NULL;
    return NULL;
}

void ebs_stack_filter_free(ebs_stack_filter *filter)
{
    if (!filter)
        return;
    for (size_t i = 0; i < filter->pattern_count; i++) {
        g_free(filter->patterns[i].text);
        g_clear_pointer(&filter->patterns[i].regex, g_regex_unref);
    }
    g_strfreev(filter->modules);
    g_string_free(filter->description, TRUE);
    g_hash_table_unref(filter->functions);
    g_hash_table_unref(filter->modules_met);
    g_free(filter);
}

ebs_stack_rules ebs_stack_filter_rules(const ebs_stack_filter *filter)
{
    return filter ? filter->rules : (ebs_stack_rules){0};
}

bool ebs_stack_filter_found_around(const ebs_stack_filter *filter)
{
    return filter->matched & filter->rules.around;
}

const char *ebs_stack_filter_describe(const ebs_stack_filter *filter)
{
    return filter->description->str;
}

/* A name that is pasted from a report matches, whatever its signs would mean in a pattern. */
static bool matches(const ebs_stack_filter *filter, const pattern *wanted, const char *function)
{
    if (wanted->regex && g_regex_match(wanted->regex, function, 0, NULL))
        return true;
    if (ebs_function_is_shown_as(function, wanted->text))
        return true;
    return !wanted->regex && filter->around_in_short &&
           ebs_function_is_called(function, wanted->text);
}

ebs_matches ebs_stack_filter_match(ebs_stack_filter *filter, const char *function)
{
    if (!filter->pattern_count)
        return 0;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&filter->lock);
    void *known;
    if (g_hash_table_lookup_extended(filter->functions, function, NULL, &known))
        return GPOINTER_TO_SIZE(known);
    ebs_matches found = 0;
    for (size_t i = 0; i < filter->pattern_count; i++)
        found |= (ebs_matches)matches(filter, &filter->patterns[i], function) << i;
    g_hash_table_insert(filter->functions, g_strdup(function), GSIZE_TO_POINTER(found));
    filter->matched |= found;
    return found;
}

bool ebs_stack_filter_hides_module(ebs_stack_filter *filter, const ebs_module *module)
{
    if (filter->modules && module) {
        g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&filter->lock);
        g_hash_table_add(filter->modules_met, g_strdup(module->name));
        g_hash_table_add(filter->modules_met, g_strdup(module->path));
    }
    if (!module)
        return filter->modules != NULL;
    if (filter->no_kernel && module->kind == EBS_MODULE_KERNEL)
        return true;
    const char *const *wanted = (const char *const *)filter->modules;
    return wanted && !g_strv_contains(wanted, module->name) &&
           !g_strv_contains(wanted, module->path);
}

static char *explain_miss(const char *option, const char *text, const char *what, GHashTable *met)
{
    g_autofree const char **names = (const char **)g_hash_table_get_keys_as_array(met, NULL);
    g_autofree char *nearest = ebs_nearest_functions(text, names);
    return g_strdup_printf("%s: no %s in the selected stacks matches '%s'%s%s", option, what, text,
                           *nearest ? "; the nearest are " : "", nearest);
}

ebs_error *ebs_stack_filter_check(ebs_stack_filter *filter, ebs_notices *notices)
{
    for (size_t i = 0; filter && i < filter->pattern_count; i++) {
        if (filter->matched >> i & 1)
            continue;
        const pattern *missed = &filter->patterns[i];
        g_autofree char *text =
            explain_miss(missed->option, missed->text, "function", filter->functions);
        if (filter->rules.needed >> i & 1)
            return ebs_error_usage("%s", text);
        ebs_notice(notices, "%s", text);
    }
    for (char **name = filter ? filter->modules : NULL; name && *name; name++) {
        if (g_hash_table_contains(filter->modules_met, *name))
            continue;
        g_autofree char *text = explain_miss("--module", *name, "module", filter->modules_met);
        return ebs_error_usage("%s", text);
    }
    return NULL;
}
