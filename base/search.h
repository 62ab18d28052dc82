/* Binary search in any sorted table. */
#pragma once

#include <stddef.h>

/* How many of `count` items meet `condition`, an expression of `index` that holds for the first
 * ones alone. */
#define EBS_COUNT_LEADING(index, count, condition)                                                 \
    ({                                                                                             \
        size_t index##_low = 0;                                                                    \
        for (size_t index##_high = (count); index##_low < index##_high;) {                         \
            size_t index = index##_low + (index##_high - index##_low) / 2;                         \
            if (condition)                                                                         \
                index##_low = (index) + 1;                                                         \
            else                                                                                   \
                index##_high = (index);                                                            \
        }                                                                                          \
        index##_low;                                                                               \
    })
