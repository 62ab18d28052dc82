#include "binary/elf/moved_code.h"

#include <sys/mman.h>

#include "binary/elf/elf_parts.h"
#include "binary/elf/mapped_file.h"

enum {
    MAX_PIECES = 8 /* of one copy, whose ends may have smaller pages than its middle */
};

static bool maps_same_file(const ebs_process_map *one, const ebs_process_map *other)
{
    return one->inode && one->inode == other->inode && one->device == other->device;
}

/* The index of the next mapping of the same file, if code of another kind comes between; or 0. */
static guint next_part_past_code(const GArray *maps, guint index)
{
    const ebs_process_map *all = (const ebs_process_map *)maps->data;
    bool has_code = false;
    for (guint next = index + 1; next < MIN(maps->len, index + 2 + MAX_PIECES); next++) {
        if (maps_same_file(&all[index], &all[next]))
            return has_code && all[next].file_offset >= all[index].file_offset ? next : 0;
        has_code |= (all[next].protection & PROT_EXEC) != 0;
    }
    return 0;
}

static ebs_elf *open_elf(pid_t pid, const ebs_process_map *map)
{
    return ebs_elf_adopt(ebs_mapped_file_open(&(ebs_mapped_file){.pid = pid,
                                                                 .start = map->start,
                                                                 .length = map->end - map->start,
                                                                 .path = map->path,
                                                                 .inode = map->inode,
                                                                 .mapped_at = INT64_MAX}),
                         map->path);
}

/* Only where the file's own headers put code. */
static void adopt(const ebs_elf *elf, const ebs_process_map *first, ebs_process_map *copy)
{
    const GElf_Phdr *lowest = ebs_elf_segment(elf, PT_LOAD);
    for (size_t i = 0; lowest && i < elf->segment_count && copy->protection & PROT_EXEC; i++) {
        const GElf_Phdr *segment = &elf->segments[i];
        uint64_t start = first->start - (lowest->p_vaddr - lowest->p_offset) + segment->p_vaddr;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || copy->end <= start ||
            copy->start >= start + segment->p_filesz || copy->start + segment->p_offset < start)
            continue;
        g_free(copy->path);
        copy->path = g_strdup(first->path);
        copy->file_offset = copy->start + segment->p_offset - start;
        copy->device = first->device;
        copy->inode = first->inode;
        return;
    }
}

void ebs_find_moved_code(pid_t pid, GArray *maps)
{
    for (guint i = 0; i < maps->len; i++) {
        guint next = next_part_past_code(maps, i);
        const ebs_process_map *first = next ? ebs_process_maps_file_start(maps, i) : NULL;
        g_autoptr(ebs_elf) elf = first ? open_elf(pid, first) : NULL;
        for (guint copy = i + 1; elf && copy < next; copy++)
            adopt(elf, first, &g_array_index(maps, ebs_process_map, copy));
    }
}
