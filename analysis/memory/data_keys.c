#include "analysis/memory/data_keys.h"

#include <inttypes.h>

#include "analysis/memory/addresses.h"
#include "analysis/memory/data_names.h"

#define NO_ADDRESS "[no address]"

enum {
    ADDRESS_TEXT = sizeof "0x0123456789abcdef"
};

/* NULL unless the weight is a sample's, and that has `field`. */
static const ebs_sample_fields *fields_with(const ebs_weight *weight, ebs_field field)
{
    return weight->sample && ebs_sample_has(weight->sample, field) ? weight->sample->fields : NULL;
}

void *ebs_open_data_key(const ebs_key_context *context)
{
    return ebs_data_names_new(context->view->result, context->locator);
}

void ebs_close_data_key(void *state)
{
    ebs_data_names_free(state);
}

static ebs_data data_of(const ebs_key_context *context, const ebs_weight *weight)
{
    return ebs_data_at(context->state, weight->thread, weight->time_ns,
                       weight->sample->fields->data_address);
}

/* Equal texts have one address, so the addresses can stand for them. */
uint64_t ebs_data_value(const ebs_key_context *context, const ebs_weight *weight)
{
    const ebs_sample_fields *fields = fields_with(weight, EBS_FIELD_DATA_ADDRESS);
    if (!fields)
        return 0;
    ebs_data data = data_of(context, weight);
    return ((uintptr_t)data.name << 2 | (fields->address_source & 3)) ^
           GUINT64_SWAP_LE_BE((uintptr_t)data.module);
}

void ebs_label_data(const ebs_key_context *context, const ebs_weight *weight, ebs_label *label)
{
    static const char *const kinds[] = {
        [EBS_DATA_UNKNOWN] = "unknown", [EBS_DATA_VARIABLE] = "variable",
        [EBS_DATA_STACK] = "stack",     [EBS_DATA_HEAP] = "heap",
        [EBS_DATA_FILE] = "file",       [EBS_DATA_KERNEL] = "kernel"};
    const ebs_sample_fields *fields = fields_with(weight, EBS_FIELD_DATA_ADDRESS);
    label->text[EBS_LABEL_DATA] = NO_ADDRESS;
    if (!fields)
        return;
    ebs_data data = data_of(context, weight);
    label->text[EBS_LABEL_DATA] = data.name;
    label->text[EBS_LABEL_DATA_KIND] = kinds[data.kind];
    label->text[EBS_LABEL_DATA_MODULE] = data.module;
    label->text[EBS_LABEL_ADDRESS_SOURCE] = ebs_address_source_name(fields);
}

/* Its state is room for the label. */
void *ebs_open_cache_line_key(const ebs_key_context *context G_GNUC_UNUSED)
{
    return g_malloc(ADDRESS_TEXT);
}

static uint64_t line_of(const ebs_sample_fields *fields)
{
    return fields->data_address / EBS_CACHE_LINE * EBS_CACHE_LINE;
}

uint64_t ebs_cache_line_value(const ebs_key_context *context G_GNUC_UNUSED,
                              const ebs_weight *weight)
{
    const ebs_sample_fields *fields = fields_with(weight, EBS_FIELD_DATA_ADDRESS);
    return fields ? line_of(fields) + (fields->address_source & 3) : UINT64_MAX;
}

void ebs_label_cache_line(const ebs_key_context *context, const ebs_weight *weight,
                          ebs_label *label)
{
    const ebs_sample_fields *fields = fields_with(weight, EBS_FIELD_DATA_ADDRESS);
    label->text[EBS_LABEL_CACHE_LINE] = fields ? context->state : NO_ADDRESS;
    if (!fields)
        return;
    g_snprintf(context->state, ADDRESS_TEXT, "0x%" PRIx64, line_of(fields));
    label->text[EBS_LABEL_ADDRESS_SOURCE] = ebs_address_source_name(fields);
}

uint64_t ebs_node_value(const ebs_key_context *context G_GNUC_UNUSED, const ebs_weight *weight)
{
    const ebs_sample_fields *fields = fields_with(weight, EBS_FIELD_NODE);
    return fields ? fields->node : UINT64_MAX;
}

void ebs_label_node(const ebs_key_context *context, const ebs_weight *weight, ebs_label *label)
{
    label->number[EBS_LABEL_NODE] = (int32_t)ebs_node_value(context, weight);
}
