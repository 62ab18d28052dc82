#include "calib/period.h"

#include <math.h>
#include <stdbool.h>

#define GOLDEN_FRACTION 0.6180339887
#define LARGEST_PERIOD 1e12

static bool is_prime(uint64_t number)
{
    for (uint64_t divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0)
            return false;
    return number >= 2;
}

/* Being prime is not enough: 1,000,003 ns drifts only 3 ns a sample against a 1 ms loop. A golden
 * fraction after the second digit spreads the samples evenly over any round loop. Where the first
 * digit is 1 that would miss the rate by up to 4%, so a power of the fraction serves. */
static double away_from_round(double ideal)
{
    if (ideal < 1000)
        return ideal;
    double unit = pow(10, floor(log10(ideal * 1.01)) - 1);
    double digits = round(ideal / unit);
    return (digits + (digits < 20 ? pow(GOLDEN_FRACTION, 4) : GOLDEN_FRACTION - 1)) * unit;
}

uint64_t ebs_period_choose(double events_per_second, double samples_per_second, uint64_t lowest,
                           uint64_t step)
{
    double ideal = fmin(events_per_second / samples_per_second, LARGEST_PERIOD);
    double steps = away_from_round(ideal) / (double)step;
    uint64_t fewest_steps = (lowest + step - 1) / step;
    if (!(steps > fmax((double)fewest_steps, 1.5)))
        return fewest_steps * step;
    uint64_t below = (uint64_t)steps, above = below + 1;
    while (below >= fewest_steps && below > 1 && !is_prime(below))
        below--;
    while (!is_prime(above))
        above++;
    bool below_is_nearer = steps * steps < (double)below * (double)above;
    return (below_is_nearer && below >= fewest_steps && is_prime(below) ? below : above) * step;
}
