#include "runtime/python/versions.h"

#include "runtime/exports.h"

typedef struct {
    unsigned minor;
    /* From 3.13, _PyRuntime begins with a table of the interpreter's own offsets. Its order changes
     * with each version, so the row's offsets are then places in that table. */
    bool published;
    ebs_python_layout layout;
} version;

/* clang-format off */
static const version versions[] = {
    {10, false, {
        {.thread_frame = 24, .thread_cframe = 48, .cframe_previous = 8, .frame_size = 104,
         .frame_previous = 24, .frame_code = 32, .frame_instruction = 96, .code_line_table = 120},
        .runtime_interpreters = 32, .interpreter_next = 0, .interpreter_threads = 8,
        .thread_next = 8, .thread_pthread = 176, .code_name = 112, .code_file = 104,
        .code_first_line = 40, .ascii_characters = 48, .other_characters = 72}},
    {11, false, {
        {.thread_cframe = 56, .cframe_frame = 8, .cframe_previous = 16, .frame_size = 72,
         .frame_previous = 48, .frame_code = 32, .frame_instruction = 56, .frame_kind = 68,
         .outermost_kind = 1, .code_line_table = 136},
        .runtime_interpreters = 40, .interpreter_next = 0, .interpreter_threads = 16,
        .thread_next = 8, .thread_pthread = 152, .code_name = 128, .code_file = 112,
        .code_first_line = 72, .code_bytecode = 184, .ascii_characters = 48,
        .other_characters = 72}},
    {12, false, {
        {.thread_cframe = 56, .cframe_frame = 0, .frame_size = 72, .frame_previous = 8,
         .frame_code = 0, .frame_instruction = 56, .frame_kind = 70, .outermost_kind = 3,
         .code_line_table = 136},
        .runtime_interpreters = 40, .interpreter_next = 0, .interpreter_threads = 72,
        .thread_next = 8, .thread_pthread = 136, .code_name = 128, .code_file = 112,
        .code_first_line = 68, .code_bytecode = 192, .ascii_characters = 40,
        .other_characters = 56}},
    {13, true, {
        {.thread_frame = 184, .frame_previous = 232, .frame_code = 240, .frame_instruction = 248,
         .frame_kind = 264, .outermost_kind = 3, .code_line_table = 304},
        .runtime_interpreters = 40, .interpreter_next = 64, .interpreter_threads = 72,
        .thread_next = 168, .thread_pthread = 192, .code_name = 296, .code_file = 280,
        .code_first_line = 312, .code_bytecode = 344, .ascii_characters = 560}},
    {14, true, {
        {.thread_frame = 208, .frame_previous = 256, .frame_code = 264, .frame_instruction = 272,
         .frame_kind = 288, .outermost_kind = 3, .code_line_table = 344},
        .runtime_interpreters = 40, .interpreter_next = 64, .interpreter_threads = 72,
        .thread_next = 192, .thread_pthread = 216, .code_name = 336, .code_file = 320,
        .code_first_line = 352, .code_bytecode = 384, .ascii_characters = 640}},
    {15, true, {
        {.thread_frame = 208, .frame_previous = 320, .frame_code = 328, .frame_instruction = 336,
         .frame_kind = 352, .outermost_kind = 3, .code_line_table = 408},
        .runtime_interpreters = 40, .interpreter_next = 64, .interpreter_threads = 72,
        .thread_next = 192, .thread_pthread = 240, .code_name = 400, .code_file = 384,
        .code_first_line = 416, .code_bytecode = 448, .ascii_characters = 736}},
};
/* clang-format on */

enum {
    RUNTIME,
    CODE_TYPE,
    EVAL,
    VERSION,
    SINCE_3_10,
    EXPORTS
};

/* The table's first words. */
enum {
    FREE_THREADED = 2,
    TABLE_WORDS = 128
};

static bool take_published(ebs_python_layout *layout, const uint64_t table[TABLE_WORDS])
{
    ebs_python_frame_layout *frame = &layout->frame;
    uint32_t *const offsets[] = {&frame->thread_frame,
                                 &frame->frame_previous,
                                 &frame->frame_code,
                                 &frame->frame_instruction,
                                 &frame->frame_kind,
                                 &frame->code_line_table,
                                 &layout->runtime_interpreters,
                                 &layout->interpreter_next,
                                 &layout->interpreter_threads,
                                 &layout->thread_next,
                                 &layout->thread_pthread,
                                 &layout->code_name,
                                 &layout->code_file,
                                 &layout->code_first_line,
                                 &layout->code_bytecode,
                                 &layout->ascii_characters};
    for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++)
        *offsets[i] = (uint32_t)table[*offsets[i] / sizeof *table];
    /* The kind comes after the other fields, and a longer header after two more words. */
    frame->frame_size = frame->frame_kind + 1;
    layout->other_characters = layout->ascii_characters + 2 * sizeof(uint64_t);
    return memcmp(table, "xdebugpy", sizeof *table) == 0 &&
           frame->frame_size < EBS_PYTHON_FRAME_BYTES;
}

static bool refuse(const ebs_runtime_image *image, ebs_notices *notices, const char *what)
{
    ebs_notice(notices, "%s is %s, so it has native frames only; ebs reads CPython 3.%u to 3.%u",
               image->path, what, versions[0].minor, versions[G_N_ELEMENTS(versions) - 1].minor);
    return false;
}

bool ebs_python_identify(const ebs_runtime_image *image, ebs_notices *notices,
                         ebs_python_build *build)
{
    ebs_export exports[EXPORTS] = {[RUNTIME] = {.name = "_PyRuntime"},
                                   [CODE_TYPE] = {.name = "PyCode_Type"},
                                   [EVAL] = {.name = "_PyEval_EvalFrameDefault"},
                                   [VERSION] = {.name = "Py_Version"},
                                   [SINCE_3_10] = {.name = "PyAIter_Check"}};
    if (strstr(image->path, "/libpypy"))
        return refuse(image, notices, "PyPy");
    ebs_find_exports(image, exports, EXPORTS);
    if (!exports[EVAL].address) /* a launcher, whose libpython comes later */
        return false;

    /* Py_Version came with 3.11. */
    uint32_t number = exports[SINCE_3_10].address ? 0x030a0000 : 0;
    ebs_read_export(image, &exports[VERSION], &number, sizeof number);
    const version *row = versions;
    while (row < versions + G_N_ELEMENTS(versions) && (0x300 | row->minor) != number >> 16)
        row++;
    if (row == versions + G_N_ELEMENTS(versions))
        return refuse(image, notices, "another version of Python");

    *build = (ebs_python_build){.layout = row->layout,
                                .start = image->start,
                                .end = image->end,
                                .eval_start = exports[EVAL].address,
                                .eval_end = exports[EVAL].address + exports[EVAL].size,
                                .runtime = exports[RUNTIME].address,
                                .code_type = exports[CODE_TYPE].address};
    uint64_t table[TABLE_WORDS] = {0};
    if (row->published && !(ebs_read_export(image, &exports[RUNTIME], table, sizeof table) &&
                            take_published(&build->layout, table)))
        return refuse(image, notices, "a Python that does not publish its offsets");
    return !table[FREE_THREADED] || refuse(image, notices, "a free-threaded Python");
}
