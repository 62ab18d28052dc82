#include "binary/symbols/kernel_lookup.h"

#include <linux/bpf.h>
#include <sys/syscall.h>

#include "base/cleanup.h"

enum {
    TEXT_SIZE = 640,       /* the kernel's longest name, and a module's */
    HELPER_SNPRINTF = 165, /* BPF_FUNC_snprintf, which older headers lack */
};

struct ebs_kernel_lookup {
    int program;
    int output;
    char text[TEXT_SIZE];
};

static const uint32_t only_key = 0;

/* The kernel wants every byte that a command does not use to be zero. */
#define BPF(command, ...)                                                                          \
    ({                                                                                             \
        union bpf_attr attributes;                                                                 \
        memset(&attributes, 0, sizeof attributes);                                                 \
        __VA_ARGS__;                                                                               \
        (int)syscall(SYS_bpf, command, &attributes, sizeof attributes);                            \
    })

static int new_buffer(uint32_t size, uint32_t flags)
{
    return BPF(BPF_MAP_CREATE, attributes.map_type = BPF_MAP_TYPE_ARRAY,
               attributes.key_size = sizeof only_key, attributes.value_size = size,
               attributes.max_entries = 1, attributes.map_flags = flags);
}

static bool transfer(enum bpf_cmd command, int buffer, const void *bytes)
{
    return BPF(command, attributes.map_fd = buffer, attributes.key = (uintptr_t)&only_key,
               attributes.value = (uintptr_t)bytes) == 0;
}

static int load_program(int output)
{
    static const char pattern[] = "%pS";
    ebs_autoclose int format = new_buffer(sizeof pattern, BPF_F_RDONLY_PROG);
    if (format < 0 || !transfer(BPF_MAP_UPDATE_ELEM, format, pattern) ||
        BPF(BPF_MAP_FREEZE, attributes.map_fd = format) != 0)
        return -1;
    /* bpf_snprintf(output, TEXT_SIZE, format, &argument, 8) */
    const struct bpf_insn code[] = {
        {BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_2, BPF_REG_1, 0, 0},
        {BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_2, -8, 0},
        {BPF_DW | BPF_IMM, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, output},
        {0},
        {BPF_ALU64 | BPF_MOV, BPF_REG_2, 0, 0, TEXT_SIZE},
        {BPF_DW | BPF_IMM, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, 0, format},
        {0},
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_4, BPF_REG_10, 0, 0},
        {BPF_ALU64 | BPF_ADD, BPF_REG_4, 0, 0, -8},
        {BPF_ALU64 | BPF_MOV, BPF_REG_5, 0, 0, 8},
        {BPF_JMP | BPF_CALL, 0, 0, 0, HELPER_SNPRINTF},
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    };
    return BPF(BPF_PROG_LOAD, attributes.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT,
               attributes.insns = (uintptr_t)code, attributes.insn_cnt = G_N_ELEMENTS(code),
               attributes.license = (uintptr_t) "Dual MIT/GPL",
               strcpy(attributes.prog_name, "ebs_symbol"));
}

static bool format_address(ebs_kernel_lookup *lookup, uint64_t address)
{
    return BPF(BPF_PROG_TEST_RUN, attributes.test.prog_fd = lookup->program,
               attributes.test.ctx_in = (uintptr_t)&address,
               attributes.test.ctx_size_in = sizeof address) == 0 &&
           transfer(BPF_MAP_LOOKUP_ELEM, lookup->output, lookup->text);
}

ebs_kernel_lookup *ebs_kernel_lookup_new(void)
{
    ebs_kernel_lookup *lookup = g_new0(ebs_kernel_lookup, 1);
    lookup->output = new_buffer(TEXT_SIZE, 0);
    lookup->program = lookup->output >= 0 ? load_program(lookup->output) : -1;
    if (lookup->program < 0 || !format_address(lookup, 0))
        g_clear_pointer(&lookup, ebs_kernel_lookup_free);
    return lookup;
}

void ebs_kernel_lookup_free(ebs_kernel_lookup *lookup)
{
    if (lookup) {
        ebs_close(&lookup->program);
        ebs_close(&lookup->output);
    }
    g_free(lookup);
}

/* The text reads "ext4_readdir+0x4c/0x9a0 [ext4]", or is a bare number. */
bool ebs_kernel_lookup_find(ebs_kernel_lookup *lookup, uint64_t address, ebs_symbol *symbol)
{
    char *offset = format_address(lookup, address) ? strchr(lookup->text, '+') : NULL;
    if (!offset)
        return false;
    *offset++ = '\0';
    char *module = strchr(offset, '[');
    if (module)
        module[strcspn(module, " ]")] = '\0';
    *symbol = (ebs_symbol){
        .start = address - strtoull(offset, NULL, 16),
        .name = lookup->text,
        .kernel_module = module ? module + 1
                         : g_str_has_prefix(lookup->text, "bpf_prog_") &&
                                 strspn(lookup->text + 9, "0123456789abcdef") >= 16
                             ? "bpf"
                             : NULL,
    };
    return true;
}
