#include <libxml/xpath.h>

#include "activity/canonical.h"
#include "activity/groups.h"
#include "activity/load.h"
#include "activity/settings.h"
#include "activity/shipped.h"
#include "base/units.h"
#include "tests/unit/suite.h"

/* Loads `xml`, unless it is NULL, and then a command line as a shell would split it. */
static ebs_error *load(const char *xml, const char *line, ebs_activity **activity)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_autoptr(ebs_activity_options) options = ebs_activity_options_new(context);
    g_autofree char *whole = g_strconcat("ebs ", line, NULL);
    g_auto(GStrv) words = NULL;
    ck_assert(g_shell_parse_argv(whole, NULL, &words, NULL));
    ck_assert_msg(g_option_context_parse_strv(context, &words, NULL), "%s", line);
    g_autofree char *path = NULL;
    if (xml) {
        close(g_file_open_tmp("ebs-activity-XXXXXX", &path, NULL));
        g_file_set_contents_full(path, xml, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
    }
    ebs_error *error = ebs_activity_load(options, path, words[1] ? words + 1 : NULL, activity);
    if (path)
        unlink(path);
    return error;
}

static ebs_activity *loaded(const char *xml, const char *line)
{
    ebs_activity *activity = NULL;
    assert_ok(load(xml, line, &activity));
    return activity;
}

static char *canonical(const char *xml, const char *line)
{
    g_autoptr(ebs_activity) activity = loaded(xml, line);
    return ebs_activity_to_xml(activity);
}

START_TEST(defaults_are_the_documented_ones)
{
    g_autoptr(ebs_activity) a = loaded(NULL, "");
    ck_assert_uint_eq(a->events->len, 1);
    ck_assert_str_eq(((ebs_event_setting *)a->events->pdata[0])->name, "cycles");
    ck_assert_uint_eq(a->rate, 1000);
    ck_assert_str_eq(a->cpus, "all");
    ck_assert_int_eq(a->kill_after_ns, 2 * EBS_SECOND);
    ck_assert_int_eq(a->duration_ns, EBS_DURATION_UNSET);
    ck_assert(a->calibration == EBS_CALIBRATE_PER_EVENT && a->stacks == EBS_STACKS_AUTO);
    ck_assert(a->context_switches == EBS_UNSET && a->wakers == EBS_UNSET);
    ck_assert(a->track_threads && a->stop_on_exit && !a->terminate && !a->command);
}
END_TEST

START_TEST(none_differs_from_unset)
{
    g_autoptr(ebs_activity) a = loaded(NULL, "--duration None --events none --wakers");
    ck_assert_int_eq(a->duration_ns, EBS_DURATION_NONE);
    ck_assert_uint_eq(a->events->len, 0);
    ck_assert(a->wakers == EBS_YES && a->context_switches == EBS_UNSET);
}
END_TEST

START_TEST(every_setting_is_the_same_from_xml_and_from_options)
{
    static const char *const pairs[][2] = {
        {"<application command='app' directory='/x' terminate='true' kill-after='5s'>"
         "<arg>a b</arg><env name='A' value='b=c'/></application>",
         "--directory /x --terminate --kill-after 5 --env A=b=c app 'a b'"},
        {"<application command='app' detach='true'/>", "--detach app"},
        {"<target pid='7, 9'/>", "--pid 7 --pid 9,7"},
        {"<target system-wide='true'/>", "--system-wide"},
        {"<sampling calibration='all' rate='50' sample-after='7' stacks='fp' over-time='true'/>",
         "--calibrate all --rate 50 --sample-after 7 --stacks fp --over-time"},
        {"<sampling><event name='a'/><event name='p/x=1,y=2/'/></sampling>",
         "--events 'a, p/x=1,y=2/'"},
        {"<sampling><event name='none'/></sampling>", "--events none"},
        {"<cpus mode='available-indexes'>1,0</cpus>", "--cpus index:0-1"},
        {"<cpus mode='system-numbers'>3</cpus>", "--cpus system:3"},
        {"<cpus mode='topology'>numa:1</cpus>", "--cpus numa:1"},
        {"<cpus mode='available'/>", "--cpus available"},
        {"<track threads='false' context-switches='false'/>", "--no-track-threads --no-switches"},
        {"<track wakers='false' switch-stacks='true'/>", "--no-wakers --switch-stacks"},
        {"<stop delay='1.5m' duration='1h' max-samples='5' max-size='500M' "
         "on-application-exit='false'/>",
         "--delay 90 --duration 60m --max-samples 5 --max-size 500M --no-stop-on-exit"},
        {"<control paused='true' fifo='/c' ack='/a'/>", "--paused --control fifo:/c,/a"},
    };
    g_autofree char *plain = canonical(NULL, "");
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        g_autofree char *xml = g_strconcat("<activity>", pairs[i][0], "</activity>", NULL);
        g_autofree char *from_xml = canonical(xml, "");
        g_autofree char *from_options = canonical(NULL, pairs[i][1]);
        g_autofree char *read_back = canonical(from_xml, "");
        ck_assert_str_eq(from_xml, from_options);
        ck_assert_str_eq(from_xml, read_back);
        ck_assert_str_ne(from_xml, plain);
    }
}
END_TEST

