#include "runtime/hotspot/blobs.h"

enum {
    MOST_HEAPS = 8,
    FREE_SEGMENT = 0xff,
    MOST_HOPS = 4096,
    LARGEST_FRAME = 1 << 20
};

/* A heap's map has a byte for each segment: how far to go back towards the start of its block. */
static uint64_t block_in_heap(const ebs_jvm *jvm, uint64_t heap, uint64_t pc)
{
    uint64_t low = ebs_jvm_word(jvm, heap + jvm->at.heap_memory + jvm->at.space_low);
    if (pc < low || pc >= ebs_jvm_word(jvm, heap + jvm->at.heap_memory + jvm->at.space_high))
        return 0;
    uint64_t map = ebs_jvm_word(jvm, heap + jvm->at.heap_segment_map + jvm->at.space_low);
    unsigned shift = ebs_jvm_int(jvm, heap + jvm->at.heap_segment_shift) % 32;
    uint64_t segment = (pc - low) >> shift;
    for (int i = 0; i < MOST_HOPS; i++) {
        uint8_t back = ebs_jvm_byte(jvm, map + segment);
        if (back == FREE_SEGMENT || back > segment)
            break;
        if (!back)
            return low + (segment << shift);
        segment -= back;
    }
    return 0;
}

static uint64_t find_block(const ebs_jvm *jvm, uint64_t pc)
{
    uint64_t heaps = ebs_jvm_word(jvm, jvm->at.heaps), block = 0;
    uint64_t data = ebs_jvm_word(jvm, heaps + jvm->at.array_data);
    for (uint64_t i = 0;
         !block && i < MIN(ebs_jvm_int(jvm, heaps + jvm->at.array_length), MOST_HEAPS); i++)
        block = block_in_heap(jvm, ebs_jvm_word(jvm, data + i * sizeof data), pc);
    return block && ebs_jvm_byte(jvm, block + jvm->at.block_used) ? block : 0;
}

static void read_whole_nmethod(const ebs_jvm *jvm, ebs_blob *blob)
{
    uint64_t start = blob->start, pcs = ebs_jvm_int(jvm, start + jvm->at.nmethod_pcs);
    blob->entry = ebs_jvm_word(jvm, start + jvm->at.nmethod_entry);
    blob->frame_complete =
        blob->code + (int32_t)ebs_jvm_int(jvm, start + jvm->at.blob_frame_complete);
    blob->deopt_handler = ebs_jvm_word(jvm, start + jvm->at.nmethod_deopt);
    blob->pcs = start + pcs;
    blob->pc_count =
        (uint32_t)(ebs_jvm_int(jvm, start + jvm->at.nmethod_dependencies) - pcs) / jvm->at.pc_size;
    blob->scopes = ebs_jvm_word(jvm, start + jvm->at.nmethod_scopes);
    blob->metadata = start + ebs_jvm_int(jvm, start + jvm->at.nmethod_metadata);
}

static void read_split_nmethod(const ebs_jvm *jvm, ebs_blob *blob)
{
    uint64_t start = blob->start, data = ebs_jvm_word(jvm, start + jvm->at.nmethod_immutable_data);
    blob->entry = blob->code + ebs_jvm_short(jvm, start + jvm->at.nmethod_entry);
    blob->frame_complete =
        blob->code + (int16_t)ebs_jvm_short(jvm, start + jvm->at.blob_frame_complete);
    blob->deopt_handler = start + ebs_jvm_int(jvm, start + jvm->at.nmethod_deopt);
    blob->pcs = data + ebs_jvm_int(jvm, start + jvm->at.nmethod_pcs);
    blob->scopes = data + ebs_jvm_int(jvm, start + jvm->at.nmethod_scopes);
    blob->pc_count = (uint32_t)(blob->scopes - blob->pcs) / jvm->at.pc_size;
    blob->metadata = ebs_jvm_word(jvm, start + jvm->at.blob_mutable_data) +
                     ebs_jvm_int(jvm, start + jvm->at.blob_relocation_size);
}

