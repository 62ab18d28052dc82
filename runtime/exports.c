#include "runtime/exports.h"

#include "base/units.h"
#include "binary/elf/elf_parts.h"

typedef struct {
    const char *names;
    size_t names_size;
    uint64_t bias;
    ebs_export *wanted;
    size_t count;
} search;

static void match(void *context, const GElf_Sym *symbol)
{
    const search *self = context;
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_name >= self->names_size)
        return;
    for (ebs_export *each = self->wanted; each < self->wanted + self->count; each++)
        if (g_str_equal(each->name, self->names + symbol->st_name))
            *each = (ebs_export){each->name, symbol->st_value + self->bias, symbol->st_size};
}

void ebs_find_exports(const ebs_runtime_image *image, ebs_export *wanted, size_t count)
{
    ebs_elf_symbols symbols = ebs_elf_find_symbols(image->elf, SHT_DYNSYM);
    if (!symbols.strings || !ebs_elf_is_64_bit(image->elf))
        return;
    size_t size = symbols.strings->sh_size;
    g_autofree char *names =
        ebs_elf_load(image->elf, symbols.strings->sh_offset, size, 16 * EBS_MIB);
    if (names)
        ebs_elf_each_symbol(&symbols, match, &(search){names, size, image->bias, wanted, count});
}

bool ebs_read_export(const ebs_runtime_image *image, const ebs_export *variable, void *buffer,
                     size_t size)
{
    return variable->address &&
           ebs_elf_read_at(image->elf, variable->address - image->bias, buffer, size) == size;
}
