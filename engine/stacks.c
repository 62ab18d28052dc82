#include "engine/stacks.h"

#include "engine/id_table.h"

/* 4 MiB and 8 MiB. */
enum {
    MOST_FRAME_SLOTS = 1 << 18,
    MOST_NODE_SLOTS = 1 << 19
};

/* One step of the stack interned last, from the root. */
typedef struct {
    uint64_t address;
    uint32_t file;
    uint32_t node;
} step;

struct ebs_stacks_builder {
    ebs_journal *journal;
    ebs_code_files *files;
    bool take_stacks;
    ebs_unwinder *unwinder;
    ebs_id_table frames;
    ebs_id_table nodes;
    ebs_stack_demand demand;

    ebs_place places[EBS_MAX_DEPTH]; /* the leaf first */
    size_t depth;
    ebs_unwound_frame unwound[EBS_MAX_DEPTH];

    /* Neighbouring samples share most of their callers, which then need no look-up. */
    step last[EBS_MAX_DEPTH];
    size_t last_depth;
    uint32_t last_root;
};

ebs_stacks_builder *ebs_stacks_new(ebs_journal *journal, ebs_code_files *files, bool take_stacks)
{
    ebs_stacks_builder *stacks = g_new0(ebs_stacks_builder, 1);
    stacks->journal = journal;
    stacks->files = files;
    stacks->take_stacks = take_stacks;
    stacks->unwinder = take_stacks ? ebs_unwinder_new() : NULL;
    stacks->frames = (ebs_id_table){.most_slots = MOST_FRAME_SLOTS};
    stacks->nodes = (ebs_id_table){.most_slots = MOST_NODE_SLOTS, .next_id = EBS_ROOT_COUNT};
    return stacks;
}

void ebs_stacks_free(ebs_stacks_builder *stacks)
{
    g_clear_pointer(&stacks->unwinder, ebs_unwinder_free);
    ebs_id_table_clear(&stacks->frames);
    ebs_id_table_clear(&stacks->nodes);
    g_free(stacks);
}

static uint32_t intern_node(ebs_stacks_builder *stacks, uint32_t parent, const ebs_place *place)
{
    ebs_stack_node node = {.parent = parent};
    if (ebs_id_table_intern(&stacks->frames, place->file->serial, place->address, &node.frame))
        g_array_append_vals(stacks->journal->places, place, 1);
    uint32_t id;
    if (ebs_id_table_intern(&stacks->nodes, parent, node.frame, &id))
        g_array_append_val(stacks->journal->batch->stacks, node);
    return id;
}

static uint32_t intern_stack(ebs_stacks_builder *stacks, uint32_t root)
{
    size_t shared = root == stacks->last_root ? stacks->last_depth : 0;
    uint32_t node = root;
    for (size_t level = 0; level < stacks->depth; level++) {
        const ebs_place *place = &stacks->places[stacks->depth - 1 - level];
        step *last = &stacks->last[level];
        if (level >= shared || last->address != place->address ||
            last->file != place->file->serial) {
            shared = 0;
            *last = (step){place->address, place->file->serial, intern_node(stacks, node, place)};
        }
        node = last->node;
    }
    stacks->last_root = root;
    stacks->last_depth = stacks->depth;
    return node;
}

static ebs_place user_place(const ebs_stacks_builder *stacks, const ebs_code *code, uint64_t pc)
{
    if (!code)
        return (ebs_place){stacks->files->unknown, 0};
    return (ebs_place){((const ebs_mapping *)code)->file, pc - code->bias};
}

static ebs_place leaf_place(const ebs_stacks_builder *stacks, const ebs_sample_parts *sample,
                            ebs_address_space *space)
{
    if (sample->mode == PERF_RECORD_MISC_KERNEL)
        return (ebs_place){stacks->files->kernel, sample->ip};
    bool in_process = space && sample->mode == PERF_RECORD_MISC_USER;
    return user_place(stacks, in_process ? ebs_address_space_find(space, sample->ip) : NULL,
                      sample->ip);
}

static void add_kernel_frames(ebs_stacks_builder *stacks, const ebs_sample_parts *sample)
{
    size_t length = MIN(sample->kernel_length, EBS_MAX_DEPTH / 2);
    for (size_t i = 1; i < length; i++)
        stacks->places[stacks->depth++] =
            (ebs_place){stacks->files->kernel, sample->kernel_chain[i] - 1};
}

/* Returns whether they reach an entry point. */
static bool add_user_frames(ebs_stacks_builder *stacks, const ebs_sample_parts *sample,
                            ebs_address_space *space)
{
    ebs_unwind_input input = {
        .registers = sample->registers,
        .stack = sample->stack,
        .stack_size = sample->stack_size,
        .chain = sample->user_chain,
        .chain_length = sample->user_length,
        .find_code = ebs_address_space_find,
        .context = space,
    };
    ebs_unwind_outcome outcome =
        ebs_unwind(stacks->unwinder, &input, stacks->unwound, EBS_MAX_DEPTH - stacks->depth);
    /* The sample's own address is the leaf already, and is the more precise of the two. */
    for (size_t i = sample->mode == PERF_RECORD_MISC_USER; i < outcome.depth; i++)
        stacks->places[stacks->depth++] =
            user_place(stacks, stacks->unwound[i].code, stacks->unwound[i].pc);

    stacks->demand.samples++;
    stacks->demand.cut += outcome.copy_ran_out && sample->stack_size == sample->stack_requested;
    stacks->demand.most_used = MAX(stacks->demand.most_used, outcome.stack_used);
    return outcome.whole;
}

uint32_t ebs_stacks_add(ebs_stacks_builder *stacks, const ebs_sample_parts *sample,
                        ebs_address_space *space)
{
    stacks->places[0] = leaf_place(stacks, sample, space);
    stacks->depth = 1;
    if (!stacks->take_stacks)
        return intern_stack(stacks, EBS_ROOT_LEAF_ONLY);

    bool in_kernel = sample->mode == PERF_RECORD_MISC_KERNEL;
    if (in_kernel)
        add_kernel_frames(stacks, sample);
    bool whole;
    if (!sample->registers && !sample->user_length) /* a kernel thread, or one that has exited */
        whole = sample->kernel_length > 1;
    else
        whole = space && (in_kernel || sample->mode == PERF_RECORD_MISC_USER) &&
                add_user_frames(stacks, sample, space);
    return intern_stack(stacks, whole ? EBS_ROOT_WHOLE : EBS_ROOT_TRUNCATED);
}

ebs_stack_demand ebs_stacks_take_demand(ebs_stacks_builder *stacks)
{
    ebs_stack_demand demand = stacks->demand;
    stacks->demand = (ebs_stack_demand){0};
    return demand;
}
