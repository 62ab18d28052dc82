/* The memory of a Python process and of a JVM. Each image is sound to begin with, and the input is
 * a list of changes to it: an offset in two bytes, a length, and that many bytes. Every address
 * past the first 64 KiB leads into the image, so that wild pointers and cycles are easy to make. */
#define EBS_PYTHON_READ ebs_memory_read
#include <errno.h>

#include "runtime/hotspot/frames.h"
#include "runtime/hotspot/threads.h"
#include "runtime/python/merge.h"
#include "tests/fuzz/fuzz.h"

enum {
    IMAGE = 1 << 16,
    EVAL = 0x7000000,
    MOST_STEPS = 4,
    JAVA_STACK_SIZE = 0x100,
    R13 = 13
};

/* Where things are in the image. */
/* clang-format off */
enum {
    STACK = IMAGE, ENTRY = STACK + 0x40, THREAD = STACK + 0x100, FRAME = THREAD + 0x40,
    CODE = FRAME + 0x80, NAME = CODE + 0x100, LINES = NAME + 0x80, CODE_TYPE = 0x1234,

    HEAPS = IMAGE + 0x800, HEAP = HEAPS + 0x40, SEGMENTS = HEAP + 0x80, SYMBOL = SEGMENTS + 0x40,
    POOL = SYMBOL + 0x40, METHOD = POOL + 0x40, BLOCK = METHOD + 0x100, BLOB = BLOCK + 8,
    PCS = BLOB + 0x80, SCOPES = PCS + 0x10, MACHINE_CODE = SCOPES + 0x30, BLOB_END = BLOB + 0x200,
    THREADS = BLOB_END + 0x100, REGISTERS = THREADS + 0x100, JAVA_STACK = REGISTERS + 0x20,
};
/* clang-format on */

static uint8_t image[IMAGE];

static ssize_t read_image(pid_t pid G_GNUC_UNUSED, const struct iovec *local,
                          unsigned long local_count G_GNUC_UNUSED, const struct iovec *remote,
                          unsigned long remote_count, unsigned long flags G_GNUC_UNUSED)
{
    size_t done = 0;
    for (; remote_count-- && (uintptr_t)remote->iov_base >= IMAGE; done += remote++->iov_len)
        memcpy((char *)local->iov_base + done, image + (uintptr_t)remote->iov_base % IMAGE,
               remote->iov_len);
    errno = EFAULT;
    return done ? (ssize_t)done : -1;
}

static void put_bytes(uint64_t address, const void *bytes, size_t size)
{
    memcpy(image + address % IMAGE, bytes, MIN(size, IMAGE - address % IMAGE));
}

