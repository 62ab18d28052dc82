#include "binary/elf/elf_file.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "binary/elf/dynamic.h"

enum {
    MAX_HEADERS = 4096, /* of sections, and of segments */
    MAX_BUILD_ID = 64,
    MAX_NOTES = 64 * 1024,
};

static char *build_id_in_notes(const ebs_elf *elf, uint64_t offset, uint64_t size, uint64_t align)
{
    g_autofree uint8_t *notes = ebs_elf_load(elf, offset, size, MAX_NOTES);
    uint64_t padding = align == 8 ? 7 : 3;
    Elf64_Nhdr note;
    for (uint64_t at = 0; notes && at + sizeof note <= size;) {
        memcpy(&note, notes + at, sizeof note);
        uint64_t name = at + sizeof note;
        uint64_t value = (name + note.n_namesz + padding) & ~padding;
        if (value + note.n_descsz > size)
            break;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
            memcmp(notes + name, "GNU", 4) == 0 && note.n_descsz <= MAX_BUILD_ID)
            return ebs_build_id_text(notes + value, note.n_descsz);
        at = (value + note.n_descsz + padding) & ~padding;
    }
    return NULL;
}

/* Sections first: in a debug file, the segments may point at bytes that are gone. */
static char *read_build_id(const ebs_elf *elf)
{
    const GElf_Shdr *section = ebs_elf_section(elf, ".note.gnu.build-id");
    char *id = section ? build_id_in_notes(elf, section->sh_offset, section->sh_size, 4) : NULL;
    for (size_t i = 0; !id && i < elf->segment_count; i++) {
        const GElf_Phdr *segment = &elf->segments[i];
        if (segment->p_type == PT_NOTE)
            id = build_id_in_notes(elf, segment->p_offset, segment->p_filesz, segment->p_align);
    }
    return id ? id : g_strdup("");
}

static void copy_headers(ebs_elf *elf, Elf *handle)
{
    elf->segments = g_new(GElf_Phdr, elf->header.e_phnum);
    while (elf->segment_count < elf->header.e_phnum &&
           gelf_getphdr(handle, (int)elf->segment_count, &elf->segments[elf->segment_count]))
        elf->segment_count++;

    elf->sections = g_new0(GElf_Shdr, elf->header.e_shnum);
    while (elf->section_count < elf->header.e_shnum &&
           gelf_getshdr(elf_getscn(handle, elf->section_count), &elf->sections[elf->section_count]))
        elf->section_count++;

    if (elf->header.e_shstrndx < elf->section_count) {
        const GElf_Shdr *names = &elf->sections[elf->header.e_shstrndx];
        elf->section_names = ebs_elf_load(elf, names->sh_offset, names->sh_size, EBS_MIB);
        elf->section_names_size = elf->section_names ? names->sh_size : 0;
    }
}

/* libelf allocates for every header that a file claims to have, so look before it does. */
static bool has_modest_headers(const ebs_elf *elf)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header;
    if (ebs_elf_read(elf, 0, &header, sizeof header) != sizeof header ||
        header.wide.e_ident[EI_DATA] != ELFDATA2LSB)
        return false;
    bool wide = header.wide.e_ident[EI_CLASS] == ELFCLASS64;
    unsigned segments = wide ? header.wide.e_phnum : header.narrow.e_phnum;
    unsigned sections = wide ? header.wide.e_shnum : header.narrow.e_shnum;
    bool has_sections = (wide ? header.wide.e_shoff : header.narrow.e_shoff) != 0;
    return segments <= MAX_HEADERS && sections <= MAX_HEADERS && (sections > 0 || !has_sections);
}

static void *start_libelf(void *unused G_GNUC_UNUSED)
{
    elf_version(EV_CURRENT);
    return NULL;
}

static ebs_error *parse(ebs_elf *unparsed, ebs_elf **parsed)
{
    static GOnce started = G_ONCE_INIT;
    g_once(&started, start_libelf, NULL);

    g_autoptr(ebs_elf) elf = unparsed;
    Elf *handle = NULL;
    if (has_modest_headers(elf))
        handle = elf->memory ? elf_memory((char *)elf->memory, elf->size)
                             : elf_begin(elf->fd, ELF_C_READ, NULL);
    bool valid = handle && gelf_getehdr(handle, &elf->header);
    if (valid)
        copy_headers(elf, handle);
    elf_end(handle);
    if (!valid)
        return ebs_error_failed("%s is not an ELF file that ebs can read", elf->path);
    if (elf->section_count == 0)
        ebs_elf_infer_sections(elf);
    elf->build_id = read_build_id(elf);
    *parsed = g_steal_pointer(&elf);
    return NULL;
}

ebs_error *ebs_elf_open(int fd, const char *path, ebs_elf **elf)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return ebs_error_errno(errno, "cannot read %s", path);
    ebs_elf *file = g_new(ebs_elf, 1);
    *file = (ebs_elf){.fd = fd, .size = status.st_size, .path = g_strdup(path)};
    return parse(file, elf);
}

ebs_elf *ebs_elf_adopt(int fd, const char *path)
{
    if (fd < 0)
        return NULL;
    ebs_elf *elf = NULL;
    ebs_error_free(ebs_elf_open(fd, path, &elf));
    if (elf)
        elf->owns_fd = true;
    else
        close(fd);
    return elf;
}

ebs_elf *ebs_elf_from_bytes(GBytes *bytes, const char *path)
{
    ebs_elf *file = g_new(ebs_elf, 1);
    *file = (ebs_elf){
        .fd = -1,
        .owned_memory = g_bytes_ref(bytes),
        .memory = g_bytes_get_data(bytes, NULL),
        .size = g_bytes_get_size(bytes),
        .path = g_strdup(path),
    };
    ebs_elf *elf = NULL;
    ebs_error_free(parse(file, &elf));
    return elf;
}

ebs_error *ebs_elf_open_vdso(ebs_elf **elf)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return ebs_error_failed("this kernel has no vDSO");
    ebs_elf *vdso = g_new(ebs_elf, 1);
    *vdso = (ebs_elf){
        .fd = -1,
        .memory = (const uint8_t *)header,
        .size = header->e_shoff + (uint64_t)header->e_shnum * header->e_shentsize,
        .path = g_strdup(EBS_VDSO_PATH),
    };
    return parse(vdso, elf);
}

void ebs_elf_free(ebs_elf *elf)
{
    if (!elf)
        return;
    if (elf->owns_fd)
        close(elf->fd);
    g_bytes_unref(elf->owned_memory);
    g_free(elf->path);
    g_free(elf->build_id);
    g_free(elf->segments);
    g_free(elf->sections);
    g_free(elf->section_names);
    g_free(elf);
}

const char *ebs_elf_build_id(const ebs_elf *elf)
{
    return elf->build_id;
}

bool ebs_elf_load_bias(const ebs_elf *elf, uint64_t start, uint64_t length, uint64_t file_offset,
                       uint64_t *bias)
{
    /* lld and mold let segments share a page of the file, so only executable ones can tell. */
    const GElf_Phdr *best = NULL;
    uint64_t best_overlap = 0;
    for (size_t i = 0; i < elf->segment_count; i++) {
        const GElf_Phdr *segment = &elf->segments[i];
        uint64_t from = MAX(segment->p_offset, file_offset);
        uint64_t to = MIN(segment->p_offset + segment->p_filesz, file_offset + length);
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && to > from &&
            to - from > best_overlap) {
            best = segment;
            best_overlap = to - from;
        }
    }
    if (best)
        *bias = start - file_offset + best->p_offset - best->p_vaddr;
    return best != NULL;
}
