#include "engine/recorder/address_space.h"
#include "engine/recorder/id_table.h"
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
    ebs_address_space space;
    ebs_address_space_init(&space, &files, 0, NULL);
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

START_TEST(a_full_table_forgets_but_never_reuses_a_number)
{
    ebs_id_table table = {.most_slots = 4096};
    uint32_t id, again;
    for (uint32_t i = 0; i < 20000; i++) {
        ck_assert(ebs_id_table_intern(&table, i % 7, i, &id) && id >= i);
        bool forgotten = ebs_id_table_intern(&table, i % 7, i, &again);
        ck_assert_uint_eq(again, id + forgotten);
    }
    ck_assert_uint_eq(table.slot_count, 4096);
    ck_assert_uint_lt(table.next_id, 20010);
    ebs_id_table_clear(&table);
}
END_TEST

EBS_SUITE(engine, a_mapping_replaces_just_what_it_overlaps,
          a_full_table_forgets_but_never_reuses_a_number)