bool ebs_blob_find(const ebs_jvm *jvm, uint64_t pc, ebs_blob *blob)
{
    uint64_t block = find_block(jvm, pc), start = block + jvm->at.block_size;
    if (!block)
        return false;
    bool split = jvm->row->split_nmethods;
    uint64_t frame_size = ebs_jvm_int(jvm, start + jvm->at.blob_frame_words) * sizeof(uint64_t);
    *blob = (ebs_blob){
        .start = start,
        .end = start + ebs_jvm_int(jvm, start + jvm->at.blob_size),
        .code = split ? start + ebs_jvm_int(jvm, start + jvm->at.blob_code)
                      : ebs_jvm_word(jvm, start + jvm->at.blob_code),
        .frame_size = frame_size < LARGEST_FRAME ? frame_size : 0,
    };
    ebs_memory_text(jvm->context->memory, ebs_jvm_word(jvm, start + jvm->at.blob_name), blob->name,
                    sizeof blob->name);
    blob->kind = g_str_has_suffix(blob->name, "nmethod")  ? EBS_BLOB_COMPILED
                 : g_str_equal(blob->name, "Interpreter") ? EBS_BLOB_INTERPRETER
                                                          : EBS_BLOB_STUB;
    if (blob->kind == EBS_BLOB_COMPILED) {
        blob->id = ebs_jvm_int(jvm, start + jvm->at.nmethod_id);
        blob->method = ebs_jvm_word(jvm, start + jvm->at.nmethod_method);
        blob->original_pc = ebs_jvm_int(jvm, start + jvm->at.nmethod_original_pc);
        (split ? read_split_nmethod : read_whole_nmethod)(jvm, blob);
    }
    return blob->name[0] && blob->code >= start && pc >= blob->code && pc < blob->end;
}

bool ebs_blob_is_current(const ebs_jvm *jvm, const ebs_blob *blob)
{
    uint8_t used;
    return !ebs_memory_read(jvm->context->memory,
                            blob->start - jvm->at.block_size + jvm->at.block_used, &used, 1) ||
           (used && blob->start + ebs_jvm_int(jvm, blob->start + jvm->at.blob_size) == blob->end &&
            (blob->kind != EBS_BLOB_COMPILED ||
             ebs_jvm_int(jvm, blob->start + jvm->at.nmethod_id) == blob->id));
}

static int64_t offset_of_pc(const ebs_jvm *jvm, const ebs_blob *blob, uint64_t index)
{
    return (int32_t)ebs_jvm_int(jvm, blob->pcs + index * jvm->at.pc_size + jvm->at.pc_offset);
}

size_t ebs_blob_scopes(const ebs_jvm *jvm, const ebs_blob *blob, uint64_t address,
                       ebs_jvm_scope *scopes, size_t capacity, bool *exact)
{
    int64_t offset = (int64_t)(address - blob->code);
    uint64_t low = 0;
    for (uint64_t high = blob->pc_count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (offset_of_pc(jvm, blob, middle) < offset)
            low = middle + 1;
        else
            high = middle;
    }
    *exact = low < blob->pc_count && offset_of_pc(jvm, blob, low) == offset;
    /* Each scope is its caller's offset, its method's number from 1, and its index plus 1. */
    uint32_t scope = low < blob->pc_count && address > blob->frame_complete
                         ? ebs_jvm_int(jvm, blob->pcs + low * jvm->at.pc_size + jvm->at.pc_scope)
                         : 0;
    size_t count = 0;
    for (; scope && count < capacity; count++) {
        uint64_t at = blob->scopes + scope;
        scope = ebs_jvm_compressed(jvm, &at);
        uint64_t number = ebs_jvm_compressed(jvm, &at);
        scopes[count].method = ebs_jvm_word(jvm, blob->metadata + (number - 1) * sizeof(uint64_t));
        scopes[count].index = (int64_t)ebs_jvm_compressed(jvm, &at) - 1;
    }
    if (count && !scope && scopes[count - 1].method == blob->method)
        return count;
    scopes[0] = (ebs_jvm_scope){blob->method, -1};
    return 1;
}
