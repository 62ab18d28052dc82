#include <dlfcn.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "binary/symbols/names.h"
#include "tests/tools/mappings.h"
#include "tests/unit/suite.h"

static void assert_name(ebs_symbols *symbols, uint64_t address, const char *expected)
{
    ebs_symbol symbol;
    bool found = ebs_symbols_find(symbols, address, &symbol);
    ck_assert_pstr_eq(found ? symbol.name : NULL, expected);
}

static void assert_own_name(GArray *mappings, const void *function, const char *expected)
{
    mapping *holder = mapping_at(mappings, (uintptr_t)function);
    g_autoptr(ebs_symbols) symbols = ebs_symbols_of_elf(holder->elf, NULL);
    assert_name(symbols, (uintptr_t)function + 1 - holder->code.bias, expected);
}

START_TEST(aliases_go_by_their_public_name)
{
    g_autoptr(GArray) mappings = read_mappings(getpid());
    void *libc = dlopen("libc.so.6", RTLD_LAZY);
    const char *names[] = {"malloc", "free", "write", "nanosleep", "lseek", "pthread_mutex_lock"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        assert_own_name(mappings, dlsym(libc, names[i]), names[i]);
    assert_own_name(mappings, ebs_symbols_find, "ebs_symbols_find");
}
END_TEST

static void assert_demangles(const char *symbol, const char *expected)
{
    g_autoptr(GString) name = g_string_new(NULL);
    ebs_demangle(symbol, name);
    ck_assert_str_eq(name->str, expected);
}

START_TEST(names_are_demangled)
{
    assert_demangles("_ZN2ns4workEi", "ns::work(int)");
    assert_demangles("_ZNK2ns3Box4workEd@@V1", "ns::Box::work(double) const");
    assert_demangles("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write");
    assert_demangles("_ZN4core3fmt5write17h0123456789abcdefE.llvm.1234", "core::fmt::write");
    assert_demangles("_RNvNtCs1234_5crate6module4work", "crate::module::work");
    assert_demangles("i", "i");
    assert_demangles("_Zebra", "_Zebra");
}
END_TEST

START_TEST(a_name_that_doubles_at_each_step_is_cut)
{
    g_autoptr(GString) symbol = g_string_new("_Z1f1A1BIS_S_E");
    for (const char *last = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *last; last++)
        g_string_append_printf(symbol, "S0_IS%c_S%c_E", *last, *last);
    g_autoptr(GString) name = g_string_new(NULL);
    ebs_demangle(symbol->str, name);
    ck_assert(g_str_has_prefix(name->str, "f(A, B<A, A>, ") && name->len <= EBS_MAX_NAME);
}
END_TEST

START_TEST(kernel_names_match_kallsyms)
{
    g_autoptr(ebs_symbols) symbols = ebs_symbols_of_kernel();
    g_autoptr(FILE) file = fopen("/proc/kallsyms", "re");
    char line[1024];
    uint64_t address = 0;
    while (file && !address && fgets(line, sizeof line, file))
        if (g_str_has_suffix(line, " T vfs_read\n"))
            address = strtoull(line, NULL, 16);
    ck_assert_int_eq(ebs_kernel_symbols_visible(), address != 0);
    assert_name(symbols, address + 4, address ? "vfs_read" : NULL);
    g_autoptr(ebs_symbols) listed = ebs_symbols_of_kernel_list("/proc/kallsyms");
    assert_name(listed, address + 4, address ? "vfs_read" : NULL);
    assert_name(symbols, 0x1000, NULL);
    assert_name(symbols, UINT64_MAX - 1, NULL);
}
END_TEST

static char *map_path(void)
{
    char *path = g_strdup_printf("/tmp/perf-%d.map", getpid());
    unlink(path);
    return path;
}

static void append(const char *path, const char *text)
{
    g_autoptr(FILE) file = fopen(path, "ae");
    ck_assert_int_ge(fputs(text, file), 0);
}

START_TEST(kernel_functions_end_where_the_next_symbol_starts)
{
    g_autofree char *path = map_path();
    append(path, "0000000000000000 A percpu\n"
                 "ffff1000 T first\nffff1000 t __first\nffff1100 t second\nffff1200 T _etext\n"
                 "ffff2000 D data\n"
                 "fffff100 t last\t[ext4]\nfffff000 t inner\t[ext4]\n");
    g_autoptr(ebs_symbols) symbols = ebs_symbols_of_kernel_list(path);
    unlink(path);
    assert_name(symbols, 0xffff10ff, "first");
    assert_name(symbols, 0xffff1100, "second");
    assert_name(symbols, 0xffff1300, NULL);
    assert_name(symbols, 0xffff2001, NULL);
    assert_name(symbols, 0xfffff101, "last");
    assert_name(symbols, 0x100010000, NULL);
    ebs_symbol symbol;
    ck_assert(ebs_symbols_find(symbols, 0xfffff0ff, &symbol));
    ck_assert_str_eq(symbol.name, "inner");
    ck_assert_str_eq(symbol.kernel_module, "ext4");
}
END_TEST

START_TEST(a_jit_map_is_followed_as_it_grows)
{
    g_autofree char *path = map_path();
    g_autoptr(ebs_symbols) symbols = ebs_symbols_of_jit(getpid());
    assert_name(symbols, 0x1000, NULL);
    append(path, "\xef\xbb\xbf"
                 "1000 100 first one\r\nrubbish\n\n0x2000\t0x10  second\n-1 10 x\n3000 10 unfin");
    assert_name(symbols, 0x10ff, "first one");
    assert_name(symbols, 0x1100, NULL);
    assert_name(symbols, 0x2000, "second");
    append(path, "ished\n1080 10 newer\n");
    assert_name(symbols, 0x3000, "unfinished");
    assert_name(symbols, 0x1081, "newer");
    assert_name(symbols, 0x1090, "first one");
    append(path, "ffffffffffffff00 1000 wraps\n");
    assert_name(symbols, UINT64_MAX, "wraps");
    assert_name(symbols, 0x10, NULL);

    ck_assert_int_eq(truncate(path, 0), 0);
    append(path, "1000 10 rewritten\n");
    assert_name(symbols, 0x1000, "rewritten");
    assert_name(symbols, 0x2000, NULL);
    unlink(path);
}
END_TEST

START_TEST(a_huge_jit_map_keeps_its_latest_lines)
{
    g_autofree char *path = map_path();
    g_autoptr(GString) text = g_string_new("10 10 oldest\n");
    for (int i = 0; i < 200000; i++)
        g_string_append(text, "long");
    g_string_append(text, "\n");
    for (int i = 0; i < 1100000; i++)
        g_string_append_printf(text, "%x 10 f%d\n", 0x100000 + i % 100000 * 16, i);
    append(path, text->str);
    g_autoptr(ebs_symbols) symbols = ebs_symbols_of_jit(getpid());
    unlink(path);
    assert_name(symbols, 0x100000 + 7 * 16, "f1000007");
    ck_assert_ptr_null(ebs_jit_symbols_limit_met(symbols));
    assert_name(symbols, 0x10, NULL);
    ck_assert_ptr_nonnull(ebs_jit_symbols_limit_met(symbols));
}
END_TEST

static void assert_map_ignored(const char *path)
{
    g_autoptr(ebs_symbols) symbols = ebs_symbols_of_jit(getpid());
    assert_name(symbols, 0x1000, NULL);
    ck_assert_int_eq(unlink(path), 0);
}

START_TEST(a_planted_or_stale_jit_map_is_ignored)
{
    g_autofree char *path = map_path();
    g_autofree char *secret = g_strconcat(path, ".secret", NULL);
    append(secret, "1000 10 secret\n");
    ck_assert_int_eq(symlink(secret, path), 0);
    assert_map_ignored(path);

    ck_assert_int_eq(mkfifo(path, 0600), 0);
    assert_map_ignored(path);

    ck_assert_int_eq(rename(secret, path), 0);
    ck_assert_int_eq(utimensat(AT_FDCWD, path, (struct timespec[]){{1000, 0}, {1000, 0}}, 0), 0);
    assert_map_ignored(path);

    append(path, "1000 10 another user's\n");
    if (chown(path, 12345, 12345) == 0)
        assert_map_ignored(path);
    unlink(path);
}
END_TEST

static void assert_name_in_map_of(pid_t pid, const char *name)
{
    g_autoptr(ebs_symbols) symbols = ebs_symbols_of_jit(pid);
    assert_name(symbols, 0x1000, name);
}

START_TEST(root_reads_only_the_jit_map_of_the_processs_user)
{
    const uid_t user = 12345;
    skip_unless(geteuid() == 0, "needs root");
    int ends[2];
    char byte = 0;
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        _exit(setuid(user) != 0 || write(ends[1], "", 1) != 1 || read(ends[1], &byte, 1) != 0);
    }
    close(ends[1]);
    ck_assert_int_eq(read(ends[0], &byte, 1), 1);
    g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", child);
    g_autofree char *secret = g_strconcat(path, ".secret", NULL);
    append(secret, "1000 10 name\n");
    ck_assert(chmod(secret, 0644) == 0 && link(secret, path) == 0);
    assert_name_in_map_of(child, NULL);

    ck_assert(unlink(secret) == 0 && chmod(path, 0600) == 0);
    assert_name_in_map_of(child, NULL);

    ck_assert(chown(path, user, user) == 0 && truncate(path, INT64_C(1) << 32) == 0);
    assert_name_in_map_of(child, "name");
    ck_assert(unlink(path) == 0 && close(ends[0]) == 0 && waitpid(child, NULL, 0) == child);
}
END_TEST

