#include "binary/elf/process_maps.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

static void clear_map(void *map)
{
    g_free(((ebs_process_map *)map)->path);
}

GArray *ebs_process_maps_read(pid_t pid)
{
    GArray *maps = g_array_new(FALSE, FALSE, sizeof(ebs_process_map));
    g_array_set_clear_func(maps, clear_map);
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid);
    g_autofree char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        ebs_process_map map;
        char rights[5] = "";
        unsigned major, minor;
        int path_at = 0;
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &map.start,
                   &map.end, rights, &map.file_offset, &major, &minor, &map.inode, &path_at) != 7)
            continue;
        map.device = makedev(major, minor);
        map.protection = (rights[0] == 'r' ? PROT_READ : 0) | (rights[1] == 'w' ? PROT_WRITE : 0) |
                         (rights[2] == 'x' ? PROT_EXEC : 0);
        map.shared = rights[3] == 's';
        map.path = g_strdup(line + path_at);
        g_array_append_val(maps, map);
    }
    return maps;
}

const ebs_process_map *ebs_process_maps_file_start(const GArray *maps, guint index)
{
    const guint most_parts = 64;
    const ebs_process_map *part = &g_array_index(maps, ebs_process_map, index);
    const ebs_process_map *first = NULL;
    /* Several segments of a small file may begin in its first page. */
    for (guint back = 0; back <= MIN(index, most_parts); back++) {
        const ebs_process_map *map = part - back;
        bool is_start =
            map->inode == part->inode && map->device == part->device && map->file_offset == 0;
        if (first && !(is_start && first->protection != map->protection))
            break;
        if (is_start)
            first = map;
    }
    return first;
}
