#include "analysis/memory/addresses.h"

#include "base/each.h"

const char *ebs_address_source_name(const ebs_sample_fields *fields)
{
    static const char *const names[] = {[EBS_ADDRESS_FROM_PMU] = "pmu",
                                        [EBS_ADDRESS_FROM_FAULT] = "fault",
                                        [EBS_ADDRESS_FROM_REGISTERS] = "registers"};
    return fields->address_source < G_N_ELEMENTS(names) ? names[fields->address_source] : "other";
}

ebs_error *ebs_require_addresses(const ebs_setup *setup, const char *path)
{
    EBS_EACH(const ebs_recorded_event, event, setup->events)
        if (event->fields & EBS_FIELD_BIT(EBS_FIELD_DATA_ADDRESS))
            return NULL;
    return ebs_error_failed("%s has no data addresses; record them with 'ebs run --config "
                            "memory-access -- COMMAND', or add --addresses",
                            path);
}
