#include "engine/recorder/address_space.h"
#include "tests/unit/suite.h"

START_TEST(a_mapping_replaces_just_what_it_overlaps)
{
    enum {
        PAGES = 64,
        PAGE = 4096
    };
    ebs_code_files files = {0};
    const ebs_machine machine = {0};
    ebs_code_files_init(&files, &machine);
    ebs_address_space space = {.files = &files};
    ebs_address_space_init(&space, NULL);
    struct {
        int file; /* 0 where nothing is mapped */
        uint64_t offset;
    } pages[PAGES] = {0};

    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int file = 1; file < 300; file++) {
        int first = g_rand_int_range(random, 0, PAGES), most = MIN(PAGES - first, 12),
            count = g_rand_int_range(random, 1, most + 1);
        g_autofree char *path = g_strdup_printf("[%d]", file);
        ebs_mapping_report report = {.start = (uint64_t)first * PAGE,
                                     .length = (uint64_t)count * PAGE,
                                     .file_offset = 3 * PAGE,
                                     .path = path};
        ebs_address_space_map(&space, 0, &report);
        for (int page = 0; page < count; page++) {
            pages[first + page].file = file;
            pages[first + page].offset = (uint64_t)(3 + page) * PAGE;
        }
        for (uint64_t page = 0; page < PAGES; page++) {
            const ebs_mapping *found =
                (const ebs_mapping *)ebs_address_space_find(&space, page * PAGE);
            ck_assert_int_eq(found ? strtol(found->file->path + 1, NULL, 10) : 0, pages[page].file);
            ck_assert(!found || page * PAGE - found->code.bias == pages[page].offset);
        }
    }
    ebs_address_space_clear(&space);
    g_autoptr(GPtrArray) retired =
        g_ptr_array_new_with_free_func((GDestroyNotify)ebs_code_file_free);
    ebs_code_files_retire(&files, retired);
    ck_assert_uint_eq(retired->len, 299);
    ebs_code_files_clear(&files);
}
END_TEST

enum {
    LIBRARY = 0x1000,
    FIRST_GENERATED = 0x100000
};

static void list_library(void *context G_GNUC_UNUSED, pid_t tid G_GNUC_UNUSED,
                         ebs_mapping_visitor visit, void *visit_context)
{
    visit(visit_context, &(ebs_mapping_report){.start = LIBRARY, .length = 1, .path = "[lib]"});
}

START_TEST(mappings_that_are_long_gone_are_dropped)
{
    const ebs_machine machine = {.list_mappings = list_library};
    ebs_code_files files = {0};
    ebs_code_files_init(&files, &machine);
    ebs_address_space space = {.files = &files};
    ebs_address_space_init(&space, NULL);
    ebs_address_space_load(&space, 0);
    for (uint64_t i = 0; i < 50000; i++) {
        ebs_address_space_map(
            &space, 0,
            &(ebs_mapping_report){.start = FIRST_GENERATED + i, .length = 1, .path = ""});
        if (!ebs_address_space_find(&space, FIRST_GENERATED + (i > 8000 ? i - 8000 : 0)))
            ck_abort_msg("a recent mapping is gone");
    }
    ck_assert_int_le(g_tree_nnodes(space.mappings), 16384);
    ck_assert_ptr_nonnull(ebs_address_space_find(&space, LIBRARY));
    ebs_address_space_clear(&space);
    ebs_code_files_clear(&files);
}
END_TEST

EBS_SUITE(engine, a_mapping_replaces_just_what_it_overlaps, mappings_that_are_long_gone_are_dropped)
