#include "engine/recorder/stacks.h"

#include "base/each.h"
#include "binary/unwind/blocked.h"
#include "binary/unwind/skid.h"
#include "engine/recorder/id_table.h"

enum {
    USUALLY_NEW = 8 /* frames at the leaf's end of a stack */
};

/* Stands for a whole path from the root. At 96 bits, no two paths of a run are equal by chance. */
typedef struct {
    uint64_t wide;
    uint32_t narrow;
} fingerprint;

struct ebs_stacks_builder {
    ebs_journal *journal;
    ebs_code_files *files;
    ebs_address_space kernel; /* empty unless the source reports its parts */
    bool take_stacks;
    ebs_unwinder *unwinder;
    const ebs_abi *abis[2]; /* by whether a sample is of 32-bit code */
    ebs_id_table frames;
    ebs_id_table nodes;
    ebs_stack_demand demand;

    ebs_code_address places[EBS_MAX_DEPTH]; /* the leaf first */
    size_t depth;
    ebs_unwound_frame unwound[EBS_MAX_DEPTH];
    fingerprint paths[EBS_MAX_DEPTH]; /* down to each of `places` */
};

ebs_stacks_builder *ebs_stacks_new(ebs_journal *journal, ebs_code_files *files,
                                   const ebs_setup *setup)
{
    ebs_stacks_builder *stacks = g_new0(ebs_stacks_builder, 1);
    stacks->journal = journal;
    stacks->files = files;
    stacks->kernel = (ebs_address_space){
        .files = files, .journal = setup->has_mappings ? journal : NULL, .process = EBS_NONE};
    ebs_address_space_init(&stacks->kernel, NULL);
    stacks->take_stacks = setup->has_stacks;
    stacks->unwinder = setup->has_stacks ? ebs_unwinder_new() : NULL;
    stacks->abis[false] = ebs_abi_find(setup->architecture, false);
    stacks->abis[true] = ebs_abi_find(setup->architecture, true);
    stacks->nodes.next_id = EBS_ROOT_COUNT;
    return stacks;
}

void ebs_stacks_free(ebs_stacks_builder *stacks)
{
    g_clear_pointer(&stacks->unwinder, ebs_unwinder_free);
    ebs_address_space_clear(&stacks->kernel);
    ebs_id_table_clear(&stacks->frames);
    ebs_id_table_clear(&stacks->nodes);
    g_free(stacks);
}

static uint64_t scramble(uint64_t value, uint64_t factor)
{
    value = (value ^ value >> 32) * factor;
    return (value ^ value >> 29) * factor;
}

static fingerprint extend(fingerprint path, const ebs_code_address *place)
{
    uint64_t wide = scramble(path.wide + place->address, UINT64_C(0xbf58476d1ce4e5b9));
    wide = scramble(wide + place->file->serial, UINT64_C(0x94d049bb133111eb));
    uint64_t narrow = scramble(path.wide ^ path.narrow, UINT64_C(0x9e3779b97f4a7c15));
    return (fingerprint){wide, (uint32_t)(narrow >> 32)};
}

static uint32_t intern_frame(ebs_stacks_builder *stacks, const ebs_code_address *place)
{
    uint32_t id;
    if (ebs_id_table_intern(&stacks->frames, place->file->serial, place->address, &id))
        g_array_append_vals(stacks->journal->places, place, 1);
    return id;
}

/* The tables are far larger than the processor's caches, so each look-up is a wait for memory.
 * Going by fingerprints, only the new part of a stack is looked up, and those waits can overlap. */
