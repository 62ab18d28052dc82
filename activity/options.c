#include "activity/options.h"

#include <fcntl.h>
#include <string.h>

#include "activity/draft.h"
#include "activity/include.h"
#include "activity/shipped.h"
#include "base/strangers.h"
#include "base/units.h"
#include "pmu/event.h"

#define FIFO_PREFIX "fifo:"
#define FD_PREFIX "fd:"

typedef struct {
    GStrv values; /* one for each time that the option was given */
    gboolean on;  /* for flags */
    gboolean off;
    char *opposite; /* a flag's other name */
    char *help;
} given;

struct ebs_activity_options {
    bool counting;
    char *config;
    char *config_help;
    GStrv events;
    GStrv groups;
    GStrv metrics;
    char *event_file;
    GStrv variables;
    char *control;
    given settings[EBS_SETTINGS];
};

static void add_entry(GOptionContext *context, GOptionEntry entry)
{
    g_option_context_add_main_entries(context, (GOptionEntry[]){entry, {0}}, NULL);
}

/* Each flag has an opposite, to override a file; --help shows the one that leaves the default. */
static void add_flag(GOptionContext *context, const ebs_setting *setting, given *flag)
{
    bool negative = g_str_has_prefix(setting->option, "no-");
    flag->opposite = negative ? g_strdup(setting->option + strlen("no-"))
                              : g_strconcat("no-", setting->option, NULL);
    add_entry(context, (GOptionEntry){setting->option, 0, 0, G_OPTION_ARG_NONE,
                                      negative ? &flag->off : &flag->on, setting->help, NULL});
    add_entry(context, (GOptionEntry){flag->opposite, 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE,
                                      negative ? &flag->on : &flag->off, NULL, NULL});
}

static void add_value(GOptionContext *context, const ebs_setting *setting, given *value)
{
    value->help = setting->initial
                      ? g_strdup_printf("%s (default: %s)", setting->help, setting->initial)
                      : g_strdup(setting->help);
    add_entry(context, (GOptionEntry){setting->option, 0, 0, G_OPTION_ARG_FILENAME_ARRAY,
                                      &value->values, value->help, setting->placeholder});
}

static bool is_about_samples(ebs_setting_id id)
{
    const char *element = ebs_activity_settings[id].element;
    return g_strcmp0(element, "sampling") == 0 || g_strcmp0(element, "track") == 0 ||
           g_strcmp0(element, EBS_FLIGHT_ELEMENT) == 0 || id == EBS_SET_MAX_SAMPLES ||
           id == EBS_SET_MAX_SIZE;
}

static bool is_about_results(ebs_setting_id id)
{
    return g_strcmp0(ebs_activity_settings[id].element, EBS_FLIGHT_ELEMENT) == 0 ||
           id == EBS_SET_MAX_SIZE || id == EBS_SET_OVER_TIME;
}

static ebs_activity_options *make_options(GOptionContext *context, bool counting,
                                          bool (*leaves_out)(ebs_setting_id id))
{
    ebs_activity_options *options = g_new0(ebs_activity_options, 1);
    options->counting = counting;
    g_auto(GStrv) shipped = ebs_shipped_activities();
    g_autofree char *names = g_strjoinv(", ", shipped);
    options->config_help = g_strdup_printf("An activity file, or a shipped one (%s)", names);
    const GOptionEntry lists[] = {
        {"config", 0, 0, G_OPTION_ARG_FILENAME, &options->config, options->config_help, "FILE"},
        {"events", 'e', 0, G_OPTION_ARG_FILENAME_ARRAY, &options->events,
         counting
             ? "Events to count (default: times, faults, cycles and top-down)"
             : "Events to sample, or none for context switches alone (default: " EBS_DEFAULT_EVENT
               ")",
         "A,B"},
        {"event-group", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->groups,
         "Take the events of these groups", "G"},
        {"metrics", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->metrics,
         "Take these metrics or groups, with the events that they need", "A,B"},
        {"event-file", 0, 0, G_OPTION_ARG_FILENAME, &options->event_file,
         "Take groups and metrics from this file instead of the shipped ones", "FILE"},
        {"env", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->variables,
         "Add a variable to the application's environment", "NAME=VALUE"},
        {0},
    };
    g_option_context_add_main_entries(context, lists, NULL);
    for (int id = 0; id < EBS_SETTINGS; id++) {
        const ebs_setting *setting = &ebs_activity_settings[id];
        if (setting->option && !(leaves_out && leaves_out(id)))
            (setting->placeholder ? add_value : add_flag)(context, setting, &options->settings[id]);
    }
    add_entry(context,
              (GOptionEntry){"control", 0, 0, G_OPTION_ARG_FILENAME, &options->control,
                             "Read enable, disable and mark lines from CTL; answer ack on ACK. "
                             "With fd:, they are descriptors",
                             FIFO_PREFIX "CTL[,ACK]"});
    return options;
}

