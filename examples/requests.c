/* A server in small: one request in fifty misses the cache. See docs/regions.md. */
#include <ebs.h>

static volatile unsigned sum;

static __attribute__((noinline)) void parse(void)
{
    for (unsigned i = 0; i < 500000; i++)
        sum += i;
}

static __attribute__((noinline)) void rebuild_cache(void)
{
    for (unsigned i = 0; i < 10000000; i++)
        sum ^= i;
}

int main(void)
{
    for (int request = 1; request <= 500; request++) {
        ebs_region_begin("request");
        ebs_region_begin("parse");
        parse();
        ebs_region_end();
        if (request % 50 == 0)
            rebuild_cache();
        ebs_region_end();
    }
    return 0;
}
