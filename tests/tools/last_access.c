/* last_access FILE PC...: for a thread interrupted at each address of the file, prints the access
 * that it made last, as a line of JSON. Register N, by DWARF's numbers, holds (N + 1) << 20; but
 * register 9 holds the PC, as if it had been jumped through, and register 10 holds -2. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "binary/access/accesses.h"

int main(int argc, char **argv)
{
    const uint64_t bias = UINT64_C(1) << 40;
    ebs_autoclose int fd = argc > 1 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
    g_autoptr(ebs_elf) elf = NULL;
    ebs_error_free(fd < 0 ? NULL : ebs_elf_open(fd, argv[1], &elf));
    if (!elf)
        return 1;
    g_autoptr(ebs_accesses) accesses = ebs_accesses_new(elf);
    for (int i = 2; i < argc; i++) {
        ebs_registers registers = {.pc = strtoull(argv[i], NULL, 0) + bias};
        for (unsigned number = 0; number < EBS_MAX_REGISTERS; number++)
            ebs_register_set(&registers, number, (number + UINT64_C(1)) << 20);
        ebs_register_set(&registers, 9, registers.pc);
        ebs_register_set(&registers, 10, (uint64_t)-2);
        ebs_access access;
        if (ebs_accesses_last(accesses, &registers, bias, &access))
            printf("[%" PRIu64 ", %u, \"%s%s%s\"]\n", access.address, access.size,
                   access.loads ? "r" : "", access.stores ? "w" : "", access.atomic ? "a" : "");
        else
            puts("null");
    }
    return 0;
}
