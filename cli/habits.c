#include "cli/habits.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

typedef struct {
    char letter;
    bool takes_value;
    const char *name;     /* perf's long one */
    const char *option;   /* the row holds for the commands that have this */
    const char *spelling; /* what to type */
} habit;

/* Where two rows fit, the first is taken. */
static const habit habits[] = {
    {'r', true, "repeat", "--repeat", "--repeat N"},
    {'I', true, "interval-print", "--print-to", "--interval 1s"},
    {'A', false, "no-aggr", "--print-to", "--by cpu"},
    {0, false, "per-thread", "--print-to", "--by thread"},
    {'M', true, "metrics", "--metrics", "--metrics A,B"},
    {'x', true, "field-separator", "--format", "--format csv"},
    {'p', true, "pid", "--pid", "--pid PID"},
    {'t', true, "tid", "--tid", "--tid TID"},
    {'u', true, "uid", "--user", "--user NAME"},
    {'G', true, "cgroup", "--cgroup", "--cgroup PATH"},
    {'a', false, "all-cpus", "--system-wide", "--system-wide"},
    {'C', true, "cpu", "--cpus", "--cpus MASK"},
    {'C', true, "cpu", "--cpu", "--cpu LIST"},
    {'g', false, "call-graph", "--stacks", "no option, since stacks are on (--stacks fp is -g)"},
    {'g', false, "call-graph", "--tree", "--tree top-down or --tree bottom-up"},
    {'F', true, "freq", "--rate", "--rate HZ"},
    {'c', true, "count", "--sample-after", "--sample-after N"},
    {'D', true, "delay", "--delay", "--delay 2s, or --paused"},
    {'b', false, "branch-any", "--branches", "--branches"},
    {'d', false, "data", "--addresses", "--addresses"},
    {'s', true, "sort", "--by", "--by KEY"},
    {'i', true, "input", "[RESULT", "the file's name, with no option before it"},
};

static bool has_option(const char *help, const char *option)
{
    for (const char *at = help; (at = strstr(at, option)); at++)
        if (!g_ascii_isalpha(at[strlen(option)]) && at[strlen(option)] != '-')
            return true;
    return false;
}

/* Give `letter` or `name`. */
static const habit *find_habit(char letter, const char *name, const char *help)
{
    for (const habit *row = habits; row < habits + G_N_ELEMENTS(habits); row++)
        if ((name ? g_str_equal(name, row->name) : letter == row->letter) &&
            has_option(help, row->option))
            return row;
    return NULL;
}

char *ebs_habit_spelling(const char *typed, const char *help)
{
    if (g_str_has_prefix(typed, "--")) {
        g_autofree char *name = g_strndup(typed + 2, strcspn(typed + 2, "="));
        const habit *row = find_habit(0, name, help);
        return row ? g_strdup_printf("for perf's --%s, use %s", name, row->spelling) : NULL;
    }
    /* Letters come in clusters, and the last may have its value attached: -agF99. */
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char *letter = typed + 1; *letter; letter++) {
        const habit *row = find_habit(*letter, NULL, help);
        if (!row)
            return NULL;
        g_string_append_printf(text, "%s -%c, use %s", text->len ? "; for" : "for perf's", *letter,
                               row->spelling);
        if (row->takes_value && (!letter[1] || !g_ascii_isalpha(letter[1])))
            break;
    }
    return text->len ? g_strdup(text->str) : NULL;
}