static bool opens(const ebs_mapped_file *file)
{
    ebs_autoclose int fd = ebs_mapped_file_open(file);
    return fd >= 0;
}

START_TEST(only_the_mapped_file_itself_is_opened)
{
    g_autofree char *folder = g_dir_make_tmp("ebs-test-XXXXXX", NULL);
    g_autofree char *path = g_build_filename(folder, "library", NULL);
    g_autofree char *moved = g_build_filename(folder, "moved", NULL);
    append(path, "code");
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    ebs_mapped_file file = {
        getpid(), 0x1000, 0x1000, path, status.st_ino, 0, ebs_clock_ns(CLOCK_REALTIME)};
    ck_assert(opens(&file));

    ebs_mapped_file earlier = file;
    earlier.mapped_at -= 60 * EBS_SECOND;
    ck_assert(!opens(&earlier));

    ck_assert_int_eq(rename(path, moved), 0);
    append(path, "other code");
    ck_assert(!opens(&file));

    ck_assert(unlink(path) == 0 && symlink(moved, path) == 0);
    if (lchown(path, 12345, 12345) == 0)
        ck_assert(!opens(&file));

    ck_assert(unlink(path) == 0 && mkfifo(path, 0600) == 0 && stat(path, &status) == 0);
    file.inode = status.st_ino;
    ck_assert(!opens(&file));
    ck_assert(unlink(path) == 0 && unlink(moved) == 0 && rmdir(folder) == 0);
}
END_TEST

EBS_SUITE(symbols, aliases_go_by_their_public_name, names_are_demangled,
          a_name_that_doubles_at_each_step_is_cut, kernel_names_match_kallsyms,
          kernel_functions_end_where_the_next_symbol_starts, a_jit_map_is_followed_as_it_grows,
          a_huge_jit_map_keeps_its_latest_lines, a_planted_or_stale_jit_map_is_ignored,
          root_reads_only_the_jit_map_of_the_processs_user, only_the_mapped_file_itself_is_opened)
