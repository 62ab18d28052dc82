#include "runtime/hotspot/methods.h"

#include "base/each.h"
#include "base/units.h"

#define MOST_BYTES (8 * EBS_MIB)
/* A class can be unloaded, and another put in its place, but only after a collection of the heap.
 * A pointer into the bytecode is a check of its own, so with one a method is read again less often.
 */
#define TRUST_NS (100 * EBS_MS)
#define TRUST_WITH_POINTER_NS (2 * EBS_SECOND)

enum {
    HAS_LINES = 1,
    MOST_LINES = 1 << 16
};

typedef struct {
    uint32_t index; /* of its first bytecode */
    uint32_t line;
} line_entry;

typedef struct {
    const ebs_runtime_function *function;
    uint64_t bytecode;
    uint32_t bytecode_size; /* 0 for a native method */
    GArray *lines;          /* of line_entry */
    int64_t read_ns;
} java_method;

struct ebs_jvm_methods {
    const ebs_jvm *jvm;
    GHashTable *by_address;
    size_t bytes;
};

static void free_method(void *method)
{
    g_array_unref(((java_method *)method)->lines);
    g_free(method);
}

ebs_jvm_methods *ebs_jvm_methods_new(const ebs_jvm *jvm)
{
    ebs_jvm_methods *methods = g_new0(ebs_jvm_methods, 1);
    methods->jvm = jvm;
    methods->by_address = g_hash_table_new_full(NULL, NULL, NULL, free_method);
    return methods;
}

void ebs_jvm_methods_free(ebs_jvm_methods *methods)
{
    g_hash_table_unref(methods->by_address);
    g_free(methods);
}

static uint32_t signed_step(const ebs_jvm *jvm, uint64_t *address)
{
    uint32_t zigzag = ebs_jvm_compressed(jvm, address);
    return zigzag >> 1 ^ -(zigzag & 1);
}

/* Steps of the index and the line: both in one byte, or as two numbers after 0xff. 0 ends them. */
static void read_lines(const ebs_jvm *jvm, uint64_t address, GArray *lines)
{
    line_entry entry = {0};
    for (uint8_t byte; lines->len < MOST_LINES && (byte = ebs_jvm_byte(jvm, address++));) {
        entry.index += byte == UINT8_MAX ? signed_step(jvm, &address) : (uint32_t)byte >> 3;
        entry.line += byte == UINT8_MAX ? signed_step(jvm, &address) : byte & 7U;
        g_array_append_val(lines, entry);
    }
}

static char *pool_symbol(const ebs_jvm *jvm, uint64_t pool, uint64_t index)
{
    return index ? ebs_jvm_symbol(jvm, ebs_jvm_word(jvm, pool + jvm->at.pool_size + 8 * index))
                 : NULL;
}

/* "java.util.HashMap.put", in "java/util/HashMap.java". */
static const ebs_runtime_function *read_function(const ebs_jvm *jvm, uint64_t constant_part)
{
    uint64_t pool = ebs_jvm_word(jvm, constant_part + jvm->at.method_pool);
    uint64_t class = ebs_jvm_word(jvm, pool + jvm->at.pool_class);
    g_autofree char *class_name =
        ebs_jvm_symbol(jvm, ebs_jvm_word(jvm, class + jvm->at.class_name));
    g_autofree char *own_name =
        pool_symbol(jvm, pool, ebs_jvm_short(jvm, constant_part + jvm->at.method_name_index));
    if (!class_name || !own_name)
        return NULL;
    /* A generated class has its address in its name, which would differ in each run. */
    char *address = strstr(class_name, "+0x");
    if (address)
        *address = '\0';
    g_autofree char *source =
        pool_symbol(jvm, pool, ebs_jvm_short(jvm, pool + jvm->at.pool_file_index));
    const char *slash = strrchr(class_name, '/');
    int package = slash ? (int)(slash + 1 - class_name) : 0;
    g_autofree char *file = source ? g_strdup_printf("%.*s%s", package, class_name, source) : NULL;
    g_autofree char *name = g_strconcat(g_strdelimit(class_name, "/", '.'), ".", own_name, NULL);
    return ebs_runtime_names_function(jvm->context->names, name, "[java]", file);
}

static java_method *read_method(ebs_jvm_methods *methods, uint64_t address, int64_t time_ns)
{
    const ebs_jvm *jvm = methods->jvm;
    uint64_t constant_part = ebs_jvm_word(jvm, address + jvm->at.method_constant_part);
    const ebs_runtime_function *function = read_function(jvm, constant_part);
    if (!function)
        return NULL;
    java_method *method = g_new(java_method, 1);
    *method = (java_method){function, constant_part + jvm->at.method_size,
                            ebs_jvm_short(jvm, constant_part + jvm->at.method_code_size),
                            g_array_new(FALSE, FALSE, sizeof(line_entry)), time_ns};
    if (ebs_jvm_byte(jvm, constant_part + jvm->at.method_flags) & HAS_LINES)
        read_lines(jvm, method->bytecode + method->bytecode_size, method->lines);
    methods->bytes += 2 * sizeof *method + method->lines->len * sizeof(line_entry);
    if (methods->bytes > MOST_BYTES) {
        g_hash_table_remove_all(methods->by_address);
        methods->bytes = 0;
    }
    g_hash_table_insert(methods->by_address, GSIZE_TO_POINTER(address), method);
    return method;
}

/* The entries are in the compiler's order, which is not always the bytecode's. */
static const ebs_runtime_frame *frame_at(const ebs_jvm_methods *methods, const java_method *method,
                                         uint64_t index)
{
    line_entry best = {0};
    EBS_EACH(line_entry, entry, method->lines)
        if (entry->index <= index && entry->index >= best.index)
            best = *entry;
    return ebs_runtime_names_frame(methods->jvm->context->names, method->function, best.line);
}

const ebs_runtime_frame *ebs_jvm_frame_at_index(ebs_jvm_methods *methods, uint64_t address,
                                                int64_t index, int64_t time_ns)
{
    const java_method *method = g_hash_table_lookup(methods->by_address, GSIZE_TO_POINTER(address));
    if (!method || time_ns - method->read_ns > TRUST_NS)
        method = read_method(methods, address, time_ns);
    return method && index <= method->bytecode_size
               ? frame_at(methods, method, (uint64_t)MAX(index, 0))
               : NULL;
}

/* A native method has no bytecode, and its frame a pointer to where that would be, or none. */
static bool holds(const java_method *method, uint64_t pointer)
{
    return method && (pointer - method->bytecode <= method->bytecode_size ||
                      (!pointer && !method->bytecode_size));
}

const ebs_runtime_frame *ebs_jvm_frame_at_pointer(ebs_jvm_methods *methods, uint64_t address,
                                                  uint64_t pointer, int64_t time_ns)
{
    const java_method *method = g_hash_table_lookup(methods->by_address, GSIZE_TO_POINTER(address));
    if (!holds(method, pointer) || time_ns - method->read_ns > TRUST_WITH_POINTER_NS)
        method = read_method(methods, address, time_ns);
    return holds(method, pointer) ? frame_at(methods, method, pointer - method->bytecode) : NULL;
}
