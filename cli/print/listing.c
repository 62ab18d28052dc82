#include "cli/print/listing.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"

#define SHARES_HEADER "samples   self%  total%"

enum {
    CONTEXT = 3,         /* rows shown around one that has samples */
    SHORT_LISTING = 100, /* up to so many rows are shown whole */
};

static const char *margin_header(const ebs_listing *listing)
{
    return listing->branches ? SHARES_HEADER "    taken  taken%  mispred" : SHARES_HEADER;
}

static bool has_figures(const ebs_annotated_cost *cost)
{
    return cost->total || cost->taken;
}

/* `cost` may be NULL, and `taken_pct` NaN. */
static char *margin(const ebs_listing *listing, const ebs_annotation *annotation,
                    const ebs_annotated_cost *cost, double taken_pct)
{
    GString *text = g_string_new(NULL);
    if (cost && cost->samples)
        g_string_printf(text, "%7" PRIu64 " %7.2f", cost->samples,
                        ebs_listing_percent(cost->self, annotation->cost.self));
    if (cost && cost->total)
        g_string_append_printf(text, "%*.2f", (int)(strlen(SHARES_HEADER) - MIN(text->len, 15)),
                               ebs_listing_percent(cost->total, annotation->cost.total));
    if (cost && (cost->taken || !isnan(taken_pct))) {
        g_autofree char *share =
            isnan(taken_pct) ? g_strdup("") : g_strdup_printf("%.1f", taken_pct);
        g_string_append_printf(text, "%*s %8" PRIu64 " %7s %8" PRIu64,
                               text->len ? 0 : (int)strlen(SHARES_HEADER), "", cost->taken, share,
                               cost->mispredicted);
    }
    while (text->len < strlen(margin_header(listing)))
        g_string_append_c(text, ' ');
    return g_string_free(text, FALSE);
}

static void print_gap(const ebs_listing *listing)
{
    ebs_print_line(stdout, "%*s  %6s", (int)strlen(margin_header(listing)), "", "...");
}

static void print_source_line(const ebs_listing *listing, const ebs_annotation *annotation,
                              const char *file, unsigned line, const ebs_annotated_cost *cost)
{
    const char *text = ebs_sources_line(listing->sources, annotation->module, file, line);
    g_autofree char *shares = margin(listing, annotation, cost, NAN);
    ebs_print_line(stdout, "%s  %6u  %s", shares, line, text ?: "");
}

static bool is_near_samples(ebs_annotated_line *const *lines, size_t count, size_t index)
{
    for (size_t i = index - MIN(index, CONTEXT); i < MIN(count, index + CONTEXT + 1); i++)
        if (has_figures(&lines[i]->cost) &&
            labs((long)lines[i]->line - lines[index]->line) <= CONTEXT)
            return true;
    return false;
}

/* Lines with no code, such as comments and braces, are filled in where they are few. */
static void print_file(const ebs_listing *listing, const ebs_annotation *annotation,
                       ebs_annotated_line *const *lines, size_t count)
{
    const char *file = lines[0]->file;
    bool readable = ebs_sources_line(listing->sources, annotation->module, file, 1);
    bool whole = listing->everything || (readable && count <= SHORT_LISTING / 2);
    ebs_print_line(stdout, "%s  %6s  %s", margin_header(listing), "line", file);
    for (size_t i = 0, last = 0; i < count; i++) {
        unsigned line = lines[i]->line;
        if (!whole && !(readable ? is_near_samples(lines, count, i) : has_figures(&lines[i]->cost)))
            continue;
        bool joined = last && (line - last <= CONTEXT + 1);
        if (readable && last && !joined)
            print_gap(listing);
        while (readable && joined && ++last < line)
            print_source_line(listing, annotation, file, last, NULL);
        print_source_line(listing, annotation, file, line, &lines[i]->cost);
        last = line;
    }
}

static void print_lines(const ebs_listing *listing, const ebs_annotation *annotation)
{
    ebs_annotated_line *const *lines = (ebs_annotated_line *const *)annotation->lines->pdata;
    for (size_t first = 0, end = 0; first < annotation->lines->len; first = end) {
        bool sampled = false;
        for (; end < annotation->lines->len && g_str_equal(lines[end]->file, lines[first]->file);
             end++)
            sampled |= has_figures(&lines[end]->cost);
        if (sampled || listing->everything) {
            putchar('\n');
            print_file(listing, annotation, lines + first, end - first);
        }
    }
}

static bool is_worth_showing(const GArray *instructions, size_t index)
{
    for (size_t i = index - MIN(index, CONTEXT); i < MIN(instructions->len, index + CONTEXT + 1);
         i++)
        if (has_figures(&g_array_index(instructions, ebs_annotated_instruction, i).cost))
            return true;
    return instructions->len <= SHORT_LISTING;
}

static char *describe_place(const ebs_annotated_instruction *instruction)
{
    if (!instruction->line)
        return g_strdup("");
    g_autofree char *file = g_path_get_basename(instruction->line->file);
    return g_strdup_printf("%s:%u %s", file, instruction->line->line, instruction->inlined ?: "");
}

static void print_instructions(const ebs_listing *listing, const ebs_annotation *annotation)
{
    putchar('\n');
    ebs_print_line(stdout, "%s  %6s  %10s  %s", margin_header(listing), "offset", "address",
                   "instruction");
    const ebs_annotated_instruction *last = NULL;
    for (size_t i = 0; i < annotation->instructions->len; i++) {
        const ebs_annotated_instruction *instruction =
            &g_array_index(annotation->instructions, ebs_annotated_instruction, i);
        if (!listing->everything && !is_worth_showing(annotation->instructions, i))
            continue;
        bool after_gap = last && last->text && last->address + last->size != instruction->address;
        if (after_gap)
            print_gap(listing);
        bool same_line = last && !after_gap && last->line == instruction->line;
        g_autofree char *place = same_line ? g_strdup("") : describe_place(instruction);
        g_autofree char *shares =
            margin(listing, annotation, &instruction->cost, ebs_instruction_taken_pct(instruction));
        ebs_print_line(stdout, "%s  %+6" PRId64 "  %10" PRIx64 "  %-40s  %s", shares,
                       (int64_t)(instruction->address - annotation->function.start),
                       instruction->address, instruction->text ?: "?", place);
        last = instruction;
    }
}

void ebs_listing_print(const ebs_listing *listing, const ebs_annotation *annotation)
{
    const ebs_annotated_cost *cost = &annotation->cost;
    ebs_print_line(
        stdout, "%s%s%s in %s: %" PRIu64 " samples, %.2f%% of %s (%.2f%% with its callees)",
        annotation->only_inlined ?: "", annotation->only_inlined ? ", inlined into " : "",
        annotation->name, annotation->module->name, cost->samples,
        ebs_listing_percent(cost->self, listing->event_total), listing->event,
        ebs_listing_percent(cost->total, listing->event_total));
    if (listing->lines || annotation->lines_only)
        print_lines(listing, annotation);
    if (listing->instructions && !annotation->lines_only)
        print_instructions(listing, annotation);
}
