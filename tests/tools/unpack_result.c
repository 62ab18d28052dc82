/* unpack_result RESULT: prints its chunks decompressed, in the form that the fuzzer takes. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "result/chunk.h"
#include "tests/fuzz/unpacked.h"

static void print_chunk(const ebs_chunk *chunk, const ebs_cursor *columns)
{
    ebs_column header = {0};
    ebs_put(&header, chunk->kind);
    ebs_put(&header, (uint64_t)chunk->first_ns / EBS_TICK);
    ebs_put(&header, (uint64_t)(chunk->last_ns - chunk->first_ns) / EBS_TICK);
    fwrite(header.bytes, 1, header.size, stdout);
    g_free(header.bytes);
    for (int i = 0; chunk->kind != EBS_CHUNK_SEGMENT && i < EBS_MAX_COLUMNS; i++) {
        fputs(COLUMN_MARK, stdout);
        fwrite(columns[i].next, 1, (size_t)(columns[i].end - columns[i].next), stdout);
    }
    fputs(CHUNK_MARK, stdout);
}

int main(int argc, char **argv)
{
    g_autoptr(ebs_input) input = NULL;
    ebs_error_free(argc == 2 ? ebs_input_open(argv[1], &input) : NULL);
    if (!input)
        return 1;
    uint64_t size = ebs_input_size(input);
    g_auto(ebs_unpacker) unpacker = {0};
    ebs_chunk chunk;
    for (uint64_t offset = EBS_FILE_HEADER_SIZE; offset < size; offset = ebs_chunk_end(&chunk)) {
        if (ebs_read_chunk_header(input, size, offset, &chunk) != EBS_CHUNK_WHOLE ||
            (chunk.kind != EBS_CHUNK_SEGMENT && !ebs_unpacker_open(&unpacker, input, &chunk)))
            return 1;
        print_chunk(&chunk, unpacker.columns);
    }
    return 0;
}
