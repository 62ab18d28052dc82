/* Where sampled code comes from: an ELF file, the vDSO, the kernel or a process's JIT code. A file
 * is opened as soon as it is mapped, since it may be deleted before its first sample is read. Only
 * when descriptors run short does that wait for the sample. */
#pragma once

#include "binary/symbols/lines.h"
#include "binary/symbols/symbols.h"
#include "binary/unwind/unwind.h"
#include "engine/recorder/machine.h"
#include "result/model.h"
#include "runtime/runtime.h"

typedef struct {
    uint32_t serial; /* never used again */
    ebs_module_kind kind;
    const ebs_machine *machine;
    char *path;
    char *build_id;    /* as the source gave it, or NULL */
    int no_descriptor; /* it could not be opened for want of one; both threads use this */
    int fd;
    uint64_t size;
    int64_t mtime_ns;
    bool in_container;
    int debug_fd;     /* its debug file in the container, or -1 */
    bool is_language; /* it is ebs_code_files.language */

    /* The draining thread's. */
    unsigned users;
    unsigned idle_rounds;
    ebs_elf *elf;
    ebs_frame_rules *rules;
    struct ebs_accesses *accesses;
    struct {
        pid_t tid;
        ebs_mapping_report report;
    } postponed; /* how to open an ELF file that has no `fd` yet */

    /* The writing thread's, once the file has been given to it. */
    struct {
        uint32_t segment; /* the last in which it had a module; 0 for none */
        uint32_t module;
        ebs_elf *elf;
        ebs_elf *debug_file; /* these two only in a container; either may be NULL */
        ebs_lines *lines;
        ebs_symbols *symbols;
        ebs_symbols *variables; /* NULL until one is needed */
        GHashTable *functions;  /* by ebs_namer's key */
        GArray *unnamed;        /* JIT frames whose names may yet come */
        bool unnamed_overflowed;
    } naming;
} ebs_code_file;

void ebs_code_file_free(ebs_code_file *file);

/* For an ELF file or the vDSO; NULL if it cannot be read. Each thread needs its own. */
ebs_elf *ebs_code_file_read(const ebs_code_file *file);

typedef struct {
    const ebs_machine *machine;
    GPtrArray *all;
    GHashTable *by_identity;
    uint32_t next_serial;
    ebs_code_file *kernel;
    ebs_code_file *unknown;
    ebs_runtimes *runtimes;   /* or NULL */
    ebs_code_file *language;  /* its addresses point to an ebs_runtime_frame */
    char *generated_identity; /* of the last memfd that was no ELF file; a JIT maps it often */
} ebs_code_files;

void ebs_code_files_init(ebs_code_files *files, const ebs_machine *machine);
void ebs_code_files_clear(ebs_code_files *files);

/* NULL for executable memory with no file behind it. */
ebs_code_file *ebs_code_files_find(ebs_code_files *files, pid_t tid,
                                   const ebs_mapping_report *report);
ebs_code_file *ebs_code_files_unreadable(ebs_code_files *files, const char *path);
/* The kernel's image, "[kernel]", or a module such as "[ext4]", where a source reports them. */
ebs_code_file *ebs_code_files_kernel_part(ebs_code_files *files, const ebs_mapping_report *report);
/* Call it before reading a file. Returns `file`, or if that can no longer be opened, its stand-in.
 */
ebs_code_file *ebs_code_files_open_postponed(ebs_code_files *files, ebs_code_file *file);

/* `parent` is the JIT code of the process that this one was forked from, or NULL. */
ebs_code_file *ebs_code_files_new_jit(ebs_code_files *files, pid_t pid,
                                      const ebs_code_file *parent);

/* A runtime announces its jit-PID.dump by mapping it as if it were code. */
bool ebs_is_jitdump(const char *path);
void ebs_code_file_add_jitdump(ebs_code_file *jit, pid_t tid, const ebs_mapping_report *report);

/* Moves to `retired` the files that nothing has mapped for a while. Call it about once a second. */
void ebs_code_files_retire(ebs_code_files *files, GPtrArray *retired);
