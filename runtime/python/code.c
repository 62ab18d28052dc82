#define EBS_PYTHON_READ ebs_memory_read
#include "runtime/python/code.h"

#include "base/units.h"
#include "runtime/python/lines.h"

#define MOST_BYTES (16 * EBS_MIB)
#define LONGEST_LINE_TABLE EBS_MIB
/* How long a frame that has not moved is taken to have the same code object. */
#define TRUST_NS (50 * EBS_MS)

/* Offsets that all versions share. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16, /* of bytes, strings and bytecode */
    BYTES_DATA = 32,
    STRING_STATE = 32,
    LONGEST_NAME = 4096
};

typedef struct {
    uint64_t address;
    uint32_t process;
    uint64_t identity;
    const ebs_runtime_function *function;
    GBytes *line_table;
    int32_t first_line;
    uint64_t bytecode_size;
    /* The last frame that was named, since a caller stays at one instruction for many samples. */
    uint64_t last_frame;
    uint64_t last_instruction;
    const ebs_runtime_frame *last_name;
    int64_t checked_ns;
} code_object;

struct ebs_python_codes {
    const ebs_language_context *context;
    GHashTable *objects;
    size_t bytes;
};

static guint hash_code(const void *key)
{
    const code_object *code = key;
    return (guint)(code->address >> 4) + code->process * 0x9e3779b9U;
}

static gboolean same_code(const void *left, const void *right)
{
    const code_object *a = left, *b = right;
    return a->address == b->address && a->process == b->process;
}

static void free_code(void *code)
{
    g_bytes_unref(((code_object *)code)->line_table);
    g_free(code);
}

ebs_python_codes *ebs_python_codes_new(const ebs_language_context *context)
{
    ebs_python_codes *codes = g_new0(ebs_python_codes, 1);
    codes->context = context;
    codes->objects = g_hash_table_new_full(hash_code, same_code, free_code, NULL);
    return codes;
}

void ebs_python_codes_free(ebs_python_codes *codes)
{
    g_hash_table_unref(codes->objects);
    g_free(codes);
}

/* A str object as UTF-8, or NULL. */
static char *read_string(ebs_memory *memory, const ebs_python_layout *layout, uint64_t object)
{
    uint64_t state = ebs_memory_number(memory, object + STRING_STATE, 1);
    uint64_t length = ebs_memory_word(memory, object + OBJECT_LENGTH), width = state >> 2 & 7;
    bool compact = state & 1 << 5, ascii = state & 1 << 6;
    if (!compact || !length || length > LONGEST_NAME || (width != 1 && width != 2 && width != 4))
        return NULL;
    uint8_t characters[4 * LONGEST_NAME];
    if (!ebs_memory_read(memory,
                         object + (ascii ? layout->ascii_characters : layout->other_characters),
                         characters, length * width))
        return NULL;
    GString *text = g_string_sized_new(length);
    for (size_t i = 0; i < length; i++) {
        gunichar character = 0;
        memcpy(&character, characters + i * width, width);
        /* Python keeps a file name's bytes that are not UTF-8 as these surrogates. */
        if (character >= 0xdc80 && character <= 0xdcff)
            g_string_append_c(text, (char)(character & 0xff));
        else
            g_string_append_unichar(text, g_unichar_validate(character) ? character : 0xfffd);
    }
    return g_string_free(text, FALSE);
}

static code_object *read_code(ebs_python_codes *codes, const ebs_python_build *build,
                              const code_object *key)
{
    ebs_memory *memory = codes->context->memory;
    const ebs_python_layout *layout = &build->layout;
    uint64_t address = key->address;
    if (ebs_memory_word(memory, address + OBJECT_TYPE) != build->code_type)
        return NULL;
    g_autofree char *name =
        read_string(memory, layout, ebs_memory_word(memory, address + layout->code_name));
    g_autofree char *file =
        read_string(memory, layout, ebs_memory_word(memory, address + layout->code_file));
    uint64_t table = ebs_memory_word(memory, address + layout->frame.code_line_table);
    code_object code = *key;
    code.first_line = (int32_t)ebs_memory_number(memory, address + layout->code_first_line, 4);
    code.bytecode_size = 2 * ebs_memory_number(memory, address + OBJECT_LENGTH, 4);
    if (!name || !file ||
        !(code.function = ebs_runtime_names_function(codes->context->names, name, file, file)) ||
        !(code.line_table =
              ebs_memory_bytes(memory, table + BYTES_DATA,
                               ebs_memory_word(memory, table + OBJECT_LENGTH), LONGEST_LINE_TABLE)))
        return NULL;

    codes->bytes += sizeof code + g_bytes_get_size(code.line_table);
    if (codes->bytes > MOST_BYTES) {
        g_hash_table_remove_all(codes->objects);
        codes->bytes = 0;
    }
    code_object *kept = g_memdup2(&code, sizeof code);
    g_hash_table_add(codes->objects, kept);
    return kept;
}

static bool is_unmoved(const code_object *code, const ebs_python_frame *frame)
{
    return code->last_frame == frame->address && code->last_instruction == frame->instruction;
}

/* Python frees code objects and uses their addresses again, as it does for each module imported. */
static code_object *find_code(ebs_python_codes *codes, const ebs_python_build *build,
                              uint32_t process, const ebs_python_frame *frame, int64_t time_ns,
                              bool *was_new)
{
    code_object key = {.address = frame->code, .process = process, .checked_ns = time_ns};
    code_object *code = g_hash_table_lookup(codes->objects, &key);
    if (code &&
        (frame->code_identity ? frame->code_identity == code->identity
                              : is_unmoved(code, frame) && time_ns - code->checked_ns < TRUST_NS))
        return code;
    key.identity =
        ebs_python_code_identity(codes->context->memory, &build->layout.frame, frame->code);
    if (frame->code_identity && frame->code_identity != key.identity)
        return NULL;
    if (code && code->identity == key.identity) {
        code->checked_ns = time_ns;
        return code;
    }
    *was_new = true;
    return read_code(codes, build, &key);
}

bool ebs_python_name_frame(ebs_python_codes *codes, const ebs_python_build *build, uint32_t process,
                           const ebs_python_frame *frame, int64_t time_ns, ebs_python_name *name)
{
    *name = (ebs_python_name){0};
    code_object *code = find_code(codes, build, process, frame, time_ns, &name->was_new);
    if (!code)
        return false;
    uint32_t bytecode = build->layout.code_bytecode;
    name->code_size = bytecode ? bytecode + code->bytecode_size : 1;
    /* From 3.13, a class's __init__ is called from a frame of that name with no source. */
    if (g_str_equal(code->function->file, "__init__"))
        return true;
    if (!code->last_name || code->last_instruction != frame->instruction) {
        /* A frame that has not begun is one instruction before its first. */
        int64_t offset = bytecode ? (int64_t)(frame->instruction - frame->code - bytecode)
                                  : 2 * (int64_t)(int32_t)frame->instruction;
        if (offset < -2 || (bytecode && offset > (int64_t)code->bytecode_size))
            return false;
        int64_t line = bytecode ? ebs_python_line_3_11(code->line_table, code->first_line, offset)
                                : ebs_python_line_3_10(code->line_table, code->first_line, offset);
        code->last_name = ebs_runtime_names_frame(codes->context->names, code->function,
                                                  (uint32_t)CLAMP(line, 0, INT32_MAX));
    }
    code->last_frame = frame->address;
    code->last_instruction = frame->instruction;
    name->frame = code->last_name;
    return name->frame;
}
