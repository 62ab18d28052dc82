#include "binary/elf/capstone.h"

#include <dlfcn.h>

static void *load(void *unused G_GNUC_UNUSED)
{
    static ebs_capstone functions;
    void *library = dlopen(EBS_CAPSTONE_LIBRARY, RTLD_LAZY);
    if (!library)
        return NULL;
    functions = (ebs_capstone){
        .open = dlsym(library, "cs_open"),
        .close = dlsym(library, "cs_close"),
        .option = dlsym(library, "cs_option"),
        .malloc = dlsym(library, "cs_malloc"),
        .free = dlsym(library, "cs_free"),
        .disasm = dlsym(library, "cs_disasm"),
        .disasm_iter = dlsym(library, "cs_disasm_iter"),
        .regs_access = dlsym(library, "cs_regs_access"),
    };
    return &functions;
}

const ebs_capstone *ebs_capstone_load(void)
{
    static GOnce loaded = G_ONCE_INIT;
    return g_once(&loaded, load, NULL);
}
