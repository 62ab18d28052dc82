/* A perf.data file. Whatever is imported from it must be a sound result. */
#include <sys/mman.h>

#include "base/cleanup.h"
#include "engine/perfdata/import.h"
#include "result/reader.h"
#include "tests/fuzz/fuzz.h"

static void count_sample(void *count, const ebs_sample *sample G_GNUC_UNUSED)
{
    ++*(uint64_t *)count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ebs_autoclose int input = memfd_create("perf.data", 0), output = memfd_create("result", 0);
    REQUIRE(write(input, data, size) == (ssize_t)size);
    g_autofree char *from = g_strdup_printf("/proc/self/fd/%d", input);
    g_autofree char *to = g_strdup_printf("/proc/self/fd/%d", output);
    if (!succeeds(ebs_perf_import(from, NULL, output)))
        return 0;
    g_autoptr(ebs_result) result = NULL;
    REQUIRE(succeeds(ebs_result_open(to, &result)));
    ebs_result_verify(result);
    uint64_t samples = 0;
    ebs_result_scan_samples(result, 0, INT64_MAX, count_sample, &samples);
    REQUIRE(samples == result->totals.samples);
    for (guint i = 0; i < result->warnings->len; i++)
        REQUIRE(!strstr(result->warnings->pdata[i], "damaged"));
    return 0;
}
