#include "runtime/hotspot/threads.h"

/* The tables do not describe Java objects, so each one that is used is checked by its class. */
enum {
    OBJECT_CLASS = 8,
    FIRST_FIELD = 12,
    FIELD_SIZE = 4,
    THREAD_FIELDS = 32, /* java.lang.Thread has one String among its first: the name */
    STRING_CODER = 16,
    STRING_FIELDS = 3,
    ARRAY_LENGTH = 12,
    ARRAY_DATA = 16,
    LONGEST_NAME = 256,
    MOST_THREADS = 16384
};

typedef struct {
    const ebs_jvm *jvm;
    uint32_t string_class; /* 0 until one has been met, like the next two */
    uint32_t bytes_class;
    uint64_t name_field;
} naming;

static uint64_t expand(const ebs_jvm *jvm, uint32_t compressed, uint64_t base, uint64_t shift)
{
    return ebs_jvm_word(jvm, base) + ((uint64_t)compressed << ebs_jvm_int(jvm, shift) % 32);
}

/* The object that a field refers to, if it is of the named class; else 0. */
static uint64_t object_in(const ebs_jvm *jvm, uint64_t field, const char *class_name,
                          uint32_t *known_class)
{
    uint32_t reference = ebs_jvm_int(jvm, field);
    uint64_t object = reference ? expand(jvm, reference, jvm->at.oop_base, jvm->at.oop_shift) : 0;
    uint32_t class = ebs_jvm_int(jvm, object + OBJECT_CLASS);
    if (class && !*known_class) {
        uint64_t address = expand(jvm, class, jvm->at.class_base, jvm->at.class_shift);
        g_autofree char *name =
            ebs_jvm_symbol(jvm, ebs_jvm_word(jvm, address + jvm->at.class_name));
        *known_class = g_strcmp0(name, class_name) == 0 ? class : 0;
    }
    return class && class == *known_class ? object : 0;
}

static char *read_string(naming *self, uint64_t string)
{
    const ebs_jvm *jvm = self->jvm;
    uint64_t bytes = object_in(jvm, string + FIRST_FIELD + (STRING_FIELDS - 1) * FIELD_SIZE, "[B",
                               &self->bytes_class);
    size_t size = bytes ? MIN(ebs_jvm_int(jvm, bytes + ARRAY_LENGTH), LONGEST_NAME) : 0;
    char text[LONGEST_NAME];
    if (!size || !ebs_memory_read(jvm->context->memory, bytes + ARRAY_DATA, text, size))
        return NULL;
    bool is_wide = ebs_jvm_byte(jvm, string + STRING_CODER);
    return g_convert(text, (gssize)size, "UTF-8", is_wide ? "UTF-16LE" : "ISO-8859-1", NULL, NULL,
                     NULL);
}

static char *read_name(naming *self, uint64_t thread)
{
    const ebs_jvm *jvm = self->jvm;
    uint64_t object = ebs_jvm_word(jvm, ebs_jvm_word(jvm, thread + jvm->at.thread_object));
    for (uint64_t i = 0; object && i < (self->name_field ? 1 : THREAD_FIELDS); i++) {
        uint64_t field = self->name_field ?: FIRST_FIELD + i * FIELD_SIZE;
        uint64_t string = object_in(jvm, object + field, "java/lang/String", &self->string_class);
        if (string) {
            self->name_field = field;
            return read_string(self, string);
        }
    }
    return NULL;
}

void ebs_jvm_name_threads(const ebs_jvm *jvm, ebs_thread_name_visitor visit, void *context)
{
    naming self = {.jvm = jvm};
    uint64_t list = ebs_jvm_word(jvm, jvm->at.thread_list);
    uint64_t threads = ebs_jvm_word(jvm, list + jvm->at.list_threads);
    uint64_t count = MIN(ebs_jvm_int(jvm, list + jvm->at.list_length), MOST_THREADS);
    /* The first thread is the plainest, so if it has no name, objects have another layout. */
    for (uint64_t i = 0; i < count && (!i || self.name_field); i++) {
        uint64_t thread = ebs_jvm_word(jvm, threads + i * sizeof thread);
        g_autofree char *name = read_name(&self, thread);
        uint64_t os_thread = ebs_jvm_word(jvm, thread + jvm->at.thread_os);
        /* The main thread takes this name for its last moments. */
        if (name && !g_str_equal(name, "DestroyJavaVM"))
            visit(context, (pid_t)ebs_jvm_int(jvm, os_thread + jvm->at.os_tid), name);
    }
}
