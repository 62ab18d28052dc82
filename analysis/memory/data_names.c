#include "analysis/memory/data_names.h"

#include <inttypes.h>

#include "binary/elf/process_maps.h"
#include "result/addresses.h"

struct ebs_data_names {
    const ebs_result *result;
    ebs_locator *locator;
    GStringChunk *texts;
    GString *text;
};

ebs_data_names *ebs_data_names_new(const ebs_result *result, ebs_locator *locator)
{
    ebs_data_names *names = g_new(ebs_data_names, 1);
    *names = (ebs_data_names){result, locator, g_string_chunk_new(4096), g_string_new(NULL)};
    return names;
}

void ebs_data_names_free(ebs_data_names *names)
{
    if (!names)
        return;
    g_string_chunk_free(names->texts);
    g_string_free(names->text, TRUE);
    g_free(names);
}

typedef struct {
    const ebs_recorded_mapping *mapping; /* or NULL */
    const ebs_module *module;            /* NULL unless it is a variable */
    const char *variable;
    uint64_t file_address; /* of the variable */
    uint64_t offset;       /* within it */
} holder;

/* A program that was recorded stripped gets its variables from a debug file that is found now. */
static void look_in_binary(const ebs_data_names *names, uint64_t address, holder *found)
{
    uint64_t file_address = address - found->mapping->bias;
    for (guint id = names->result->modules->len; id-- > 0;) {
        const ebs_module *module = ebs_result_module(names->result, id);
        if (!g_str_equal(module->path, found->mapping->path))
            continue;
        found->variable =
            ebs_locator_variable(names->locator, module, file_address, &found->file_address);
        found->module = found->variable ? module : NULL;
        found->offset = file_address - found->file_address;
        return;
    }
}

static holder find_holder(const ebs_data_names *names, uint32_t thread, int64_t time_ns,
                          uint64_t address)
{
    const ebs_result *result = names->result;
    uint32_t process = ebs_result_thread(result, thread)->process;
    holder found = {.mapping = ebs_result_mapping_at(result, process, time_ns, address)};
    const ebs_variable *variable = ebs_result_variable_at(result, process, time_ns, address);
    const ebs_module *module = variable ? ebs_result_module(result, variable->module) : NULL;
    /* A variable's entry outlasts an exec, and the unloading of its library. */
    if (module && (!found.mapping || g_str_equal(found.mapping->path, module->path)))
        return (holder){found.mapping, module, variable->name, variable->file_address,
                        address - variable->start};
    if (found.mapping && names->locator && !g_str_has_prefix(found.mapping->path, "//"))
        look_in_binary(names, address, &found);
    return found;
}

/* Sets names->text, and returns the offset within what that names. */
static uint64_t spell_variable(ebs_data_names *names, const holder *found, bool with_indexes)
{
    g_string_assign(names->text, found->variable);
    return names->locator
               ? ebs_locator_append_member(names->locator, found->module, found->file_address,
                                           found->offset, with_indexes, names->text)
               : found->offset;
}

/* Sets names->text. */
static ebs_data_kind spell_mapping(ebs_data_names *names, const ebs_recorded_mapping *mapping,
                                   uint64_t address)
{
    if (!mapping) {
        bool in_kernel = (int64_t)address < 0;
        g_string_assign(names->text, in_kernel ? "[kernel]" : "[unknown]");
        return in_kernel ? EBS_DATA_KERNEL : EBS_DATA_UNKNOWN;
    }
    if (mapping->other != EBS_NONE) {
        g_string_printf(names->text, "[stack of %s]",
                        ebs_result_thread(names->result, mapping->other)->label);
        return EBS_DATA_STACK;
    }
    const char *path = mapping->path;
    bool is_anonymous = !*path || g_str_equal(path, "//anon") || g_str_equal(path, "[heap]") ||
                        g_str_has_prefix(path, "/dev/zero") || g_str_has_prefix(path, "/SYSV") ||
                        g_str_has_prefix(path, "/anon_hugepage");
    if (is_anonymous) {
        g_string_assign(names->text, mapping->shared ? "[shared memory]" : "[heap]");
        return mapping->shared ? EBS_DATA_FILE : EBS_DATA_HEAP;
    }
    g_string_assign(names->text, *path == '/' ? strrchr(path, '/') + 1 : path);
    if (g_str_has_suffix(names->text->str, EBS_DELETED_SUFFIX))
        g_string_truncate(names->text, names->text->len - strlen(EBS_DELETED_SUFFIX));
    return EBS_DATA_FILE;
}

static const char *keep(ebs_data_names *names, const char *text)
{
    return g_string_chunk_insert_const(names->texts, text);
}

ebs_data ebs_data_at(ebs_data_names *names, uint32_t thread, int64_t time_ns, uint64_t address)
{
    holder found = find_holder(names, thread, time_ns, address);
    if (found.module) {
        spell_variable(names, &found, false);
        return (ebs_data){.kind = EBS_DATA_VARIABLE,
                          .name = keep(names, names->text->str),
                          .object = keep(names, found.variable),
                          .module = keep(names, found.module->name),
                          .start = address - found.offset};
    }
    ebs_data data = {.kind = spell_mapping(names, found.mapping, address),
                     .start = found.mapping ? found.mapping->start : 0,
                     .shared = found.mapping && found.mapping->shared};
    data.name = data.object = keep(names, names->text->str);
    return data;
}

char *ebs_data_exact_name(ebs_data_names *names, uint32_t thread, int64_t time_ns, uint64_t address)
{
    holder found = find_holder(names, thread, time_ns, address);
    if (found.module) {
        uint64_t offset = spell_variable(names, &found, true);
        if (offset)
            g_string_append_printf(names->text, "+%" PRIu64, offset);
    } else if (spell_mapping(names, found.mapping, address) == EBS_DATA_FILE && found.mapping) {
        g_string_append_printf(names->text, "+0x%" PRIx64,
                               address - found.mapping->start + found.mapping->offset);
    } else {
        g_string_append_printf(names->text, " 0x%" PRIx64, address);
    }
    return g_strdup(names->text->str);
}
