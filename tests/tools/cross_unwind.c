/* cross_unwind STOPS COMMAND...: stops a program at odd moments, and unwinds its first thread with
 * both ebs and libdwfl. Prints how often they agreed. */
#include <elf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "tests/tools/mappings.h"

enum {
    DEPTH = 1024,
    COPY_SIZE = 1 << 20
};

typedef struct {
    uint64_t pcs[DEPTH];
    size_t depth;
} trace;

static void take_registers(pid_t pid, uint64_t *registers)
{
    struct user_regs_struct user;
    ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &(struct iovec){&user, sizeof user});
#if defined(__aarch64__)
    memcpy(registers, &user, REGISTERS * sizeof *registers);
#else
    const uint64_t ordered[] = {user.rax, user.rbx, user.rcx, user.rdx, user.rsi, user.rdi,
                                user.rbp, user.rsp, user.rip, user.r8,  user.r9,  user.r10,
                                user.r11, user.r12, user.r13, user.r14, user.r15};
    memcpy(registers, ordered, sizeof ordered);
#endif
}

static int add_frame(Dwfl_Frame *frame, void *context)
{
    trace *into = context;
    Dwarf_Addr pc;
    bool interrupted;
    if (into->depth == DEPTH || !dwfl_frame_pc(frame, &pc, &interrupted))
        return DWARF_CB_ABORT;
    into->pcs[into->depth++] = pc - !interrupted;
    return DWARF_CB_OK;
}

static int find_no_debug_file(Dwfl_Module *module G_GNUC_UNUSED, void **data G_GNUC_UNUSED,
                              const char *name G_GNUC_UNUSED, Dwarf_Addr base G_GNUC_UNUSED,
                              const char *file G_GNUC_UNUSED, const char *link G_GNUC_UNUSED,
                              GElf_Word checksum G_GNUC_UNUSED, char **found G_GNUC_UNUSED)
{
    return -1;
}

static bool unwind_with_libdwfl(pid_t pid, trace *into)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = find_no_debug_file};
    Dwfl *session = dwfl_begin(&callbacks);
    bool whole = dwfl_linux_proc_report(session, pid) == 0 &&
                 dwfl_report_end(session, NULL, NULL) == 0 &&
                 dwfl_linux_proc_attach(session, pid, true) == 0 &&
                 dwfl_getthread_frames(session, pid, add_frame, into) == 0;
    dwfl_end(session);
    return whole;
}

static bool unwind_with_ebs(ebs_unwinder *unwinder, pid_t pid, trace *into)
{
    static uint8_t stack[COPY_SIZE];
    uint64_t registers[REGISTERS];
    take_registers(pid, registers);
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);
    ebs_autoclose int memory = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = pread(memory, stack, sizeof stack, (off_t)registers[SP]);

    g_autoptr(GArray) mappings = read_mappings(pid);
    ebs_unwind_input input = {registers, stack, MAX(size, 0), .find_code = find_mapped_code,
                              .context = mappings};
    ebs_unwound_frame frames[DEPTH];
    ebs_unwind_outcome outcome = ebs_unwind(unwinder, &input, frames, DEPTH);
    for (into->depth = 0; into->depth < outcome.depth; into->depth++)
        into->pcs[into->depth] = frames[into->depth].pc;
    return outcome.whole;
}

static bool stop(pid_t pid)
{
    int status;
    return ptrace(PTRACE_SEIZE, pid, 0, 0) == 0 && ptrace(PTRACE_INTERRUPT, pid, 0, 0) == 0 &&
           waitpid(pid, &status, 0) == pid && WIFSTOPPED(status);
}

int main(int argc, char **argv)
{
    pid_t pid;
    if (argc < 3 ||
        !g_spawn_async(NULL, argv + 2, NULL,
                       G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL,
                       NULL, NULL, &pid, NULL))
        return 2;
    g_autoptr(ebs_unwinder) unwinder = ebs_unwinder_new();
    int compared = 0;
    int agreed = 0;
    size_t frames = 0;
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        usleep(2000);
        if (!stop(pid))
            break;
        trace ours = {0};
        trace theirs = {0};
        bool whole = unwind_with_ebs(unwinder, pid, &ours);
        /* libdwfl loses its way in epilogues and the loader, and does not always notice. */
        if (unwind_with_libdwfl(pid, &theirs) && theirs.depth > 3) {
            compared++;
            frames += theirs.depth;
            agreed += whole && ours.depth >= theirs.depth &&
                      memcmp(ours.pcs, theirs.pcs, theirs.depth * sizeof *ours.pcs) == 0;
        }
        ptrace(PTRACE_DETACH, pid, 0, 0);
    }
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    printf("{\"compared\": %d, \"agreed\": %d, \"frames\": %zu}\n", compared, agreed, frames);
    return 0;
}
