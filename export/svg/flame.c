#include "export/svg/flame.h"

#include <math.h>
#include <string.h>

#include "analysis/function_names.h"
#include "base/each.h"
#include "base/figures.h"
#include "base/text.h"

/* In pixels. */
enum {
    WIDTH = 1200,
    MARGIN = 10,
    INNER_WIDTH = WIDTH - 2 * MARGIN,
    ROW = 17,
    TITLE_ROW = 28,
    PADDING = 3
};
#define CELL 7.25 /* the width of a monospaced character at 12 pixels */
#define NARROWEST_BOX 0.5
#define FULL_COLOUR_SHARE 0.1 /* a smaller change than this, of the whole, is never deep red */

typedef struct {
    uint32_t frame;
    uint32_t level;
    double x;
    double width;
} box;

typedef struct {
    const ebs_flame *flame;
    FILE *out;
    double whole; /* the weight that fills the width */
    double largest_change;
    int y; /* where the next thing goes */
} drawing;

static const ebs_tree_frame *frame_at(const ebs_flame *flame, uint32_t index)
{
    return &g_array_index(flame->frames, ebs_tree_frame, index);
}

/* At most `cells` of the text, escaped. */
static char *xml_text(const char *text, size_t cells)
{
    g_autofree char *printable = ebs_text_printable(text);
    g_autoptr(GString) kept = g_string_new(NULL);
    size_t used = 0, cut = 0;
    for (const char *at = printable; *at && used <= cells; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        g_string_append_unichar(kept, c == 0xfffe || c == 0xffff ? 0xfffd : c); /* not XML */
        used += 1 + (size_t)g_unichar_iswide(c);
        cut = used < cells ? kept->len : cut;
    }
    if (used > cells)
        g_string_append(g_string_truncate(kept, cut), "…");
    return g_markup_escape_text(kept->str, -1);
}

static int compare_names(const void *left, const void *right, void *flame)
{
    const ebs_tree_frame *a = frame_at(flame, *(const uint32_t *)left);
    const ebs_tree_frame *b = frame_at(flame, *(const uint32_t *)right);
    return strcmp(a->function, b->function) ?: g_strcmp0(a->module, b->module);
}

/* The boxes that are wide enough to see, callers before their callees, and siblings by name. */
static GArray *lay_out(const drawing *self, int side, uint32_t *levels)
{
    const ebs_flame *flame = self->flame;
    double scale = self->whole > 0 ? INNER_WIDTH / self->whole : 0;
    g_autoptr(GArray) seen = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t i = 1; i < flame->frames->len; i++)
        if (frame_at(flame, i)->weights[side] * scale >= NARROWEST_BOX)
            g_array_append_val(seen, i);
    g_array_sort_with_data(seen, compare_names, (void *)flame);
    g_autofree uint32_t *first_child = g_new0(uint32_t, flame->frames->len);
    g_autofree uint32_t *next_sibling = g_new0(uint32_t, flame->frames->len);
    for (guint i = seen->len; i--;) {
        uint32_t child = g_array_index(seen, uint32_t, i), parent = frame_at(flame, child)->parent;
        next_sibling[child] = first_child[parent];
        first_child[parent] = child;
    }

    GArray *boxes = g_array_new(FALSE, FALSE, sizeof(box));
    g_array_append_val(boxes, ((box){0, 0, MARGIN, frame_at(flame, 0)->weights[side] * scale}));
    for (guint i = 0; i < boxes->len; i++) {
        box parent = g_array_index(boxes, box, i);
        *levels = parent.level + 1;
        double x = parent.x;
        for (uint32_t child = first_child[parent.frame]; child; child = next_sibling[child]) {
            box added = {child, parent.level + 1, x, frame_at(flame, child)->weights[side] * scale};
            g_array_append_val(boxes, added);
            x += added.width;
        }
    }
    return boxes;
}

static unsigned blend(unsigned from, unsigned to, double share)
{
    unsigned mixed = 0;
    for (int shift = 0; shift < 24; shift += 8)
        mixed |=
            (unsigned)lround((from >> shift & 0xff) * (1 - share) + (to >> shift & 0xff) * share)
            << shift;
    return mixed;
}

static double change_of(const ebs_tree_frame *frame)
{
    return frame->changed ? frame->weights[1] - frame->weights[0] : 0;
}

static unsigned colour_of(const drawing *self, const ebs_tree_frame *frame)
{
    const unsigned grey = 0xe2e2e2;
    if (self->flame->compares) {
        double change = change_of(frame);
        if (change == 0)
            return grey;
        double depth = fabs(change) / self->largest_change;
        return change > 0 ? blend(0xfcdcd8, 0xf4584a, depth) : blend(0xd8e6fc, 0x4f92f4, depth);
    }
    if (!frame->module)
        return grey;
    /* A function has the same shade in every picture. */
    double shade = (g_str_hash(frame->function) * 2654435761U >> 24) / 255.0;
    return *frame->module == '[' && !g_str_equal(frame->module, "[jit]")
               ? blend(0xb5dfc0, 0x7cc4a0, shade)
               : blend(0xfbd968, 0xf28a52, shade);
}

