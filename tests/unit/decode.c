#include "pmu/decode.h"
#include "tests/unit/suite.h"

#define PAIR(low, high) ((uint64_t)(high) << 32 | (low))

static const struct perf_event_attr everything = {
    .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                   PERF_SAMPLE_ADDR | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
                   PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
                   PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
                   PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_REGS_INTR |
                   PERF_SAMPLE_PHYS_ADDR,
    .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED,
    .branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_HW_INDEX,
    .sample_regs_user = 0x5,
    .sample_regs_intr = 0x1,
    .sample_id_all = 1,
};

/* clang-format off */
static const uint64_t full_sample[] = {
    0, 7, 0x1000, PAIR(10, 11), 999, 0xda7a, 8, 3, 5000,
    2, 77, 100, 7, 200, 9,                                         /* values */
    5, PERF_CONTEXT_KERNEL, 0x1000, PERF_CONTEXT_USER, 0x20, 0x30, /* chain */
    PAIR(12, 0xabcd), 0,                                           /* raw */
    1, 31, 0x40, 0x50, 1,                                          /* branches */
    PERF_SAMPLE_REGS_ABI_64, 61, 62,
    16, 71, 72, 8,                                                 /* stack */
    PAIR(249, 5), 0x142, PERF_SAMPLE_REGS_ABI_64, 81, 0xf15,
};
/* clang-format on */

/* On the heap and no larger than it says, so that a sanitizer sees any read past its end. */
static struct perf_event_header *record_of(uint32_t type, const uint64_t *words, size_t size)
{
    struct perf_event_header *record = g_memdup2(words, size);
    *record = (struct perf_event_header){type, PERF_RECORD_MISC_KERNEL, (uint16_t)size};
    return record;
}

START_TEST(every_field_is_found)
{
    g_autofree struct perf_event_header *record =
        record_of(PERF_RECORD_SAMPLE, full_sample, sizeof full_sample);
    ebs_decoded_sample got;
    ck_assert(ebs_decode_sample(&everything, record, &got));
    ck_assert(got.origin.id == 7 && got.origin.pid == 10 && got.origin.tid == 11);
    ck_assert(got.origin.time == 999 && got.origin.cpu == 3);
    ck_assert(got.ip == 0x1000 && got.address == 0xda7a && got.period == 5000);
    ck_assert(got.values.count == 2 && got.values.time_enabled == 77);
    ebs_read_value second = ebs_read_value_at(&got.values, 1);
    ck_assert(second.value == 200 && second.id == 9);
    ck_assert(got.kernel_length == 1 && got.user_length == 2 && got.user_chain[1] == 0x30);
    ck_assert(got.raw_size == 12 && got.raw[0] == 0xcd);
    ck_assert(got.branch_count == 1 && got.branches->to == 0x50 && got.branches->mispred);
    ck_assert(got.registers[1] == 62 && got.stack[0] == 71 && got.stack_size == 8);
    ck_assert(got.latency == 249 && got.data_source == 0x142 && got.physical_address == 0xf15);
}
END_TEST

START_TEST(a_short_record_is_refused)
{
    for (size_t size = 8; size < sizeof full_sample; size += 8) {
        g_autofree struct perf_event_header *record =
            record_of(PERF_RECORD_SAMPLE, full_sample, size);
        ebs_decoded_sample got;
        ck_assert(!ebs_decode_sample(&everything, record, &got));
    }
}
END_TEST

START_TEST(a_huge_length_is_refused)
{
    const size_t lengths[] = {9, 15, 21, 23, 31, 34};
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        g_autofree struct perf_event_header *record =
            record_of(PERF_RECORD_SAMPLE, full_sample, sizeof full_sample);
        ((uint64_t *)record)[lengths[i]] = UINT64_MAX;
        ebs_decoded_sample got;
        ck_assert(!ebs_decode_sample(&everything, record, &got));
    }
}
END_TEST

START_TEST(a_trailer_is_read_from_the_end)
{
    const uint64_t words[] = {0, 1, 2, PAIR(10, 11), 999, 8, 3, 7};
    g_autofree struct perf_event_header *record = record_of(PERF_RECORD_LOST, words, sizeof words);
    ebs_sample_id got;
    ck_assert(ebs_decode_sample_id(&everything, record, &got));
    ck_assert(got.pid == 10 && got.tid == 11 && got.time == 999 && got.cpu == 3 && got.id == 7);
    record->size = 5 * sizeof *words;
    ck_assert(!ebs_decode_sample_id(&everything, record, &got));
}
END_TEST

START_TEST(a_single_counter_has_its_times_before_its_id)
{
    const uint64_t words[] = {500, 40, 30, 7};
    ebs_read_values values;
    ck_assert(ebs_decode_read_values(PERF_FORMAT_TOTAL_TIME_ENABLED |
                                         PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID,
                                     words, sizeof words, &values));
    ebs_read_value only = ebs_read_value_at(&values, 0);
    ck_assert(values.count == 1 && values.time_running == 30 && only.value == 500 && only.id == 7);
    ck_assert(!ebs_decode_read_values(0, words, 0, &values));
}
END_TEST

EBS_SUITE(decode, every_field_is_found, a_short_record_is_refused, a_huge_length_is_refused,
          a_trailer_is_read_from_the_end, a_single_counter_has_its_times_before_its_id)
