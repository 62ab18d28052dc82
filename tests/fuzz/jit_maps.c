/* This process's own perf-PID.map. A '~' stands for a long run of letters, and the map is looked
 * into whenever it has grown up to a '|' or has been emptied by a '!'. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "binary/symbols/names.h"
#include "binary/symbols/symbols.h"
#include "tests/fuzz/fuzz.h"

enum {
    LONG_RUN = 22000,
    MOST_LONG_RUNS = 8
};

/* Tries the first and last address of each line that the input might hold. */
static void look_up(ebs_symbols *symbols, const char *text)
{
    for (const char *line = text; line; line = strchr(line + 1, '\n')) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16);
        uint64_t addresses[] = {start, start + strtoull(rest, NULL, 16) - 1};
        for (size_t i = 0; i < G_N_ELEMENTS(addresses); i++) {
            ebs_symbol symbol;
            if (!ebs_symbols_find(symbols, addresses[i], &symbol))
                continue;
            REQUIRE(symbol.start <= addresses[i] && addresses[i] - symbol.start <= UINT32_MAX);
            REQUIRE(*symbol.name && strlen(symbol.name) < EBS_MAX_NAME);
            REQUIRE(!strchr(symbol.name, '\n'));
        }
        if (!*line)
            break;
    }
}

static void append(int fd, GString *pending)
{
    REQUIRE(write(fd, pending->str, pending->len) == (ssize_t)pending->len);
    g_string_truncate(pending, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", getpid());
    unlink(path);
    ebs_autoclose int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND, 0600);
    REQUIRE(fd >= 0);
    g_autoptr(ebs_symbols) symbols = ebs_symbols_of_jit(getpid());
    unlink(path);

    g_autofree char *text = input_text(data, size);
    g_autoptr(GString) pending = g_string_new(NULL);
    for (size_t i = 0, long_runs = 0; i <= size; i++) {
        if (i == size || data[i] == '|') {
            append(fd, pending);
            look_up(symbols, text);
        } else if (data[i] == '!') {
            REQUIRE(ftruncate(fd, 0) == 0);
        } else if (data[i] == '~' && long_runs++ < MOST_LONG_RUNS) {
            g_string_set_size(pending, pending->len + LONG_RUN);
            memset(pending->str + pending->len - LONG_RUN, 'a', LONG_RUN);
        } else {
            g_string_append_c(pending, (char)data[i]);
        }
    }
    return 0;
}