ebs_activity_options *ebs_activity_options_new(GOptionContext *context)
{
    return make_options(context, false, NULL);
}

ebs_activity_options *ebs_activity_options_for_counting(GOptionContext *context)
{
    return make_options(context, true, is_about_samples);
}

ebs_activity_options *ebs_activity_options_for_watching(GOptionContext *context)
{
    return make_options(context, false, is_about_results);
}

void ebs_activity_options_free(ebs_activity_options *options)
{
    if (!options)
        return;
    for (int id = 0; id < EBS_SETTINGS; id++) {
        g_strfreev(options->settings[id].values);
        g_free(options->settings[id].opposite);
        g_free(options->settings[id].help);
    }
    g_free(options->config);
    g_free(options->config_help);
    g_strfreev(options->events);
    g_strfreev(options->groups);
    g_strfreev(options->metrics);
    g_free(options->event_file);
    g_strfreev(options->variables);
    g_free(options->control);
    g_free(options);
}

bool ebs_activity_options_counting(const ebs_activity_options *options)
{
    return options->counting;
}

const char *ebs_activity_options_config(const ebs_activity_options *options)
{
    return options->config;
}

static ebs_error *set(ebs_draft *draft, ebs_setting_id id, const char *text)
{
    g_clear_pointer(&draft->places[id], g_free);
    draft->by_option[id] = true;
    return ebs_setting_parse(&ebs_activity_settings[id], text, NULL, draft->activity);
}

/* Of several values the last holds, except that lists of processes and of triggers add up. */
static ebs_error *apply_setting(ebs_draft *draft, ebs_setting_id id, const given *said)
{
    const char *option = ebs_activity_settings[id].option;
    if (said->on && said->off)
        return ebs_error_usage("--%s and --%s contradict each other; give one", option,
                               said->opposite);
    if (said->on || said->off)
        return set(draft, id, said->on ? "true" : "false");
    if (!said->values)
        return NULL;
    if (ebs_activity_settings[id].type == &ebs_type_pids) {
        g_autofree char *all = g_strjoinv(",", said->values);
        return ebs_error_prefix(set(draft, id, all), "--%s: ", option);
    }
    if (id == EBS_SET_TRIGGERS) {
        g_autofree char *all = g_strjoinv(EBS_TRIGGER_SEPARATOR, said->values);
        return ebs_error_prefix(set(draft, id, all), "--%s: ", option);
    }
    for (char **value = said->values; *value; value++)
        EBS_TRY(ebs_error_prefix(set(draft, id, *value), "--%s: ", option));
    return NULL;
}

static ebs_error *add_events(ebs_event_group *list, const char *text)
{
    g_auto(GStrv) names = ebs_event_split_list(text);
    if (!*names)
        return ebs_error_usage("--events: the list is empty; write it like cycles,instructions");
    for (char **name = names; *name; name++)
        g_ptr_array_add(list->events, ebs_event_setting_new(g_strstrip(*name)));
    return NULL;
}

static ebs_error *add_groups(ebs_event_group *list, const char *file, const char *text)
{
    g_auto(GStrv) names = g_strsplit(text, ",", -1);
    if (!*names)
        return ebs_error_usage("--event-group: the name is empty; 'ebs events' lists the groups");
    for (char **name = names; *name; name++)
        EBS_TRY(ebs_event_group_include(list, file, g_strstrip(*name), EBS_PRECISE_UNSET));
    return NULL;
}

static ebs_error *add_metrics(ebs_event_group *list, const ebs_event_group *own,
                              const ebs_activity_options *options)
{
    g_autofree char *all = g_strjoinv(",", options->metrics);
    g_auto(GStrv) names = ebs_event_split_list(all);
    if (!*names)
        return ebs_error_usage("--metrics: the list is empty; write it like ipc,backend_bound");
    ebs_error *error =
        ebs_event_group_include_metrics(list, own, options->event_file, (const char *const *)names);
    return error && !error->position ? ebs_error_prefix(error, "--metrics: ") : error;
}

static ebs_error *apply_events(ebs_draft *draft, const ebs_activity_options *options)
{
    if (options->event_file && !options->groups && !options->metrics)
        return ebs_error_usage(
            "--event-file only says where groups are; add --event-group NAME or --metrics NAME");
    if (!options->events && !options->groups && !options->metrics)
        return NULL;
    g_autoptr(ebs_event_group) replaced = draft->list;
    draft->list = ebs_event_group_new();
    draft->list->counting = options->counting;
    draft->events_by_option = true;
    for (char **text = options->events; text && *text; text++)
        EBS_TRY(add_events(draft->list, *text));
    for (char **text = options->groups; text && *text; text++)
        EBS_TRY(add_groups(draft->list, options->event_file, *text));
    if (options->metrics)
        return add_metrics(draft->list, replaced, options);
    ebs_event_group_adopt_metrics(draft->list, replaced->metrics);
    return NULL;
}

