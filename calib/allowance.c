#include "calib/allowance.h"

#include <math.h>

#include "base/units.h"

bool ebs_allowance_covers(ebs_allowance *allowance, uint64_t count, int64_t time_ns)
{
    double hits = (double)count - (double)allowance->count,
           earned = allowance->per_second * ebs_seconds(time_ns - allowance->time_ns);
    allowance->used = fmax(allowance->used + hits - earned, 0);
    allowance->count = count;
    allowance->time_ns = time_ns;
    return allowance->used <= allowance->burst;
}
