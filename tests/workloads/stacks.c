/* stacks CASE [SECONDS [LIBRARY...]]: burns CPU time in `leaf`, which main reaches in some way that
 * is hard to unwind. Prints leaf's callers as libgcc's unwinder sees them. */
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static double seconds;
static char **libraries;

static DISTINCT void print_callers(void)
{
    static void *frames[1024];
    int depth = backtrace(frames, 1024);
    printf("{\"return_addresses\": [");
    for (int i = depth - 1; i >= 2; i--) {
        Dl_info info;
        struct link_map *file = NULL;
        dladdr1(frames[i], &info, (void **)&file, RTLD_DL_LINKMAP);
        printf("%lu%s", (uintptr_t)frames[i] - (file ? file->l_addr : 0), i > 2 ? ", " : "");
    }
    puts("]}");
    fflush(stdout);
}

static DISTINCT void leaf(void)
{
    print_callers();
    BURN(seconds);
}

static DISTINCT void recurse(int depth, size_t frame_size)
{
    char *room = __builtin_alloca(frame_size);
    memset(room, 0, frame_size);
    if (depth > 1)
        recurse(depth - 1, frame_size);
    else
        leaf();
    __asm__ volatile("" : : "r"(room) : "memory");
}

static DISTINCT void plain(void)
{
    recurse(5, 64);
}

/* Needs 40 kB of the stack, more than is copied at first. */
static DISTINCT void deep(void)
{
    recurse(40, 1000);
}

/* Has a frame pointer, which is all that can get past pages that the kernel will not copy. */
static DISTINCT void unwritten_buffer(void)
{
    size_t size = 1 << 18;
    __asm__("" : "+r"(size));
    char *room = __builtin_alloca(size);
    leaf();
    __asm__ volatile("" : : "r"(room) : "memory");
}

static DISTINCT void handler(int signal)
{
    (void)signal;
    leaf();
}

static DISTINCT void in_signal(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    raise(SIGUSR1);
}

static DISTINCT void *thread_main(void *unused)
{
    plain();
    return unused;
}

static DISTINCT void in_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, thread_main, NULL);
    pthread_join(thread, NULL);
}

static DISTINCT void in_child(void)
{
    if (fork() == 0)
        plain();
    else
        wait(NULL);
}

static DISTINCT void in_vdso(void)
{
    for (double until = thread_cpu_seconds() + seconds; thread_cpu_seconds() < until;)
        for (int i = 0; i < 10000; i++)
            clock_seconds(CLOCK_MONOTONIC_COARSE);
}

/* Nearly every instruction that runs is a call, a stub's jump or a return. */
static DISTINCT void in_plt(void)
{
    pthread_attr_t attributes;
    size_t size;
    pthread_attr_init(&attributes);
    for (double until = thread_cpu_seconds() + seconds; thread_cpu_seconds() < until;)
        for (int i = 0; i < 100000; i++)
            pthread_attr_getguardsize(&attributes, &size);
}

static DISTINCT void in_kernel(void)
{
    static char block[1 << 20];
    FILE *zeros = fopen("/dev/zero", "re");
    for (double until = thread_cpu_seconds() + seconds; zeros && thread_cpu_seconds() < until;)
        if (read(fileno(zeros), block, sizeof block) < 0)
            exit(1);
}

/* Each library is likely to land where the one before it was. */
static DISTINCT void in_libraries(void)
{
    for (char **path = libraries; *path; path++) {
        void *library = dlopen(*path, RTLD_NOW);
        void (*enter)(double) = library ? dlsym(library, "enter") : NULL;
        if (!enter)
            exit(1);
        enter(seconds);
        dlclose(library);
    }
}

/* Each calls its argument. The first keeps the caller's stack pointer in memory, as ciphers do,
 * and describes that by an expression. The second has no rules, but keeps a frame pointer. The
 * third has no rules, leaves a frame pointer that is its caller's, and hides its return in a jump.
 * The fourth has no rules or frame pointer, but an ordinary end. */
void by_expression(void (*callee)(void));
void by_frame_pointer(void (*callee)(void));
void by_nothing(void (*callee)(void));
void by_code(void (*callee)(void));
extern const char by_frame_pointer_end[];