START_TEST(options_win_over_the_file)
{
    const char *xml = "<activity><application command='a' directory='/x' terminate='true' "
                      "kill-after='1s'><env name='A'/></application>"
                      "<sampling rate='5'><event name='x'/><event name='y'/>"
                      "<ratio name='r' of='X' per='y'/></sampling>"
                      "<track switch-stacks='true'/><stop max-samples='9'/></activity>";
    g_autoptr(ebs_activity) a = loaded(xml, "--rate 6 --no-switches --events y,x,z b");
    ck_assert(a->rate == 6 && !a->switch_stacks && a->metrics->len == 1 && a->max_samples == 9);
    ck_assert_str_eq(a->command[0], "b");
    ck_assert(!a->directory && !a->terminate && !a->environment);
    g_autoptr(ebs_activity) b = loaded(xml, "--detach --events none");
    ck_assert(b->detach && !b->terminate && b->metrics->len == 0 && b->max_samples == 0);
    g_autoptr(ebs_activity) c = loaded(xml, "--pid 1 --max-samples none");
    ck_assert(!c->command && c->pids->len == 1 && c->max_samples == 0);
}
END_TEST

START_TEST(contradictions_are_refused)
{
    static const char *const lines[][2] = {
        {"--terminate --detach app", "--terminate ends the application"},
        {"--terminate", "--terminate is for an application that ebs launches"},
        {"--detach --pid 1", "--detach is for an application"},
        {"--env A=1", "--env is for an application"},
        {"--pid 1 app", "no command can be launched"},
        {"--pid 1 --system-wide", "cannot go with system-wide"},
        {"--kill-after 1 app", "no effect without terminate"},
        {"--switch-stacks --no-switches", "needs context switches"},
        {"--wakers --no-switches", "--wakers needs context switches"},
        {"--switch-stacks --stacks none", "needs stacks"},
        {"--events none --no-switches", "nothing to record"},
        {"--events none --max-samples 5", "needs samples"},
        {"--events none,cycles", "beside other events"},
        {"--events cycles,CYCLES", "duplicate event"},
        {"--events ,", "the list is empty"},
        {"--paused --no-paused", "contradict"},
        {"--delay 20s --duration 10s", "make the duration 30s"},
        {"--duration 0", "write none"},
        {"--max-size 100", "the least is 4K"},
        {"--rate 100001", "from 1 to 100000"},
        {"--event-file x.xml", "add --event-group"},
        {"--control 3,4", "fifo:CTL"},
    };
    ebs_activity *unused = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        assert_fails(load(NULL, lines[i][0], &unused), lines[i][1]);
}
END_TEST

START_TEST(any_argument_and_variable_survives_the_canonical_form)
{
    static const char *const pieces[] = {" ",  "\t",  "\n",   "\r",   "<",     "&",
                                         "\"", "'",   "\\",   "a",    "7",     "é",
                                         "=",  "]]>", "\x1b", "\xff", "\u00a0"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 300; round++) {
        g_autoptr(GString) word = g_string_new(NULL);
        for (int left = g_rand_int_range(random, 0, 6); left; left--)
            g_string_append(word, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        g_autoptr(ebs_activity) before = NULL;
        assert_ok(ebs_activity_load(NULL, NULL, (char *[]){"app", word->str, NULL}, &before));
        before->environment = g_environ_setenv(NULL, "A", word->str, TRUE);
        g_autofree char *xml = ebs_activity_to_xml(before);
        g_autoptr(ebs_activity) after = loaded(xml, "");
        ck_assert_str_eq(after->command[1], word->str);
        ck_assert_str_eq(after->environment[0], before->environment[0]);
    }
}
END_TEST

static int count_in_schema(const char *element, const char *condition)
{
    g_autoptr(ebs_document) schema = NULL;
    assert_ok(ebs_document_from_text("schema", ebs_shipped_text(EBS_SHIPPED_SCHEMA), &schema));
    g_autofree char *path = g_strdup_printf(
        "count(/*/*[@name='%s']//*[local-name()='attribute'][%s])", element, condition);
    xmlXPathContext *context = xmlXPathNewContext(schema->root->doc);
    xmlXPathObject *result = xmlXPathEval(BAD_CAST path, context);
    int count = (int)result->floatval;
    xmlXPathFreeObject(result);
    xmlXPathFreeContext(context);
    return count;
}

START_TEST(the_schema_declares_every_setting)
{
    const ebs_setting *tables[] = {ebs_activity_settings, ebs_event_settings, ebs_metric_settings,
                                   ebs_group_settings};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (const ebs_setting *setting = tables[i]; setting->type; setting++) {
            if (!setting->element)
                continue;
            g_autofree char *condition = g_strdup_printf(
                "@name='%s' and %s(@use)", setting->attribute, setting->required ? "" : "not");
            ck_assert_msg(count_in_schema(setting->element, condition) == 1, "<%s %s>",
                          setting->element, setting->attribute);
        }
    }
}
END_TEST

EBS_SUITE(activity, defaults_are_the_documented_ones, none_differs_from_unset,
          every_setting_is_the_same_from_xml_and_from_options, options_win_over_the_file,
          contradictions_are_refused, any_argument_and_variable_survives_the_canonical_form,
          the_schema_declares_every_setting)