#define PUT(address, ...)                                                                          \
    put_bytes(address, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

/* One activation with one frame, in the manner of 3.12. */
static ebs_python_build make_python(void)
{
    PUT(THREAD, 0, FRAME);
    PUT(FRAME, CODE, ENTRY, CODE + 0x42, 0);
    PUT(ENTRY, 0, 0, 0, 3);
    PUT(CODE, 1, CODE_TYPE, 8, NAME, NAME, LINES, 10);
    PUT(NAME, 1, 0, 4, 0, 0x64);
    put_bytes(NAME + 40, "work", 4);
    PUT(LINES, 1, 0, 4, 0, 0x02e800d8);
    return (ebs_python_build){.layout = {{.thread_frame = 8,
                                          .frame_size = 32,
                                          .frame_previous = 8,
                                          .frame_instruction = 16,
                                          .frame_kind = 24,
                                          .outermost_kind = 3,
                                          .code_line_table = 40},
                                         .code_name = 32,
                                         .code_file = 24,
                                         .code_first_line = 48,
                                         .code_bytecode = 0x40,
                                         .ascii_characters = 40,
                                         .other_characters = 56},
                              .start = EVAL,
                              .end = EVAL + 0x2000,
                              .eval_start = EVAL,
                              .eval_end = EVAL + 0x1000,
                              .code_type = CODE_TYPE};
}

/* One compiled method with one scope. */
static ebs_jvm make_jvm(const ebs_language_context *context, const ebs_jvm_version *version)
{
    PUT(HEAPS, HEAPS + 8, 1, HEAPS + 24, HEAP);
    PUT(HEAP, BLOCK, BLOB_END, SEGMENTS, 0, 7);
    PUT(SEGMENTS, 0x0403020100);
    put_bytes(SYMBOL, "\7\0nmethod", 9);
    PUT(POOL, POOL, SYMBOL, 1, 0, SYMBOL);
    PUT(METHOD, METHOD + 8, POOL, 1, 1, 4, 0x0009ff0a00000000);
    if (version->split_nmethods)
        PUT(BLOCK, 1, SYMBOL + 2, BLOB_END - BLOB, 4, MACHINE_CODE - BLOB, METHOD, 0, 0, 0, 16, 0,
            PCS, BLOB + 32);
    else
        PUT(BLOCK, 1, SYMBOL + 2, BLOB_END - BLOB, 4, MACHINE_CODE, METHOD, MACHINE_CODE,
            PCS - BLOB, PCS + 16 - BLOB, SCOPES, 32);
    /* A thread, its object, its name, the name's bytes, and the classes of those two. */
    PUT(THREADS, THREADS + 8, 1, THREADS + 24, THREADS + 32, THREADS + 40, THREADS + 48, 0,
        (uint64_t)(THREADS + 64) << 32, 0, THREADS + 112, (uint64_t)(THREADS + 88) << 32, 0,
        (uint64_t)4 << 32 | (THREADS + 120), 0x6e69616d, 0, THREADS + 136, THREADS + 160);
    put_bytes(THREADS + 136, "\20\0java/lang/String", 18);
    put_bytes(THREADS + 160, "\2\0[B", 4);
    PUT(PCS, 0x100000020, 0x40);
    put_bytes(SCOPES, "\0\0\1\2", 4);
    put_bytes(MACHINE_CODE, "\x55\x48\x83\xec\x10", 5);
    /* The method has called itself, and the sample's pc, sp, fp and r13 are those of the callee. */
    put_bytes(MACHINE_CODE + 0x1b, "\xe8\xe0\xff\xff\xff", 5);
    PUT(REGISTERS, MACHINE_CODE + 0x10, JAVA_STACK, JAVA_STACK + 0x60, METHOD + 41);
    PUT(JAVA_STACK, 0, 0, JAVA_STACK + 0x60, MACHINE_CODE + 0x20);
    return (ebs_jvm){context,
                     version,
                     {.heaps = HEAPS,
                      .array_data = 8,
                      .space_high = 8,
                      .heap_segment_map = 16,
                      .heap_segment_shift = 32,
                      .block_size = 8,
                      .blob_size = 8,
                      .blob_frame_words = 16,
                      .blob_frame_complete = 16,
                      .blob_code = 24,
                      .nmethod_method = 32,
                      .nmethod_entry = 40,
                      .nmethod_pcs = 48,
                      .nmethod_dependencies = 56,
                      .nmethod_scopes = 64,
                      .nmethod_metadata = 72,
                      .pc_scope = 4,
                      .pc_size = 8,
                      .method_flags = 8,
                      .method_name_index = 16,
                      .method_code_size = 24,
                      .method_size = 32,
                      .pool_file_index = 16,
                      .pool_size = 24,
                      .class_name = 8,
                      .symbol_body = 2,
                      .nmethod_immutable_data = 80,
                      .blob_mutable_data = 88,
                      .blob_relocation_size = 40,
                      .thread_list = THREADS,
                      .list_threads = 8}};
}

static ebs_read_outcome read_python(const ebs_language_context *context, ebs_python_build build)
{
    static ebs_python_reading reading;
    const ebs_unwound_frame native[] = {{.pc = EVAL + 8, .sp = STACK},
                                        {.pc = EVAL + 0x1800, .sp = THREAD}};
    ebs_runtime_sample sample = {.stack = image,
                                 .stack_size = THREAD - STACK,
                                 .stack_start = STACK,
                                 .native = native,
                                 .depth = G_N_ELEMENTS(native)};
    ebs_python_interpreter python = {context, ebs_python_codes_new(context), .build = build};
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(ebs_mixed_frame));
    ebs_read_outcome outcome = EBS_READ_FAILED;
    for (int late = 1; late >= 0; late--) {
        ebs_python_walk(context->memory, &(ebs_python_thread){THREAD, build.layout.frame}, !late,
                        &reading);
        outcome = ebs_python_merge(&python, &sample, &reading, late, stack);
        REQUIRE(stack->len <= 2 * EBS_PYTHON_MOST_FRAMES + sample.depth);
    }
    ebs_python_codes_free(python.codes);
    return outcome;
}