#define FUNCTION(name, code)                                                                       \
    __asm__(".pushsection .text\n.balign 16\n.globl " name ", " name "_end\n.type " name           \
            ", %function\n" name ":\n" code name "_end:\n.size " name ", .-" name "\n.popsection")

#if defined(__aarch64__)
FUNCTION("by_expression", ".cfi_startproc\n mov x9, sp\n .cfi_def_cfa_register 9\n"
                          "sub x10, sp, 128\n and sp, x10, -64\n stp x9, x30, [sp]\n"
                          ".cfi_escape 0x0f, 3, 0x8f, 0, 0x06\n" /* CFA = *sp */
                          ".cfi_escape 0x10, 30, 2, 0x8f, 8\n"   /* x30 is at sp + 8 */
                          "blr x0\n ldp x9, x30, [sp]\n mov sp, x9\n"
                          ".cfi_def_cfa 31, 0\n .cfi_restore 30\n ret\n .cfi_endproc\n");
FUNCTION("by_frame_pointer",
         "stp x29, x30, [sp, -48]!\n mov x29, sp\n blr x0\n ldp x29, x30, [sp], 48\n ret\n");
FUNCTION("by_nothing", "str x30, [sp, -48]!\n blr x0\n ldr x30, [sp], 48\n br x30\n");
FUNCTION("by_code", "str x30, [sp, -48]!\n blr x0\n ldr x30, [sp], 48\n ret\n");
#else
FUNCTION("by_expression", ".cfi_startproc\n mov %rsp, %rax\n .cfi_def_cfa_register %rax\n"
                          "sub $128, %rsp\n and $-64, %rsp\n mov %rax, 16(%rsp)\n"
                          ".cfi_escape 0x0f, 5, 0x77, 16, 0x06, 0x23, 8\n" /* *(rsp + 16) + 8 */
                          "call *%rdi\n mov 16(%rsp), %rsp\n .cfi_def_cfa %rsp, 8\n ret\n"
                          ".cfi_endproc\n");
FUNCTION("by_frame_pointer",
         "push %rbp\n mov %rsp, %rbp\n sub $32, %rsp\n call *%rdi\n leave\n ret\n");
FUNCTION("by_nothing", "sub $40, %rsp\n call *%rdi\n add $40, %rsp\n pop %rax\n jmp *%rax\n");
FUNCTION(
    "by_code",
    "push %rbp\n xor %ebp, %ebp\n sub $32, %rsp\n call *%rdi\n add $32, %rsp\n pop %rbp\n ret\n");
#endif

static DISTINCT void expression(void)
{
    by_expression(leaf);
}

static DISTINCT void frame_pointer(void)
{
    by_frame_pointer(leaf);
}

static DISTINCT void framed(void)
{
    void *volatile frame = __builtin_frame_address(0);
    by_nothing(leaf);
    (void)frame;
}

static DISTINCT void no_rules(void)
{
    framed();
}

static DISTINCT void plain_code(void)
{
    void *volatile frame = __builtin_frame_address(0);
    by_code(leaf);
    (void)frame;
}

static DISTINCT void in_jit(void)
{
    size_t size = by_frame_pointer_end - (const char *)by_frame_pointer;
    char *code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, by_frame_pointer, size);
    mprotect(code, size, PROT_READ | PROT_EXEC);
    __builtin___clear_cache(code, code + size);
    ((void (*)(void (*)(void)))code)(leaf);

    /* Only now, as from a runtime that writes its map when it ends. */
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "we");
    if (!map || fprintf(map, "%p %zx generated <code>\n", code, size) < 0 || fclose(map) != 0)
        exit(1);
    printf("{\"map\": \"%s\"}\n", path);
}

#define CASE(name)                                                                                 \
    {                                                                                              \
#name, name                                                                                \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(plain),     CASE(deep),          CASE(unwritten_buffer), CASE(in_signal),
                 CASE(in_thread), CASE(in_child),      CASE(in_vdso),          CASE(in_plt),
                 CASE(in_kernel), CASE(in_libraries),  CASE(in_jit),           CASE(expression),
                 CASE(no_rules),  CASE(frame_pointer), CASE(plain_code)};
    void *volatile frame = __builtin_frame_address(0);
    seconds = number_argument(argc, argv, 2, 0.2);
    libraries = argv + (argc > 3 ? 3 : argc);
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return frame == NULL;
        }
    }
    return 2;
}
