#include "binary/elf/process_image.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "binary/elf/dynamic.h"
#include "binary/elf/process_maps.h"

#define MAX_IMAGE_SIZE (512 * EBS_MIB)

typedef struct {
    int memory;
    int image;
    uint64_t budget;
} copier;

static bool copy_bytes(copier *self, uint64_t address, uint64_t offset, uint64_t size)
{
    uint8_t block[64 * 1024];
    if (size > self->budget || offset > MAX_IMAGE_SIZE)
        return false;
    self->budget -= size;
    for (uint64_t done = 0; done < size;) {
        ssize_t length =
            pread(self->memory, block, MIN(sizeof block, size - done), (off_t)(address + done));
        if (length <= 0 || pwrite(self->image, block, length, (off_t)(offset + done)) != length)
            return false;
        done += length;
    }
    return true;
}

/* They lie at the file's end, which is not loaded. */
static bool drop_section_headers(int image)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header;
    if (pread(image, &header, sizeof header, 0) != sizeof header)
        return false;
    if (header.wide.e_ident[EI_CLASS] == ELFCLASS64)
        header.wide.e_shoff = header.wide.e_shnum = header.wide.e_shstrndx = 0;
    else
        header.narrow.e_shoff = header.narrow.e_shnum = header.narrow.e_shstrndx = 0;
    return pwrite(image, &header, sizeof header, 0) == sizeof header;
}

/* glibc's loader turns the addresses in the dynamic segment into run-time ones. */
static bool restore_dynamic_tags(int image, uint64_t bias)
{
    g_autoptr(ebs_elf) elf = NULL;
    ebs_error_free(ebs_elf_open(image, "", &elf));
    GElf_Dyn tags[EBS_MAX_DYNAMIC_TAGS];
    for (size_t i = elf ? ebs_elf_dynamic_tags(elf, tags) : 0; i-- > 0;) {
        size_t word = ebs_elf_word_size(elf);
        uint64_t place = ebs_elf_segment(elf, PT_DYNAMIC)->p_offset + (2 * i + 1) * word;
        uint64_t address = tags[i].d_un.d_ptr - bias;
        if (ebs_dynamic_tag_is_table(tags[i].d_tag) && tags[i].d_un.d_ptr >= bias &&
            pwrite(image, &address, word, (off_t)place) < 0)
            return false;
    }
    return elf != NULL;
}

static bool copy_library(copier *self, const ebs_process_map *first)
{
    g_autoptr(ebs_elf) headers = NULL;
    if (copy_bytes(self, first->start, 0, 4 * EBS_KIB) && drop_section_headers(self->image))
        ebs_error_free(ebs_elf_open(self->image, "", &headers));
    const GElf_Phdr *lowest = headers ? ebs_elf_segment(headers, PT_LOAD) : NULL;
    if (!lowest)
        return false;
    uint64_t bias = first->start - (lowest->p_vaddr - lowest->p_offset);
    for (size_t i = 0; i < headers->segment_count; i++) {
        const GElf_Phdr *segment = &headers->segments[i];
        /* The program's data is none of ebs's business. */
        bool wanted = segment->p_type == PT_DYNAMIC ||
                      (segment->p_type == PT_LOAD && (segment->p_flags & (PF_W | PF_X)) != PF_W);
        if (wanted &&
            !copy_bytes(self, bias + segment->p_vaddr, segment->p_offset, segment->p_filesz))
            return false;
    }
    return drop_section_headers(self->image) && restore_dynamic_tags(self->image, bias);
}

int ebs_process_image_copy(const ebs_mapped_file *file)
{
    g_autoptr(GArray) maps = ebs_process_maps_read(file->pid);
    guint index = 0;
    while (index < maps->len && g_array_index(maps, ebs_process_map, index).end <= file->start)
        index++;
    const ebs_process_map *map =
        index < maps->len ? &g_array_index(maps, ebs_process_map, index) : NULL;
    if (!map || map->start > file->start || map->inode != file->inode)
        return -1;
    bool is_vdso = g_str_equal(map->path, EBS_VDSO_PATH);
    const ebs_process_map *first = ebs_process_maps_file_start(maps, index);
    if (!is_vdso && !(first && g_str_has_suffix(map->path, EBS_DELETED_SUFFIX)))
        return -1;
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", file->pid);
    ebs_autoclose int memory = open(path, O_RDONLY | O_CLOEXEC);
    ebs_autoclose int image = memfd_create("ebs-image", MFD_CLOEXEC);
    copier self = {memory, image, MAX_IMAGE_SIZE};
    bool copied = memory >= 0 && image >= 0 &&
                  (is_vdso ? copy_bytes(&self, map->start, 0, map->end - map->start)
                           : copy_library(&self, first));
    return copied ? ebs_steal_fd(&image) : -1;
}
