#include "calib/busy_meter.h"

#define UNPAUSED_FRACTION 0.9

ebs_rate_measurement ebs_busy_meter_add(ebs_busy_meter *meter, ebs_cpu_reading now)
{
    ebs_cpu_reading last = meter->last;
    meter->last = now;
    int64_t enabled_ns = now.enabled_ns - last.enabled_ns;
    if (now.cpus == last.cpus && now.count >= last.count &&
        (double)enabled_ns >= UNPAUSED_FRACTION * (double)(now.time_ns - last.time_ns) * now.cpus) {
        meter->sum.count += now.count - last.count;
        meter->sum.busy_ns += enabled_ns - (now.idle_ns - last.idle_ns);
    }
    return meter->sum;
}
