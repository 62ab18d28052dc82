#include "result/part.h"

#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "result/chunk.h"

enum {
    RUN_DIGITS = 8,
    FEWEST_DIGITS = 6, /* of the number */
    MOST_DIGITS = 9
};

char *ebs_time_stamp(const ebs_setup *setup, int64_t time_ns)
{
    g_autoptr(GDateTime) local = g_date_time_new_from_unix_utc(
        (setup->start_realtime_ns + time_ns) / EBS_SECOND + setup->utc_offset_s);
    return g_date_time_format(local, "%Y%m%dT%H%M%S");
}

char *ebs_part_name(ebs_part_id id, const char *stamp)
{
    return g_strdup_printf("%s-%0*x-%0*u.ebs", stamp, RUN_DIGITS, id.run, FEWEST_DIGITS, id.number);
}

bool ebs_part_parse_name(const char *path, ebs_part_id *id)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *digits = "0123456789";
    if (strspn(name, digits) != strlen("20260301") || name[strlen("20260301")] != 'T')
        return false;
    const char *run = strchr(name, '-');
    if (!run || strspn(++run, "0123456789abcdef") != RUN_DIGITS || run[RUN_DIGITS] != '-')
        return false;
    const char *number = run + RUN_DIGITS + 1;
    size_t length = strspn(number, digits);
    *id = (ebs_part_id){(uint32_t)strtoul(run, NULL, 16), (uint32_t)strtoul(number, NULL, 10)};
    return length >= FEWEST_DIGITS && length <= MOST_DIGITS && g_str_equal(number + length, ".ebs");
}

static bool read_header(ebs_input *input, uint64_t offset, ebs_chunk_kind kind, ebs_chunk *chunk)
{
    return ebs_read_chunk_header(input, ebs_input_size(input), offset, chunk) == EBS_CHUNK_WHOLE &&
           chunk->kind == kind;
}

ebs_error *ebs_part_open(const char *path, ebs_input **input, ebs_part_outline *outline)
{
    g_autoptr(ebs_input) opened = NULL;
    EBS_TRY(ebs_input_open(path, &opened));
    ebs_chunk setup, header, summary;
    if (!read_header(opened, EBS_FILE_HEADER_SIZE, EBS_CHUNK_SETUP, &setup) ||
        !read_header(opened, ebs_chunk_end(&setup), EBS_CHUNK_SEGMENT, &header))
        return ebs_error_failed("%s is cut short or damaged at its very start, so nothing in it "
                                "can be read",
                                path);
    *outline = (ebs_part_outline){header.offset, setup.checksum, header.first_ns, false};
    while (read_header(opened, header.offset + header.raw_size, EBS_CHUNK_SUMMARY, &summary)) {
        outline->is_whole = ebs_chunk_end(&summary) == ebs_input_size(opened);
        if (!read_header(opened, ebs_chunk_end(&summary), EBS_CHUNK_SEGMENT, &header))
            break;
    }
    *input = g_steal_pointer(&opened);
    return NULL;
}
