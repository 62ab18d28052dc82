/* The layout of perf's own file, perf.data, in the byte order of the machine that wrote it.
 *
 * A file is an ebs_perf_header, which points to the attributes and the data. The data is a run of
 * records: the kernel's, and perf's own. Right after it stands one ebs_perf_section for each bit
 * that is set in `features`, in the order of the bits.
 *
 * The piped form has only the header's first two fields. Records follow, and bring the attributes
 * and the features too. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#define EBS_PERF_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" on a little-endian machine */

typedef struct {
    uint64_t offset; /* from the start of the file */
    uint64_t size;
} ebs_perf_section;

typedef struct {
    uint64_t magic;
    uint64_t size; /* of this header */
    /* Each entry of `attrs` is a perf_event_attr, then the section that holds its 64-bit IDs. */
    uint64_t attr_entry_size;
    ebs_perf_section attrs;
    ebs_perf_section data; /* its size stays 0 until perf has finished */
    ebs_perf_section event_types;
    uint64_t features[4];
} ebs_perf_header;

enum {
    EBS_PERF_PIPED_HEADER_SIZE = 16,
    EBS_PERF_TEXT_ALIGNMENT = 64, /* perf pads a feature's texts and a build ID's path to this */
    EBS_PERF_BUILD_ID_SIZE = 20,
};

/* A text is a 32-bit size and that many bytes, with a NUL among them. A list is a 32-bit count and
 * that many entries. */
typedef enum {
    EBS_PERF_FEATURE_TRACING_DATA = 1,
    EBS_PERF_FEATURE_BUILD_ID = 2,       /* ebs_perf_build_id_records */
    EBS_PERF_FEATURE_HOSTNAME = 3,       /* a text */
    EBS_PERF_FEATURE_OSRELEASE = 4,      /* a text */
    EBS_PERF_FEATURE_VERSION = 5,        /* a text */
    EBS_PERF_FEATURE_ARCH = 6,           /* a text */
    EBS_PERF_FEATURE_NRCPUS = 7,         /* 32 bits each: those present, those online */
    EBS_PERF_FEATURE_CPUDESC = 8,        /* a text */
    EBS_PERF_FEATURE_CPUID = 9,          /* a text */
    EBS_PERF_FEATURE_CMDLINE = 11,       /* a list of texts */
    EBS_PERF_FEATURE_EVENT_DESC = 12,    /* 32 bits each: events, size of an attribute. For each
                                          * event: attribute, 32-bit count of IDs, name, IDs */
    EBS_PERF_FEATURE_NUMA_TOPOLOGY = 14, /* a list: 32-bit node, 64-bit total and free, CPUs */
    EBS_PERF_FEATURE_BRANCH_STACK = 15,  /* empty */
    EBS_PERF_FEATURE_PMU_MAPPINGS = 16,  /* a list: 32-bit type, name */
    EBS_PERF_FEATURE_GROUP_DESC = 17,    /* a list: name, 32-bit leader and count of members */
    EBS_PERF_FEATURE_AUXTRACE = 18,
    EBS_PERF_FEATURE_STAT = 19,        /* empty: the file is from `perf stat record` */
    EBS_PERF_FEATURE_SAMPLE_TIME = 21, /* 64 bits each: the first sample's time, the last's */
    EBS_PERF_FEATURE_DIR_FORMAT = 24,  /* the samples are in files beside this one */
    EBS_PERF_FEATURE_COMPRESSED = 27,
    EBS_PERF_FEATURE_CLOCK_DATA =
        29, /* 32-bit version and clock; 64-bit time of day, and clock's */
    EBS_PERF_FEATURE_BITS = 256,
} ebs_perf_feature;

/* The types of perf's own records. They have no `sample_id_all` trailer. */
enum {
    EBS_PERF_RECORD_ATTR = 64,         /* a perf_event_attr of its own `size`, then its IDs */
    EBS_PERF_RECORD_EVENT_TYPE = 65,   /* a 64-bit config, and a name */
    EBS_PERF_RECORD_TRACING_DATA = 66, /* a 32-bit count of the bytes that follow the record */
    EBS_PERF_RECORD_BUILD_ID = 67,
    EBS_PERF_RECORD_FINISHED_ROUND = 68, /* perf has been once through all the rings */
    EBS_PERF_RECORD_ID_INDEX = 69,       /* a 64-bit count of ebs_perf_id_index_entries */
    EBS_PERF_RECORD_AUXTRACE_INFO = 70,  /* begins with the 32-bit kind of the trace */
    EBS_PERF_RECORD_AUXTRACE = 71,       /* a 64-bit count of the bytes that follow the record */
    EBS_PERF_RECORD_THREAD_MAP = 73,
    EBS_PERF_RECORD_CPU_MAP = 74,
    EBS_PERF_RECORD_EVENT_UPDATE = 78, /* 64 bits each: what changes, an event's ID; the value */
    EBS_PERF_RECORD_FEATURE = 80,      /* a 64-bit ebs_perf_feature, then what its section holds */
    EBS_PERF_RECORD_COMPRESSED = 81,   /* the next bytes of one zstd stream of records */
    EBS_PERF_RECORD_FINISHED_INIT = 82,
    EBS_PERF_RECORD_COMPRESSED2 = 83, /* the same after their 64-bit count, and padded */
};

enum {
    EBS_PERF_MISC_BUILD_ID_SIZE = 1 << 15, /* a build ID record's `size` is set; else it is 20 */
    EBS_PERF_HOST_PID = -1,                /* in a build ID record, and in the kernel's mappings */
};

typedef struct {
    struct perf_event_header header; /* `misc` says whether it is the kernel's or a user's */
    int32_t pid;
    uint8_t build_id[EBS_PERF_BUILD_ID_SIZE];
    uint8_t size;
    uint8_t reserved[3];
    char path[];
} ebs_perf_build_id_record;

typedef struct {
    uint64_t id;
    uint64_t ring;
    int64_t cpu; /* -1 for any */
    int64_t tid;
} ebs_perf_id_index_entry;
