#include "cli/print/strips.h"

#include <string.h>

#include "base/each.h"
#include "base/units.h"
#include "cli/print/aligned.h"

enum {
    HEIGHTS = 8
};

typedef struct {
    char *title;
    char *rest;
} strip;

struct ebs_strips {
    int64_t start_ns;
    int64_t step_ns;
    size_t count;
    size_t repeats; /* characters for each level */
    size_t title_width;
    GArray *lines; /* of strip */
    gboolean has_absent;
    gboolean has_unknown;
};

ebs_strips *ebs_strips_new(int64_t start_ns, int64_t step_ns, size_t count)
{
    ebs_strips *strips = g_new(ebs_strips, 1);
    *strips = (ebs_strips){.start_ns = start_ns,
                           .step_ns = step_ns,
                           .count = count,
                           .repeats = MAX(EBS_STRIP_WIDTH / MAX(count, 1), 1),
                           .lines = g_array_new(FALSE, FALSE, sizeof(strip))};
    return strips;
}

static const char *mark(double level)
{
    static const char *const blocks[] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const ascii[] = {".", "_", ":", "-", "=", "+", "*", "%", "#"};
    if (isnan(level))
        return "?";
    if (level < 0)
        return " ";
    long height = level > 0 ? CLAMP(lround(MIN(level, 1) * HEIGHTS), 1, HEIGHTS) : 0;
    return g_get_charset(NULL) ? blocks[height] : ascii[height];
}

void ebs_strips_add(ebs_strips *strips, const char *title, const double *levels, const char *note)
{
    GString *rest = g_string_new("|");
    for (size_t i = 0; i < strips->count; i++) {
        strips->has_absent |= levels[i] < 0;
        strips->has_unknown |= isnan(levels[i]);
        for (size_t k = 0; k < strips->repeats; k++)
            g_string_append(rest, mark(levels[i]));
    }
    g_string_append_printf(rest, "| %s", note);
    strip line = {g_strdup(title), g_string_free(rest, FALSE)};
    g_array_append_val(strips->lines, line);
    strips->title_width = MAX(strips->title_width, ebs_text_width(title));
}

static void print_axis(const ebs_strips *strips, FILE *out)
{
    int64_t end_ns = strips->start_ns + (int64_t)strips->count * strips->step_ns;
    g_autofree char *start = g_strdup_printf("%.9gs", ebs_seconds(strips->start_ns));
    g_autofree char *end = g_strdup_printf("%.9gs", ebs_seconds(end_ns));
    int room = (int)(strips->count * strips->repeats) + 1 - (int)strlen(start);
    fprintf(out, "%*s %s %*s\n", (int)strips->title_width, "", start, room, end);
}

void ebs_strips_finish(ebs_strips *strips, FILE *out)
{
    EBS_EACH(strip, line, strips->lines) {
        int padding = (int)(strips->title_width - ebs_text_width(line->title));
        fprintf(out, "%s%*s %s\n", line->title, padding, "", line->rest);
        g_free(line->title);
        g_free(line->rest);
    }
    print_axis(strips, out);
    if (strips->has_absent)
        fprintf(out, "%*s blank: paused, or not alive\n", (int)strips->title_width, "");
    if (strips->has_unknown)
        fprintf(out, "%*s ?: records were lost\n", (int)strips->title_width, "");
    g_array_unref(strips->lines);
    g_free(strips);
}
