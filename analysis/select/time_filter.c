#include "analysis/select/time_filter.h"

#include <string.h>

#include "analysis/select/moment.h"
#include "base/units.h"

#define DAY (EBS_SECOND * 3600 * 24)
#define SHORTEST_INTERVAL EBS_US

static bool counts_back(const char *text)
{
    return text && text[strspn(text, " ")] == '-';
}

bool ebs_time_filter_needs_end(const ebs_filter *filter)
{
    return counts_back(filter->from) || counts_back(filter->to) || counts_back(filter->at);
}

static ebs_error *find_moment(const char *text, const ebs_setup *origin,
                              const ebs_time_extent *recorded, ebs_moment *moment)
{
    if (counts_back(text)) {
        int64_t before_ns = 0;
        g_autoptr(ebs_error) error = ebs_parse_duration(strchr(text, '-') + 1, &before_ns);
        *moment = (ebs_moment){.ns = MAX(recorded->end_ns - before_ns, recorded->begins_ns)};
        return error ? ebs_error_usage("'%s' is not a time; one before the end is like -5s", text)
                     : NULL;
    }
    EBS_TRY(ebs_parse_moment(text, origin, moment));
    /* The days before what is left of a long run do not count. */
    int64_t early_ns = recorded->begins_ns - (moment->ns + moment->length_ns);
    if (moment->daily && early_ns >= 0)
        moment->ns += (early_ns / DAY + 1) * DAY;
    return NULL;
}

static ebs_error *parse(const char *option, const char *text, const ebs_setup *origin,
                        const ebs_time_extent *recorded, int64_t *ns)
{
    if (!text)
        return NULL;
    ebs_moment moment;
    EBS_TRY(ebs_error_prefix(find_moment(text, origin, recorded, &moment), "%s: ", option));
    *ns = MAX(moment.ns, 0);
    return NULL;
}

ebs_error *ebs_time_filter_parse(const ebs_filter *filter, const ebs_setup *origin,
                                 const ebs_time_extent *recorded, ebs_time_range *range)
{
    *range = (ebs_time_range){.to_ns = EBS_FOREVER};
    if (filter->interval) {
        EBS_TRY(ebs_error_prefix(ebs_parse_duration(filter->interval, &range->interval_ns),
                                 "--interval: "));
        if (range->interval_ns < SHORTEST_INTERVAL)
            return ebs_error_usage("--interval %s is too short; the least is 1us",
                                   filter->interval);
    }
    EBS_TRY(parse("--from", filter->from, origin, recorded, &range->from_ns));
    EBS_TRY(parse("--to", filter->to, origin, recorded, &range->to_ns));
    if (!filter->at)
        return NULL;
    if (filter->from || filter->to)
        return ebs_error_usage(
            "--at does not go with --from or --to; set its width with --interval");
    int64_t at_ns = 0;
    EBS_TRY(parse("--at", filter->at, origin, recorded, &at_ns));
    int64_t width_ns = range->interval_ns ? range->interval_ns : EBS_SECOND;
    range->from_ns = MAX(at_ns - width_ns / 2, 0);
    range->to_ns = at_ns - width_ns / 2 + width_ns;
    return NULL;
}

static ebs_error *outside(const char *option, const char *text, const ebs_setup *origin,
                          const ebs_time_extent *recorded)
{
    if (recorded->sampling_start_ns >= recorded->sampling_end_ns)
        return ebs_error_usage("%s %s is outside the recording, in which sampling was never on; "
                               "see 'ebs info'",
                               option, text);
    g_autofree char *start = ebs_format_moment(origin, recorded->sampling_start_ns, 3);
    g_autofree char *end = ebs_format_moment(origin, recorded->sampling_end_ns, 3);
    return ebs_error_usage(
        "%s %s is outside the recording, which runs from %.3fs to %.3fs (%s to %s)", option, text,
        ebs_seconds(recorded->sampling_start_ns), ebs_seconds(recorded->sampling_end_ns), start,
        end);
}

/* `rounds_up`: the moment may be the end of the recording, rounded up to the digits typed. */
static ebs_error *check(const char *option, const char *text, bool rounds_up,
                        const ebs_setup *origin, const ebs_time_extent *recorded)
{
    if (!text)
        return NULL;
    ebs_moment moment;
    EBS_TRY(find_moment(text, origin, recorded, &moment));
    int64_t slack_ns = MAX(rounds_up ? moment.length_ns : 0, EBS_MS);
    if (moment.ns + moment.length_ns < 0 || moment.ns >= recorded->end_ns + slack_ns)
        return outside(option, text, origin, recorded);
    if (moment.daily && moment.ns + DAY <= recorded->end_ns) {
        g_autofree char *first = ebs_format_moment(origin, moment.ns, 3);
        return ebs_error_usage(
            "%s %s comes more than once in the recording; add the date, as in %s", option, text,
            first);
    }
    return NULL;
}

ebs_error *ebs_time_filter_check(const ebs_filter *filter, const ebs_setup *origin,
                                 const ebs_time_range *range, const ebs_time_extent *recorded)
{
    EBS_TRY(check("--at", filter->at, false, origin, recorded));
    EBS_TRY(check("--from", filter->from, false, origin, recorded));
    EBS_TRY(check("--to", filter->to, true, origin, recorded));
    if (filter->from && filter->to && range->from_ns >= range->to_ns)
        return ebs_error_usage("--from %s is not before --to %s", filter->from, filter->to);

    bool too_early = range->to_ns <= recorded->sampling_start_ns;
    bool too_late = range->from_ns >= recorded->sampling_end_ns;
    if (filter->at && (too_early || too_late))
        return outside("--at", filter->at, origin, recorded);
    if (filter->from && too_late)
        return outside("--from", filter->from, origin, recorded);
    if (filter->to && too_early)
        return outside("--to", filter->to, origin, recorded);
    return NULL;
}
