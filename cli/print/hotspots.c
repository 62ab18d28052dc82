#include "cli/print/hotspots.h"

#include <float.h>

#include "cli/print/bottlenecks.h"
#include "cli/print/report_print.h"
#include "cli/print/trust.h"

ebs_error *ebs_print_hotspots(FILE *out, const char *result_path, size_t limit)
{
    g_autoptr(ebs_selection) selection = NULL;
    EBS_TRY(ebs_selection_new((const char *[]){result_path, NULL}, NULL, &selection));
    ebs_key_list list = {0};
    ebs_key_list_add(&list, EBS_BY_FUNCTION);
    ebs_report_keys keys;
    ebs_report_keys_init(&keys, &list);
    g_autoptr(ebs_locator) locator = NULL;
    EBS_TRY(ebs_locator_new(NULL, NULL, &locator));
    ebs_query query = {
        .keys = keys.keys, .locator = locator, .inlining = EBS_INLINED_PARTS, .leaves_only = true};
    g_autoptr(ebs_profile) profile = NULL;
    EBS_TRY(ebs_profile_new(selection, &query, &profile));
    if (profile->ledger->count) {
        size_t left_out;
        EBS_TRY(
            ebs_report_print_table(&(ebs_report){.profile = profile,
                                                 .keys = &keys,
                                                 .choice = {.limit = limit, .least_pct = DBL_MIN},
                                                 .out = out},
                                   &left_out));
        fputc('\n', out);
        EBS_TRY(ebs_print_bottlenecks(out, profile));
    }
    ebs_print_trust(out, profile);
    return NULL;
}
