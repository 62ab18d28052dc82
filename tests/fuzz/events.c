/* Lists of event names, as far as their encodings. No event is opened. */
#include "pmu/encode.h"
#include "pmu/spelling.h"
#include "pmu/tables.h"
#include "tests/fuzz/fuzz.h"

enum {
    MISSPELT_ONE_IN = 256
};

/* The search for the nearest name takes a thousand times longer than all the rest. */
static bool is_worth_encoding(const char *name)
{
    g_auto(ebs_spelling) spelling = {0};
    if (!succeeds(ebs_spelling_parse(name, false, &spelling)) || spelling.pmu)
        return true;
    struct perf_event_attr attr;
    g_autofree char *head = g_strndup(spelling.body, strcspn(spelling.body, ":"));
    return ebs_generic_find(head, &attr) || ebs_tables_have(spelling.body) ||
           g_regex_match_simple("^r(0x)?[0-9a-f]{1,16}$", head, G_REGEX_RAW, 0) ||
           g_str_hash(name) % MISSPELT_ONE_IN == 0;
}

static void check_encoding(const char *name)
{
    g_autoptr(GPtrArray) events = ebs_events_new();
    bool known = succeeds(ebs_event_encode(name, events));
    REQUIRE(known == (events->len > 0));
    for (guint i = 0; i < events->len; i++) {
        const ebs_event *event = events->pdata[i];
        REQUIRE(*event->name && g_str_equal(event->requested, name));
        g_free(ebs_event_encoding(event));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = input_text(data, size);
    g_auto(GStrv) names = ebs_event_split_list(text);
    for (size_t i = 0; names[i]; i++) {
        g_auto(ebs_spelling) spelling = {0};
        succeeds(ebs_spelling_parse(names[i], true, &spelling));
        if (is_worth_encoding(names[i]))
            check_encoding(names[i]);
    }
    return 0;
}
