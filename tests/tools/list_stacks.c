/* list_stacks RESULT: prints each sampled stack as a line of JSON, the outermost frame first. */
#include <jansson.h>

#include "result/reader.h"

typedef struct {
    const ebs_result *result;
    GArray *samples; /* by stack of the segment at hand */
} counts;

static void count_sample(void *context, const ebs_sample *sample)
{
    const counts *self = context;
    g_array_set_size(self->samples, self->result->stacks->len);
    g_array_index(self->samples, uint64_t, sample->stack)++;
}

static void print_stack(const ebs_result *result, uint32_t stack, uint64_t samples)
{
    uint32_t frames[EBS_MAX_DEPTH];
    uint32_t root;
    json_t *list = json_array();
    for (size_t i = ebs_result_unfold(result, stack, frames, &root); i-- > 0;) {
        const ebs_frame *frame = ebs_result_frame(result, frames[i]);
        const ebs_function *function = ebs_result_function(result, frame->function);
        json_array_append_new(list, json_pack("[ssI]", function->name,
                                              ebs_result_module(result, function->module)->name,
                                              (json_int_t)frame->address));
    }
    json_auto_t *line = json_pack("{sIsbso}", "samples", (json_int_t)samples, "whole",
                                  root == EBS_ROOT_WHOLE, "frames", list);
    json_dumpf(line, stdout, 0);
    putchar('\n');
}

static void print_stacks(void *context)
{
    const counts *self = context;
    for (uint32_t stack = 0; stack < self->samples->len; stack++)
        if (g_array_index(self->samples, uint64_t, stack))
            print_stack(self->result, stack, g_array_index(self->samples, uint64_t, stack));
    g_array_set_size(self->samples, 0);
}

int main(int argc, char **argv)
{
    g_autoptr(ebs_result) result = NULL;
    ebs_error_free(argc == 2 ? ebs_result_open(argv[1], &result) : NULL);
    if (!result)
        return 1;
    g_autoptr(GArray) samples = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    counts self = {result, samples};
    g_autoptr(ebs_segment_watch) watch G_GNUC_UNUSED =
        ebs_result_watch_segments(result, print_stacks, &self);
    ebs_result_scan_samples(result, 0, INT64_MAX, count_sample, &self);
    print_stacks(&self);
    return 0;
}
