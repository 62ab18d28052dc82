/* A jitdump file, which is looked into when half of it is written and again at its end. */
#include <sys/mman.h>
#include <unistd.h>

#include "binary/symbols/jit_log.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ebs_jit_log log = EBS_NO_JIT_LOG;
    log.fd = memfd_create("jitdump", MFD_CLOEXEC);
    size_t halves[] = {size / 2, size - size / 2};
    for (size_t half = 0; half < G_N_ELEMENTS(halves); data += halves[half++]) {
        REQUIRE(write(log.fd, data, halves[half]) == (ssize_t)halves[half]);
        ebs_symbol symbol;
        ebs_jitdump_find(&log, 0, &symbol);
        for (size_t i = 0; i < log.ranges.count; i++) {
            uint64_t last = log.ranges.items[i].start + log.ranges.items[i].size - 1;
            if (ebs_jitdump_find(&log, last, &symbol))
                REQUIRE(symbol.start <= last && *symbol.name &&
                        (!symbol.file || strlen(symbol.file)));
        }
    }
    ebs_jit_log_clear(&log);
    return 0;
}
