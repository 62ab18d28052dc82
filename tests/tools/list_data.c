/* list_data RESULT: prints each sample's data, as a line of JSON with its name and exact name. */
#include <jansson.h>

#include "analysis/memory/data_names.h"
#include "result/fields.h"

static void print_data(void *names, const ebs_sample *sample)
{
    if (!ebs_sample_has(sample, EBS_FIELD_DATA_ADDRESS))
        return;
    uint64_t address = sample->fields->data_address;
    ebs_data data = ebs_data_at(names, sample->thread, sample->time_ns, address);
    g_autofree char *exact = ebs_data_exact_name(names, sample->thread, sample->time_ns, address);
    json_auto_t *line = json_pack("[Iss]", (json_int_t)address, data.name, exact);
    json_dumpf(line, stdout, 0);
    putchar('\n');
}

int main(int argc, char **argv)
{
    g_autoptr(ebs_result) result = NULL;
    g_autoptr(ebs_locator) locator = NULL;
    ebs_error_free(argc >= 2 ? ebs_result_open(argv[1], &result) : NULL);
    ebs_error_free(result ? ebs_locator_new((const char **)argv + 2, NULL, &locator) : NULL);
    if (!locator)
        return 1;
    g_autoptr(ebs_data_names) names = ebs_data_names_new(result, locator);
    ebs_result_scan_samples(result, 0, INT64_MAX, print_data, names);
    return 0;
}
