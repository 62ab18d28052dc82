/* Runs the unit tests; CK_RUN_SUITE=name picks one suite. */
#include "tests/unit/suite.h"

enum {
    TIMEOUT_S = 120
};

static SRunner *runner;

void register_suite(const char *name, const TTest *const *tests)
{
    TCase *cases = tcase_create(name);
    tcase_set_timeout(cases, TIMEOUT_S);
    for (; *tests; tests++)
        tcase_add_test(cases, *tests);
    Suite *suite = suite_create(name);
    suite_add_tcase(suite, cases);
    if (runner)
        srunner_add_suite(runner, suite);
    else
        runner = srunner_create(suite);
}

int main(void)
{
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}
