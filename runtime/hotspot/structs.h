/* What a JVM says of its own structures, in the tables that it exports for debuggers. */
#pragma once

#include "runtime/language.h"

/* Each is a name, and then its spellings in the tables. A static field gives an address, any other
 * an offset, and a type its size. */
/* clang-format off */
#define EBS_JVM_FIELDS(X) \
    X(version, "Abstract_VM_Version::_vm_major_version") \
    X(heaps, "CodeCache::_heaps") \
    X(code_low, "CodeCache::_low_bound") \
    X(code_high, "CodeCache::_high_bound") \
    X(array_length, "GrowableArrayBase::_len") \
    X(array_data, "GrowableArray<int>::_data") \
    X(heap_memory, "CodeHeap::_memory") \
    X(heap_segment_map, "CodeHeap::_segmap") \
    X(heap_segment_shift, "CodeHeap::_log2_segment_size") \
    X(space_low, "VirtualSpace::_low") \
    X(space_high, "VirtualSpace::_high") \
    X(block_used, "HeapBlock::Header::_used") \
    X(block_size, "HeapBlock") \
    X(blob_name, "CodeBlob::_name") \
    X(blob_size, "CodeBlob::_size") \
    X(blob_frame_words, "CodeBlob::_frame_size") \
    X(blob_frame_complete, "CodeBlob::_frame_complete_offset") \
    X(blob_code, "CodeBlob::_code_begin", "CodeBlob::_code_offset") \
    X(blob_mutable_data, "CodeBlob::_mutable_data") \
    X(blob_relocation_size, "CodeBlob::_relocation_size") \
    X(nmethod_method, "CompiledMethod::_method", "nmethod::_method") \
    X(nmethod_id, "nmethod::_compile_id") \
    X(nmethod_entry, "nmethod::_verified_entry_point", "nmethod::_verified_entry_offset") \
    X(nmethod_deopt, "CompiledMethod::_deopt_handler_begin", "nmethod::_deopt_handler_offset") \
    X(nmethod_original_pc, "nmethod::_orig_pc_offset") \
    X(nmethod_metadata, "nmethod::_metadata_offset") \
    X(nmethod_pcs, "nmethod::_scopes_pcs_offset") \
    X(nmethod_dependencies, "nmethod::_dependencies_offset") \
    X(nmethod_scopes, "CompiledMethod::_scopes_data_begin", "nmethod::_scopes_data_offset") \
    X(nmethod_immutable_data, "nmethod::_immutable_data") \
    X(pc_offset, "PcDesc::_pc_offset") \
    X(pc_scope, "PcDesc::_scope_decode_offset") \
    X(pc_size, "PcDesc") \
    X(call_stub_return, "StubRoutines::_call_stub_return_address") \
    X(method_constant_part, "Method::_constMethod") \
    X(method_pool, "ConstMethod::_constants") \
    X(method_flags, "ConstMethod::_flags", "ConstMethod::_flags._flags") \
    X(method_name_index, "ConstMethod::_name_index") \
    X(method_code_size, "ConstMethod::_code_size") \
    X(method_size, "ConstMethod") \
    X(pool_class, "ConstantPool::_pool_holder") \
    X(pool_file_index, "ConstantPool::_source_file_name_index") \
    X(pool_size, "ConstantPool") \
    X(class_name, "Klass::_name") \
    X(symbol_length, "Symbol::_length") \
    X(symbol_body, "Symbol::_body") \
    X(thread_list, "ThreadsSMRSupport::_java_thread_list") \
    X(list_length, "ThreadsList::_length") \
    X(list_threads, "ThreadsList::_threads") \
    X(thread_object, "JavaThread::_threadObj") \
    X(thread_os, "JavaThread::_osthread", "Thread::_osthread") \
    X(os_tid, "OSThread::_thread_id") \
    X(oop_base, "CompressedOops::_narrow_oop._base", "CompressedOops::_base") \
    X(oop_shift, "CompressedOops::_narrow_oop._shift", "CompressedOops::_shift") \
    X(class_base, "CompressedKlassPointers::_narrow_klass._base", "CompressedKlassPointers::_base") \
    X(class_shift, "CompressedKlassPointers::_narrow_klass._shift", "CompressedKlassPointers::_shift")
/* clang-format on */

/* What differs between versions, and is not in the tables. */
typedef struct {
    uint32_t major;
    uint8_t excluded_bytes; /* from 20, compressed numbers never use the byte 0 */
    bool split_nmethods;    /* from 25, their data lies outside the code cache */
} ebs_jvm_version;

#define EBS_JVM_MEMBER(name, ...) uint64_t name;
typedef struct {
    const ebs_language_context *context;
    const ebs_jvm_version *row;
    struct {
        EBS_JVM_FIELDS(EBS_JVM_MEMBER)
    } at;
} ebs_jvm;

/* Where the exported variables are that lead to the tables. */
typedef struct {
    uint64_t addresses[12];
} ebs_jvm_tables;

/* False if the file has none. */
bool ebs_jvm_find_tables(const ebs_runtime_image *image, ebs_jvm_tables *tables);

/* Fills `jvm->at`, and `row` if the version is known. Returns the major version. None of it is sure
 * until the JVM has started. */
uint32_t ebs_jvm_read_tables(const ebs_jvm_tables *tables, ebs_jvm *jvm);

/* "17, 21 and 25" */
char *ebs_jvm_known_versions(void);

static inline uint64_t ebs_jvm_word(const ebs_jvm *jvm, uint64_t address)
{
    return ebs_memory_word(jvm->context->memory, address);
}

static inline uint32_t ebs_jvm_int(const ebs_jvm *jvm, uint64_t address)
{
    return (uint32_t)ebs_memory_number(jvm->context->memory, address, sizeof(uint32_t));
}

static inline uint16_t ebs_jvm_short(const ebs_jvm *jvm, uint64_t address)
{
    return (uint16_t)ebs_memory_number(jvm->context->memory, address, sizeof(uint16_t));
}

static inline uint8_t ebs_jvm_byte(const ebs_jvm *jvm, uint64_t address)
{
    return (uint8_t)ebs_memory_number(jvm->context->memory, address, 1);
}

/* Reads a number of one to five bytes, as debug information has them, and moves past it. */
uint32_t ebs_jvm_compressed(const ebs_jvm *jvm, uint64_t *address);

/* The text of a Symbol, or NULL. */
char *ebs_jvm_symbol(const ebs_jvm *jvm, uint64_t symbol);