static void take_name(void *named, pid_t tid G_GNUC_UNUSED, const char *name)
{
    ++*(int *)named;
    REQUIRE(g_utf8_validate(name, -1, NULL));
}

/* Returns how many frames had a name. */
static int walk_java_stack(const ebs_jvm *jvm, const ebs_jvm_code *code)
{
    ebs_unwind_step frame = {ebs_jvm_word(jvm, REGISTERS), ebs_jvm_word(jvm, REGISTERS + 8),
                             ebs_jvm_word(jvm, REGISTERS + 16), true};
    /* A copy of its own lets the sanitizer see a read past its end. */
    g_autofree uint8_t *copy = g_memdup2(image + JAVA_STACK % IMAGE, JAVA_STACK_SIZE);
    ebs_unwound_frame native[MOST_STEPS];
    ebs_runtime_sample sample = {
        .stack = copy, .stack_size = JAVA_STACK_SIZE, .stack_start = JAVA_STACK, .native = native};
    ebs_register_set(&sample.registers, R13, ebs_jvm_word(jvm, REGISTERS + 24));
    do {
        native[sample.depth++] = (ebs_unwound_frame){.pc = frame.pc - !frame.interrupted,
                                                     .sp = frame.sp,
                                                     .fp = frame.fp,
                                                     .interrupted = frame.interrupted};
        if (!ebs_jvm_step(code, &sample, &frame))
            break;
        frame.interrupted = false;
    } while (frame.pc && sample.depth < MOST_STEPS);
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(ebs_mixed_frame));
    return ebs_jvm_read_frames(code, &sample, stack) == EBS_READ_IN_TIME ? (int)stack->len : 0;
}

/* Returns how many addresses, frames and threads had a name. */
static int read_jvm(ebs_jvm *jvm)
{
    ebs_jvm_methods *methods = ebs_jvm_methods_new(jvm);
    ebs_jvm_sites *sites = ebs_jvm_sites_new(jvm, methods);
    int named = 0;
    for (int64_t step = 0; step < MOST_STEPS; step++) {
        const ebs_jvm_site *site =
            ebs_jvm_site_at(sites, MACHINE_CODE + 2 + 10 * step, step % 2 == 0, step << 27);
        named += site && site->depth && *site->frames[0]->function->name;
    }
    named += walk_java_stack(jvm, &(ebs_jvm_code){BLOCK, BLOB_END, methods, sites, EVAL, 2 * EVAL});
    ebs_jvm_frame_at_pointer(methods, METHOD, METHOD + 41, 0);
    ebs_jvm_name_threads(jvm, take_name, &named);
    ebs_jvm_sites_free(sites);
    ebs_jvm_methods_free(methods);
    ebs_jvm_tables tables;
    for (size_t i = 0; i < G_N_ELEMENTS(tables.addresses); i++)
        tables.addresses[i] = BLOB_END + 8 * i;
    ebs_jvm_read_tables(&tables, jvm);
    return named;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(ebs_memory) memory = ebs_memory_new(read_image);
    ebs_language_context context = {memory, .names = ebs_runtime_names_new()};
    uint8_t variant = size ? data[0] : 0;
    memset(image, 0, sizeof image);
    ebs_python_build python = make_python();
    if (variant & 1) /* in the manner of 3.10 */
        python.layout.code_bytecode = 0;
    ebs_jvm_version version = {.excluded_bytes = variant >> 1 & 1, .split_nmethods = variant & 4};
    ebs_jvm jvm = make_jvm(&context, &version);
    for (size_t at = 1, length; at + 3 < size; at += 3 + length) {
        length = MIN(data[at + 2] % 9U, size - at - 3);
        put_bytes((data[at] | data[at + 1] << 8) % 4096, data + at + 3, length);
    }
    ebs_read_outcome outcome = read_python(&context, python);
    int named = read_jvm(&jvm);
    /* Were the images not sound, the readers would give up before most of their code. */
    REQUIRE(variant || size > 1 || (outcome == EBS_READ_IN_TIME && named == MOST_STEPS + 3));
    ebs_runtime_names_free(context.names);
    return 0;
}