static ebs_error *apply_variables(ebs_draft *draft, char *const *variables)
{
    for (; variables && *variables; variables++) {
        const char *equals = strchr(*variables, '=');
        if (!equals || equals == *variables)
            return ebs_error_usage("--env: write '%.60s' as NAME=VALUE", *variables);
        draft->environment_by_option = true;
        g_autofree char *name = g_strndup(*variables, equals - *variables);
        EBS_TRY(ebs_draft_set_variable(draft, name, equals + 1));
    }
    return NULL;
}

static ebs_error *set_descriptor(ebs_draft *draft, ebs_setting_id id, const char *text)
{
    uint64_t number = 0;
    EBS_TRY(ebs_error_prefix(ebs_parse_count(text, 0, INT32_MAX, &number), "--control: "));
    if (fcntl((int)number, F_GETFD) < 0)
        return ebs_error_usage("--control: descriptor %d is not open; open it on a FIFO first, or "
                               "write fifo:CTL,ACK",
                               (int)number);
    g_autofree char *path = ebs_descriptor_path((int)number);
    return set(draft, id, path);
}

static ebs_error *apply_control(ebs_draft *draft, const char *text)
{
    bool is_fifo = g_ascii_strncasecmp(text, FIFO_PREFIX, strlen(FIFO_PREFIX)) == 0;
    bool is_fd = g_ascii_strncasecmp(text, FD_PREFIX, strlen(FD_PREFIX)) == 0;
    g_auto(GStrv) ends = g_strsplit(is_fifo || is_fd ? strchr(text, ':') + 1 : "", ",", 2);
    if (!ends[0] || !*ends[0] || (ends[1] && !*ends[1]))
        return ebs_error_usage("--control: write '%.60s' as fifo:CTL or fifo:CTL,ACK, or with fd: "
                               "and descriptors",
                               text);
    ebs_draft_forget(draft, EBS_SET_ACK_FIFO);
    EBS_TRY((is_fd ? set_descriptor : set)(draft, EBS_SET_CONTROL_FIFO, ends[0]));
    return ends[1] ? (is_fd ? set_descriptor : set)(draft, EBS_SET_ACK_FIFO, ends[1]) : NULL;
}

/* In the first release, --name named the activity. It still does beside the targets of that
 * release, which leave it nothing to choose. */
static ebs_error *apply_name(ebs_draft *draft, const given *said)
{
    ebs_activity *activity = draft->activity;
    activity->named_by_name_option =
        said->values && !draft->by_option[EBS_SET_NAME] && !ebs_activity_has_criteria(activity) &&
        (activity->command || activity->pids->len || activity->system_wide);
    return apply_setting(
        draft, activity->named_by_name_option ? EBS_SET_NAME : EBS_SET_PROCESS_NAME, said);
}

ebs_error *ebs_draft_apply_options(ebs_draft *draft, const ebs_activity_options *options)
{
    const given *said = options->settings;
    if ((said[EBS_SET_PIDS].values || said[EBS_SET_TIDS].values) && !draft->command_by_option)
        ebs_draft_forget_application(draft);
    for (int id = 0; id < EBS_SETTINGS; id++)
        if (id != EBS_SET_PROCESS_NAME)
            EBS_TRY(apply_setting(draft, id, &said[id]));
    EBS_TRY(apply_name(draft, &said[EBS_SET_PROCESS_NAME]));
    EBS_TRY(apply_events(draft, options));
    EBS_TRY(apply_variables(draft, options->variables));
    return options->control ? apply_control(draft, options->control) : NULL;
}

ebs_error *ebs_activity_options_check(const ebs_activity_options *options)
{
    g_auto(ebs_draft) draft = {.activity = ebs_activity_new(), .list = ebs_event_group_new()};
    ebs_activity_options shared = *options;
    shared.metrics = NULL; /* they may be any one file's own */
    if (options->metrics && !options->groups)
        shared.event_file = NULL;
    return ebs_draft_apply_options(&draft, &shared);
}

GPtrArray *ebs_activity_options_files(const ebs_activity_options *options, char *const *operands)
{
    GPtrArray *files = g_ptr_array_new();
    if (options->config || !*operands)
        g_ptr_array_add(files, options->config);
    for (; *operands; operands++)
        g_ptr_array_add(files, *operands);
    return files;
}
