#include <errno.h>

#include "pmu/encode.h"
#include "pmu/resolve.h"
#include "pmu/tracepoint.h"
#include "tests/unit/suite.h"

static GPtrArray *kept;

static const ebs_event *encoded(const char *name)
{
    if (!kept)
        kept = ebs_events_new();
    guint first = kept->len;
    assert_ok(ebs_event_encode(name, kept));
    return kept->pdata[first];
}

static ebs_error *encoding_error(const char *name)
{
    g_autoptr(GPtrArray) events = ebs_events_new();
    return ebs_event_encode(name, events);
}

START_TEST(generic_names_have_the_kernels_codes)
{
    ck_assert_uint_eq((uint32_t)encoded(" Branch-Misses ")->attr.config,
                      PERF_COUNT_HW_BRANCH_MISSES);
    ck_assert_uint_eq(encoded("dTLB-store-misses")->attr.type, PERF_TYPE_HW_CACHE);
    ck_assert_uint_eq((uint32_t)encoded("dTLB-store-misses")->attr.config, 0x10103);
    ck_assert_uint_eq(encoded("cs")->attr.config, PERF_COUNT_SW_CONTEXT_SWITCHES);
    ck_assert_uint_eq(encoded("r1a8")->attr.config, 0x1a8);
    ck_assert_int_eq(encoded("task-clock")->kind, EBS_EVENT_CLOCK);
    ck_assert_int_eq(encoded("PERF_COUNT_SW_CPU_CLOCK")->kind, EBS_EVENT_CLOCK);
    ck_assert_uint_eq(encoded("perf::PAGE-FAULTS:u")->attr.config, PERF_COUNT_SW_PAGE_FAULTS);
}
END_TEST

START_TEST(modifiers_in_both_spellings)
{
    const char *const same[] = {"faults:upp:period=101", "faults:u=1:precise=2:period=101",
                                "faults/period=101/ppu", "software/config=2,period=0x65/upp"};
    for (size_t i = 0; i < G_N_ELEMENTS(same); i++) {
        const ebs_event *event = encoded(same[i]);
        ck_assert_uint_eq(event->attr.config, PERF_COUNT_SW_PAGE_FAULTS);
        ck_assert(event->attr.exclude_kernel && !event->attr.exclude_user);
        ck_assert_int_eq(event->precise_asked, 2);
        ck_assert_uint_eq(event->period, 101);
        ck_assert_ptr_null(strstr(event->name, "period"));
    }
    ck_assert_str_eq(encoded("page-faults:period=7:k")->name, "page-faults:k");
    ck_assert_str_eq(encoded("software/config=2,name=mine/")->name, "mine");
    ck_assert_int_eq(encoded("cycles:P")->precise_asked, EBS_PRECISE_BEST);
    ck_assert(encoded("cycles:H")->attr.exclude_guest);
}
END_TEST

START_TEST(mistakes_name_the_remedy)
{
    assert_fails(encoding_error("cylces"), "did you mean cycles?");
    assert_fails(encoding_error("page-fault:u"), "did you mean page-faults?");
    assert_fails(encoding_error("cycles:x"), "unknown modifier 'x'");
    assert_fails(encoding_error("cycles:pppp"), "up to :ppp");
    assert_fails(encoding_error("cycles:period=0"), "period");
    assert_fails(encoding_error("cycles:freq=99"), "--rate");
    assert_fails(encoding_error("sofware/config=1/"), "did you mean software?");
    assert_fails(encoding_error("software/config=1"), "pmu/event/");
    assert_fails(encoding_error("software/config=one/"), "needs a number");
    assert_fails(encoding_error(" "), "empty");
}
END_TEST

START_TEST(any_text_is_encoded_or_refused)
{
    const char *const pieces[] = {"cycles", ":",    "::",       "/",    ",",     "=",
                                  "u",      "P",    "r",        "1",    ".",     " ",
                                  "period", "\xff", "software", "name", "config"};
    GRand *random = g_rand_new_with_seed(3);
    for (int round = 0; round < 1500; round++) {
        g_autoptr(GString) name = g_string_new(NULL);
        for (int left = g_rand_int_range(random, 0, 8); left > 0; left--)
            g_string_append(name, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        g_autoptr(GPtrArray) events = ebs_events_new();
        g_autoptr(ebs_error) error = ebs_event_encode(name->str, events);
        ck_assert_msg((error != NULL) == (events->len == 0), "%s", name->str);
    }
    g_rand_free(random);
}
END_TEST

START_TEST(lists_split_outside_slashes)
{
    g_auto(GStrv) names = ebs_event_split_list("a, cpu/event=1,umask=2/u ,b,");
    ck_assert(g_strv_equal((const char *const *)names,
                           (const char *const[]){"a", "cpu/event=1,umask=2/u", "b", NULL}));
}
END_TEST

START_TEST(tracepoint_fields_have_their_offsets)
{
    g_autoptr(ebs_tracepoint) waking = NULL;
    g_autoptr(ebs_error) error = ebs_tracepoint_load("sched", "sched_waking", &waking);
    if (error) {
        ck_assert_int_ne(error->errnum, ENOENT);
        ck_assert_ptr_nonnull(strstr(error->message, "tracefs"));
        note_skip("needs root, and tracefs");
        return;
    }
    ck_assert_int_eq(ebs_tracepoint_offset(waking, "common_flags"), 2);
    ck_assert_int_eq(ebs_tracepoint_offset(waking, "common_pid"), 4);
    ck_assert_int_gt(ebs_tracepoint_offset(waking, "comm"), 4);
    ck_assert_int_gt(ebs_tracepoint_offset(waking, "pid"), ebs_tracepoint_offset(waking, "comm"));
    ck_assert_int_eq(ebs_tracepoint_offset(waking, "id"), -1);
    ck_assert_uint_eq(encoded("sched:sched_waking")->attr.config, ebs_tracepoint_id(waking));
    assert_fails(encoding_error("sched:sched_wakin"), "sched_waking");
}
END_TEST

START_TEST(cycles_resolve_with_or_without_a_pmu)
{
    g_autoptr(GPtrArray) events = ebs_events_new();
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    ebs_event_request request = {.name = "cycles:u", .precise = EBS_PRECISE_UNSET};
    assert_ok(ebs_event_resolve(&request, events, notices));
    const ebs_event *event = events->pdata[0];
    ck_assert_str_eq(event->requested, "cycles:u");
    ck_assert(event->attr.exclude_kernel && !event->kernel_hidden);
    ck_assert_uint_gt(event->default_period, event->lowest_period);
    request.strict = true;
    if (event->kind == EBS_EVENT_HARDWARE) {
        assert_ok(ebs_event_resolve(&request, events, notices));
        return;
    }
    ck_assert_str_eq(event->name, "cpu-clock:u");
    ck_assert_ptr_nonnull(strstr(notices->pdata[0], "cpu-clock:u"));
    assert_fails(ebs_event_resolve(&request, events, notices), "--strict");
}
END_TEST

EBS_SUITE(events, generic_names_have_the_kernels_codes, modifiers_in_both_spellings,
          mistakes_name_the_remedy, any_text_is_encoded_or_refused, lists_split_outside_slashes,
          tracepoint_fields_have_their_offsets, cycles_resolve_with_or_without_a_pmu)
