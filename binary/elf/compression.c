#include "binary/elf/compression.h"

#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include "base/units.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

#define MAX_MINI_DEBUG_FILE (128 * EBS_MIB)

typedef struct {
    uint32_t method; /* 0 for none */
    uint64_t inflated_size;
    size_t header_size;
} compression;

static compression compression_of(const ebs_elf *elf, const GElf_Shdr *section)
{
    if (!(section->sh_flags & SHF_COMPRESSED))
        return (compression){0, section->sh_size, 0};
    /* The header is three words: the method, the size and the alignment. */
    size_t word = ebs_elf_word_size(elf);
    uint8_t header[sizeof(Elf64_Chdr)] = {0};
    ebs_elf_read(elf, section->sh_offset, header, 3 * word);
    return (compression){ebs_load32(header), ebs_load_word(header + word, word), 3 * word};
}

uint64_t ebs_elf_inflated_size(const ebs_elf *elf, const GElf_Shdr *section)
{
    return compression_of(elf, section).inflated_size;
}

static bool inflate_exactly(uint32_t method, const uint8_t *from, size_t from_size, uint8_t *to,
                            size_t size)
{
    uLongf length = size;
    if (method == ELFCOMPRESS_ZLIB)
        return uncompress(to, &length, from, from_size) == Z_OK && length == size;
    return method == ELFCOMPRESS_ZSTD && ZSTD_decompress(to, size, from, from_size) == size;
}

GBytes *ebs_elf_load_section(const ebs_elf *elf, const GElf_Shdr *section, size_t limit)
{
    compression packed = compression_of(elf, section);
    if (packed.inflated_size > limit || section->sh_size < packed.header_size)
        return NULL;
    size_t stored_size = section->sh_size - packed.header_size;
    g_autofree uint8_t *stored =
        ebs_elf_load(elf, section->sh_offset + packed.header_size, stored_size, limit);
    if (!stored)
        return NULL;
    if (!packed.header_size)
        return g_bytes_new_take(g_steal_pointer(&stored), stored_size);
    g_autofree uint8_t *bytes = g_try_malloc(packed.inflated_size);
    if (!bytes || !inflate_exactly(packed.method, stored, stored_size, bytes, packed.inflated_size))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&bytes), packed.inflated_size);
}

static GBytes *inflate_xz(GBytes *packed, size_t limit)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    stream.next_in = g_bytes_get_data(packed, &stream.avail_in);
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    lzma_ret outcome = lzma_stream_decoder(&stream, limit, 0);
    while (outcome == LZMA_OK && stream.total_out < limit) {
        g_byte_array_set_size(bytes, stream.total_out + 64 * EBS_KIB);
        stream.next_out = bytes->data + stream.total_out;
        stream.avail_out = bytes->len - stream.total_out;
        outcome = lzma_code(&stream, LZMA_FINISH);
    }
    g_byte_array_set_size(bytes, stream.total_out);
    lzma_end(&stream);
    return outcome == LZMA_STREAM_END ? g_byte_array_free_to_bytes(g_steal_pointer(&bytes)) : NULL;
}

ebs_elf *ebs_elf_mini_debug_file(const ebs_elf *elf)
{
    const GElf_Shdr *section = ebs_elf_section(elf, ".gnu_debugdata");
    g_autoptr(GBytes) packed =
        section ? ebs_elf_load_section(elf, section, MAX_MINI_DEBUG_FILE) : NULL;
    g_autoptr(GBytes) bytes = packed ? inflate_xz(packed, MAX_MINI_DEBUG_FILE) : NULL;
    return bytes ? ebs_elf_from_bytes(bytes, elf->path) : NULL;
}