static char *describe(const drawing *self, const ebs_tree_frame *frame)
{
    const ebs_flame *flame = self->flame;
    GString *text = g_string_new(frame->function);
    if (frame->module)
        g_string_append_printf(text, " in %s", frame->module);
    g_string_append_printf(text, ": %s", ebs_weight_figure(frame->weights[0], flame->is_time).text);
    if (!flame->compares)
        g_string_append_printf(text, ", %s",
                               ebs_pct_figure(100 * frame->weights[0] / self->whole).text);
    else
        g_string_append_printf(text, " before, %s after",
                               ebs_weight_figure(frame->weights[1], flame->is_time).text);
    if (flame->compares && frame->weights[0] > 0)
        g_string_append_printf(text, " (%+.1f%%)",
                               100 * (frame->weights[1] / frame->weights[0] - 1));
    return g_string_free(text, FALSE);
}

static void draw_box(const drawing *self, const box *own, int top)
{
    const ebs_tree_frame *frame = frame_at(self->flame, own->frame);
    g_autofree char *description = describe(self, frame);
    g_autofree char *tip = xml_text(description, SIZE_MAX);
    fprintf(self->out,
            "<g><title>%s</title><rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" "
            "fill=\"#%06x\"/>",
            tip, own->x, top, own->width - (own->width > 3 ? 0.5 : 0), ROW - 1,
            colour_of(self, frame));
    double cells = (own->width - 2 * PADDING) / CELL;
    if (cells >= 3) {
        g_autofree char *brief = ebs_brief_name(own->frame ? frame->function : description);
        /* The end of a scoped name says the most. */
        const char *shown = brief;
        while (own->frame && (double)strlen(shown) > cells && ebs_function_without_prefix(shown))
            shown = ebs_function_without_prefix(shown);
        g_autofree char *label = xml_text(shown, (size_t)cells);
        fprintf(self->out, "<text x=\"%.1f\" y=\"%d\">%s</text>", own->x + PADDING, top + ROW - 5,
                label);
    }
    fputs("</g>\n", self->out);
}

static void draw_line(drawing *self, const char *text, bool is_heading)
{
    g_autofree char *escaped =
        xml_text(text, (size_t)(INNER_WIDTH / CELL / (is_heading ? 1.25 : 1)));
    self->y += is_heading ? TITLE_ROW : ROW;
    fprintf(self->out, "<text x=\"%d\" y=\"%d\" %s>%s</text>\n", MARGIN, self->y - 5,
            is_heading ? "font-size=\"15\" font-weight=\"bold\"" : "fill=\"#555\"", escaped);
}

static void draw_graph(drawing *self, const GArray *boxes, uint32_t levels)
{
    self->y += MARGIN + (int)levels * ROW;
    EBS_EACH(const box, own, boxes)
        if (own->width > 0)
            draw_box(self, own, self->y - ((int)own->level + 1) * ROW);
}

void ebs_flame_draw(const ebs_flame *flame, FILE *out)
{
    const ebs_tree_frame *root = frame_at(flame, 0);
    drawing self = {.flame = flame, .out = out, .whole = fmax(root->weights[0], root->weights[1])};
    self.largest_change = FULL_COLOUR_SHARE * self.whole;
    EBS_EACH(const ebs_tree_frame, frame, flame->frames)
        self.largest_change = fmax(self.largest_change, fabs(change_of(frame)));
    uint32_t levels[2] = {0};
    g_autoptr(GArray) first = lay_out(&self, 0, &levels[0]);
    g_autoptr(GArray) second = flame->compares ? lay_out(&self, 1, &levels[1]) : NULL;

    unsigned height = TITLE_ROW + (flame->notes->len + levels[0] + levels[1]) * ROW + 2 * MARGIN +
                      (flame->compares ? 2 * TITLE_ROW + MARGIN : 0);
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
            "viewBox=\"0 0 %d %u\" font-family=\"DejaVu Sans Mono, Menlo, Consolas, monospace\" "
            "font-size=\"12\">\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            WIDTH, height, WIDTH, height);
    draw_line(&self, flame->title, true);
    for (guint i = 0; i < flame->notes->len; i++)
        draw_line(&self, flame->notes->pdata[i], false);
    if (flame->compares) {
        draw_line(&self, "After", true);
        draw_graph(&self, second, levels[1]);
        draw_line(&self, "Before", true);
    }
    draw_graph(&self, first, levels[0]);
    fputs("</svg>\n", out);
}
