#include "analysis/statistics.h"

#include <math.h>

#define Z_95 1.959964

double ebs_share_error(ebs_weighed part, ebs_weighed whole)
{
    if (whole.sum <= 0 || whole.squares <= 0)
        return 0;
    /* Agresti and Coull's two more samples on each side keep a rare row's interval honest. */
    double weight = whole.squares / whole.sum, more_squares = 2 * weight * weight;
    double sum = whole.sum + 4 * weight, share = (part.sum + 2 * weight) / sum;
    double inside = part.squares + more_squares;
    double outside = fmax(whole.squares - part.squares, 0) + more_squares;
    double half = Z_95 * sqrt((1 - share) * (1 - share) * inside + share * share * outside) / sum;
    /* That interval is not centred on the share that is shown; reach its far end. */
    return half + fabs(share - part.sum / whole.sum);
}

/* The regularised incomplete beta function, from its continued fraction by Lentz's method. */
static double incomplete_beta(double x, double a, double b)
{
    enum {
        MOST_TERMS = 100000
    };
    const double tiny = 1e-300;
    if (x <= 0 || x >= 1)
        return x >= 1;
    if (x > (a + 1) / (a + b + 2))
        return 1 - incomplete_beta(1 - x, b, a);
    double fraction = 1, c = 1, d = 0;
    for (int n = 1; n < MOST_TERMS; n++) {
        double m = floor(n / 2.0);
        double term = (n % 2 ? -(a + m) * (a + b + m) : m * (b - m)) * x / ((a + n - 1) * (a + n));
        d = 1 + term * d;
        c = 1 + term / c;
        d = 1 / (fabs(d) < tiny ? tiny : d);
        c = fabs(c) < tiny ? tiny : c;
        fraction *= c * d;
        if (fabs(c * d - 1) < 1e-12)
            break;
    }
    double front = exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x));
    return front / (a * fraction);
}

double ebs_binomial_p(double first, double second, double share)
{
    if (first + second <= 0)
        return 1;
    double tail = first >= share * (first + second) ? incomplete_beta(share, first, second + 1)
                                                    : incomplete_beta(1 - share, second, first + 1);
    return fmin(2 * tail, 1);
}

double ebs_student_p(double t, double degrees)
{
    return incomplete_beta(degrees / (degrees + t * t), degrees / 2, 0.5);
}

static size_t count_able(const ebs_test *tests, size_t count, double level)
{
    size_t able = 0;
    for (size_t i = 0; i < count; i++)
        able += !tests[i].significant && tests[i].least_p <= level;
    return able;
}

/* Tarone's level: a test with too few samples ever to reach it does not count as a test. */
static double level_for(const ebs_test *tests, size_t count, double alpha)
{
    size_t low = 1, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (count_able(tests, count, alpha / (double)middle) <= middle)
            high = middle;
        else
            low = middle + 1;
    }
    return alpha / (double)low;
}

/* Steps down as Holm does: what has been marked no longer counts against the rest. */
void ebs_mark_significant(ebs_test *tests, size_t count, double alpha)
{
    for (bool marked = true; marked;) {
        double level = level_for(tests, count, alpha);
        marked = false;
        for (size_t i = 0; i < count; i++)
            if (!tests[i].significant && tests[i].p <= level)
                tests[i].significant = marked = true;
    }
}