static uint32_t intern_stack(ebs_stacks_builder *stacks, uint32_t root)
{
    const ebs_code_address *places = stacks->places;
    fingerprint *paths = stacks->paths;
    fingerprint path = {scramble(root + 1, UINT64_C(0x9e3779b97f4a7c15)), root};
    for (size_t i = stacks->depth; i-- > 0;) {
        paths[i] = path = extend(path, &places[i]);
        if (i < USUALLY_NEW) {
            ebs_id_table_prefetch(&stacks->nodes, path.narrow, path.wide);
            ebs_id_table_prefetch(&stacks->frames, places[i].file->serial, places[i].address);
        }
    }
    uint32_t id = root;
    size_t fresh = 0;
    while (fresh < stacks->depth &&
           !ebs_id_table_find(&stacks->nodes, paths[fresh].narrow, paths[fresh].wide, &id))
        fresh++;
    while (fresh-- > 0) {
        ebs_stack_node node = {.parent = id, .frame = intern_frame(stacks, &places[fresh])};
        if (ebs_id_table_intern(&stacks->nodes, paths[fresh].narrow, paths[fresh].wide, &id))
            g_array_append_val(stacks->journal->batch->stacks, node);
    }
    return id;
}

static ebs_code_address user_place(const ebs_stacks_builder *stacks, const ebs_code *code,
                                   uint64_t pc)
{
    if (!code)
        return (ebs_code_address){stacks->files->unknown, 0};
    return (ebs_code_address){((const ebs_mapping *)code)->file, pc - code->bias};
}

void ebs_stacks_map_kernel(ebs_stacks_builder *stacks, const ebs_mapping_report *report)
{
    ebs_address_space_map_file(&stacks->kernel, report,
                               ebs_code_files_kernel_part(stacks->files, report));
}

static ebs_code_address kernel_place(ebs_stacks_builder *stacks, uint64_t pc)
{
    const ebs_mapping *part = (const ebs_mapping *)ebs_address_space_find(&stacks->kernel, pc);
    return (ebs_code_address){part ? part->file : stacks->files->kernel, pc};
}

static ebs_code_address leaf_place(ebs_stacks_builder *stacks, const ebs_decoded_sample *sample,
                                   uint64_t pc, ebs_address_space *space)
{
    if (sample->mode == PERF_RECORD_MISC_KERNEL)
        return kernel_place(stacks, pc);
    bool in_process = space && sample->mode == PERF_RECORD_MISC_USER;
    return user_place(stacks, in_process ? ebs_address_space_find(space, pc) : NULL, pc);
}

static void add_kernel_frames(ebs_stacks_builder *stacks, const ebs_decoded_sample *sample)
{
    size_t length = MIN(sample->kernel_length, EBS_MAX_DEPTH / 2);
    for (size_t i = 1; i < length; i++)
        stacks->places[stacks->depth++] = kernel_place(stacks, sample->kernel_chain[i] - 1);
}

/* Returns whether there was room for them all. */
static bool add_mixed_frames(ebs_stacks_builder *stacks, const GArray *mixed)
{
    EBS_EACH(ebs_mixed_frame, frame, mixed) {
        if (stacks->depth == EBS_MAX_DEPTH)
            return false;
        stacks->places[stacks->depth++] =
            frame->native ? user_place(stacks, frame->native->code, frame->native->pc)
                          : (ebs_code_address){stacks->files->language, (uintptr_t)frame->language};
    }
    return true;
}

/* Returns whether they reach an entry point. */
static bool add_user_frames(ebs_stacks_builder *stacks, const ebs_decoded_sample *sample,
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
        .abi = stacks->abis[sample->is_32_bit],
        .register_mask = sample->register_mask,
        .exact_chain = sample->exact_chain,
    };
    ebs_runtime *runtime = sample->registers && !sample->is_32_bit ? space->runtime : NULL;
    if (runtime)
        ebs_runtime_begin_sample(runtime, sample->origin.tid, (int64_t)sample->origin.time, &input,
                                 0);
    size_t capacity = EBS_MAX_DEPTH - stacks->depth;
    bool skidded = sample->mode == PERF_RECORD_MISC_USER && sample->user_length &&
                   !sample->exact_chain && sample->user_chain[0] != sample->ip;
    ebs_unwind_outcome outcome =
        skidded
            ? ebs_unwind_after_skid(stacks->unwinder, &input, sample->ip, stacks->unwound, capacity)
            : ebs_unwind(stacks->unwinder, &input, stacks->unwound, capacity);
    const GArray *mixed = runtime ? ebs_runtime_mix(runtime, stacks->unwound, &outcome) : NULL;
    if (mixed) {
        /* The sampled frame itself may be folded away, or stand for a language's frames. */
        stacks->depth -= sample->mode == PERF_RECORD_MISC_USER;
        outcome.whole &= add_mixed_frames(stacks, mixed);
    }
    /* The sample's own address is the leaf already, and is the more precise of the two. */
    for (size_t i = sample->mode == PERF_RECORD_MISC_USER; !mixed && i < outcome.depth; i++)
        stacks->places[stacks->depth++] =
            user_place(stacks, stacks->unwound[i].code, stacks->unwound[i].pc);

    stacks->demand.samples++;
    stacks->demand.cut += outcome.copy_ran_out && sample->stack_size == sample->stack_requested;
    stacks->demand.most_used = MAX(stacks->demand.most_used, outcome.stack_used);
    return outcome.whole;
}

