#include "runtime/hotspot/structs.h"

#include "runtime/exports.h"

static const ebs_jvm_version versions[] = {
    {.major = 17},
    {.major = 21, .excluded_bytes = 1},
    {.major = 25, .excluded_bytes = 1, .split_nmethods = true},
};

enum {
    FIELDS,
    FIELD_STRIDE,
    FIELD_TYPE,
    FIELD_NAME,
    FIELD_IS_STATIC,
    FIELD_OFFSET,
    FIELD_ADDRESS,
    TYPES,
    TYPE_STRIDE,
    TYPE_NAME,
    TYPE_SIZE,
    EXPORTS
};

enum {
    MOST_ENTRIES = 4096,
    LONGEST_NAME = 64,
    LONGEST_SYMBOL = 4096
};

bool ebs_jvm_find_tables(const ebs_runtime_image *image, ebs_jvm_tables *tables)
{
    ebs_export exports[EXPORTS] = {
        [FIELDS] = {.name = "gHotSpotVMStructs"},
        [FIELD_STRIDE] = {.name = "gHotSpotVMStructEntryArrayStride"},
        [FIELD_TYPE] = {.name = "gHotSpotVMStructEntryTypeNameOffset"},
        [FIELD_NAME] = {.name = "gHotSpotVMStructEntryFieldNameOffset"},
        [FIELD_IS_STATIC] = {.name = "gHotSpotVMStructEntryIsStaticOffset"},
        [FIELD_OFFSET] = {.name = "gHotSpotVMStructEntryOffsetOffset"},
        [FIELD_ADDRESS] = {.name = "gHotSpotVMStructEntryAddressOffset"},
        [TYPES] = {.name = "gHotSpotVMTypes"},
        [TYPE_STRIDE] = {.name = "gHotSpotVMTypeEntryArrayStride"},
        [TYPE_NAME] = {.name = "gHotSpotVMTypeEntryTypeNameOffset"},
        [TYPE_SIZE] = {.name = "gHotSpotVMTypeEntrySizeOffset"},
    };
    G_STATIC_ASSERT(EXPORTS <= G_N_ELEMENTS(tables->addresses));
    ebs_find_exports(image, exports, EXPORTS);
    for (size_t i = 0; i < EXPORTS; i++)
        tables->addresses[i] = exports[i].address;
    return exports[FIELDS].address;
}

/* From each spelling to the member that it fills. */
static GHashTable *wanted_fields(ebs_jvm *jvm)
{
#define WANTED(name, ...) {&jvm->at.name, {__VA_ARGS__}},
    const struct {
        uint64_t *member;
        const char *spellings[2];
    } fields[] = {EBS_JVM_FIELDS(WANTED)};
    GHashTable *wanted = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        for (size_t j = 0; j < G_N_ELEMENTS(fields[i].spellings) && fields[i].spellings[j]; j++)
            g_hash_table_insert(wanted, (char *)fields[i].spellings[j], fields[i].member);
    return wanted;
}

static bool read_name(const ebs_jvm *jvm, uint64_t pointer, char name[LONGEST_NAME])
{
    ebs_memory_text(jvm->context->memory, ebs_jvm_word(jvm, pointer), name, LONGEST_NAME);
    return name[0];
}

uint32_t ebs_jvm_read_tables(const ebs_jvm_tables *tables, ebs_jvm *jvm)
{
    uint64_t values[EXPORTS];
    for (size_t i = 0; i < EXPORTS; i++)
        values[i] = ebs_jvm_word(jvm, tables->addresses[i]);
    g_autoptr(GHashTable) wanted = wanted_fields(jvm);
    char type[LONGEST_NAME], field[LONGEST_NAME], both[2 * LONGEST_NAME + 2];
    uint64_t entry = values[FIELDS], *member;
    for (int i = 0; i < MOST_ENTRIES && read_name(jvm, entry + values[FIELD_TYPE], type); i++) {
        read_name(jvm, entry + values[FIELD_NAME], field);
        g_snprintf(both, sizeof both, "%s::%s", type, field);
        if ((member = g_hash_table_lookup(wanted, both))) {
            bool is_static = ebs_jvm_int(jvm, entry + values[FIELD_IS_STATIC]);
            *member = ebs_jvm_word(jvm, entry + values[is_static ? FIELD_ADDRESS : FIELD_OFFSET]);
        }
        entry += values[FIELD_STRIDE];
    }
    entry = values[TYPES];
    for (int i = 0; i < MOST_ENTRIES && read_name(jvm, entry + values[TYPE_NAME], type); i++) {
        if ((member = g_hash_table_lookup(wanted, type)))
            *member = ebs_jvm_word(jvm, entry + values[TYPE_SIZE]);
        entry += values[TYPE_STRIDE];
    }
    uint32_t major = ebs_jvm_int(jvm, jvm->at.version);
    for (size_t i = 0; i < G_N_ELEMENTS(versions); i++)
        if (versions[i].major == major)
            jvm->row = &versions[i];
    return major;
}

char *ebs_jvm_known_versions(void)
{
    GString *list = g_string_new(NULL);
    for (size_t i = 0, count = G_N_ELEMENTS(versions); i < count; i++)
        g_string_append_printf(list, "%s%u",
                               !i              ? ""
                               : i + 1 < count ? ", "
                                               : " and ",
                               versions[i].major);
    return g_string_free(list, FALSE);
}

/* A byte below 192 is the last. Each counts 64 times as much as the one before. */
uint32_t ebs_jvm_compressed(const ebs_jvm *jvm, uint64_t *address)
{
    uint32_t value = 0;
    for (unsigned shift = 0, byte = UINT8_MAX; shift <= 24 && byte >= 192; shift += 6) {
        byte = ebs_jvm_byte(jvm, (*address)++);
        value += (byte - jvm->row->excluded_bytes) << shift;
    }
    return value;
}

char *ebs_jvm_symbol(const ebs_jvm *jvm, uint64_t symbol)
{
    size_t length = ebs_jvm_short(jvm, symbol + jvm->at.symbol_length);
    char text[LONGEST_SYMBOL];
    return length && length <= sizeof text &&
                   ebs_memory_read(jvm->context->memory, symbol + jvm->at.symbol_body, text, length)
               ? g_strndup(text, length)
               : NULL;
}