uint32_t ebs_stacks_add_at(ebs_stacks_builder *stacks, const ebs_decoded_sample *sample,
                           uint64_t leaf, ebs_address_space *space)
{
    stacks->places[0] = leaf_place(stacks, sample, leaf, space);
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

uint32_t ebs_stacks_add_frame(ebs_stacks_builder *stacks, uint64_t address,
                              ebs_address_space *space)
{
    const ebs_code *code = space ? ebs_address_space_find(space, address) : NULL;
    ebs_code_address place = code            ? user_place(stacks, code, address)
                             : address >> 63 ? kernel_place(stacks, address)
                                             : (ebs_code_address){stacks->files->unknown, address};
    return intern_frame(stacks, &place);
}

uint32_t ebs_stacks_add_blocked(ebs_stacks_builder *stacks, const ebs_blocked_task *blocked,
                                ebs_address_space *space)
{
    for (stacks->depth = 0; stacks->depth < blocked->kernel_length; stacks->depth++)
        stacks->places[stacks->depth] =
            kernel_place(stacks, blocked->kernel_chain[stacks->depth] - 1);
    if (!blocked->pc)
        return stacks->depth ? intern_stack(stacks, EBS_ROOT_WHOLE) : EBS_NONE;
    ebs_unwind_input input = {
        .stack = blocked->stack,
        .stack_size = blocked->stack_size,
        .find_code = ebs_address_space_find,
        .context = space,
        .abi = stacks->abis[(blocked->pc | blocked->sp) <= UINT32_MAX],
    };
    if (space->runtime)
        ebs_runtime_begin_sample(space->runtime, blocked->tid, blocked->since_ns, &input,
                                 blocked->sp);
    ebs_unwind_outcome outcome =
        ebs_unwind_blocked(stacks->unwinder, &input, blocked->sp, blocked->pc, stacks->unwound,
                           EBS_MAX_DEPTH - stacks->depth);
    const GArray *mixed =
        space->runtime ? ebs_runtime_mix(space->runtime, stacks->unwound, &outcome) : NULL;
    if (mixed)
        outcome.whole &= add_mixed_frames(stacks, mixed);
    for (size_t i = 0; !mixed && i < outcome.depth; i++)
        stacks->places[stacks->depth++] =
            user_place(stacks, stacks->unwound[i].code, stacks->unwound[i].pc);
    return stacks->depth ? intern_stack(stacks, outcome.whole ? EBS_ROOT_WHOLE : EBS_ROOT_TRUNCATED)
                         : EBS_NONE;
}

bool ebs_stacks_fill_segment(const ebs_stacks_builder *stacks, uint32_t divisor, uint64_t bytes)
{
    return ebs_segment_is_full(divisor * stacks->frames.used, divisor * stacks->nodes.used, bytes);
}

void ebs_stacks_begin_segment(ebs_stacks_builder *stacks)
{
    ebs_id_table_restart(&stacks->frames, 0);
    ebs_id_table_restart(&stacks->nodes, EBS_ROOT_COUNT + stacks->journal->batch->held_stacks->len);
}

ebs_stack_demand ebs_stacks_take_demand(ebs_stacks_builder *stacks)
{
    ebs_stack_demand demand = stacks->demand;
    stacks->demand = (ebs_stack_demand){0};
    return demand;
}
