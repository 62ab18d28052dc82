/* The switches chunk, and the states chunk, which repeats each live thread's last transitions. */
#include "base/each.h"
#include "result/records.h"

enum {
    KINDS,
    THREADS,
    CPUS,
    OTHERS,
    STACKS,
    STEPS_LOW,
    STEPS_HIGH,
    WAKER_STACKS, /* these and those after are trimmed */
    UNINTERRUPTIBLE,
    ADDRESSES,
    HOLDERS
};

/* States are written once the transitions since the last ones outnumber the live threads by this
 * much, so that they stay a small part of the file however many threads sleep. */
enum {
    TRANSITIONS_PER_STATE = 16,
    FEWEST_TRANSITIONS = 4096
};

typedef struct {
    ebs_transition entered;
    ebs_transition woken;
    bool was_woken;
} thread_state;

struct ebs_switches_encoder {
    bool has_waker_stacks;
    bool has_wait_addresses;
    GHashTable *threads; /* thread ID to thread_state */
    size_t since_states;
    int64_t latest_ns;
};

ebs_switches_encoder *ebs_switches_encoder_new(const ebs_setup *setup)
{
    ebs_switches_encoder *encoder = g_new0(ebs_switches_encoder, 1);
    encoder->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    encoder->has_waker_stacks = setup->has_waker_stacks;
    encoder->has_wait_addresses = setup->has_wait_addresses;
    return encoder;
}

void ebs_switches_encoder_free(ebs_switches_encoder *encoder)
{
    g_hash_table_unref(encoder->threads);
    g_free(encoder);
}

static bool has_other(uint8_t kind)
{
    return kind >= EBS_PREEMPTED && kind <= EBS_WOKEN;
}

static bool has_stack(uint8_t kind)
{
    return kind == EBS_PREEMPTED || kind == EBS_BLOCKED || kind == EBS_FOUND_PREEMPTED ||
           kind == EBS_FOUND_WAITING;
}

static bool begins_wait(uint8_t kind)
{
    return kind == EBS_BLOCKED || kind == EBS_FOUND_WAITING;
}

static void put_transition(ebs_column *columns, const ebs_transition *transition, int64_t *ticks)
{
    ebs_put_byte(&columns[KINDS], transition->kind);
    ebs_put(&columns[THREADS], transition->thread);
    ebs_put(&columns[CPUS], (uint64_t)(transition->cpu + 1));
    if (has_other(transition->kind))
        ebs_put_id(&columns[OTHERS], transition->other);
    if (has_stack(transition->kind))
        ebs_put_id(&columns[STACKS], transition->stack);
    if (transition->kind == EBS_WOKEN)
        ebs_put(&columns[WAKER_STACKS], (uint32_t)(transition->stack + 1));
    if (begins_wait(transition->kind)) {
        ebs_put(&columns[UNINTERRUPTIBLE], transition->uninterruptible);
        ebs_put(&columns[ADDRESSES], transition->address);
    }
    if (transition->kind == EBS_FOUND_WAITING)
        ebs_put(&columns[HOLDERS], ebs_is_thread_id(transition->other) ? transition->other + 1 : 0);
    ebs_put_step(&columns[STEPS_LOW], transition->time_ns / EBS_TICK - *ticks);
    *ticks = transition->time_ns / EBS_TICK;
}

static void add_chunk(ebs_packer *packer, ebs_chunk_kind kind, int64_t first_ns, int64_t last_ns)
{
    for (int column = WAKER_STACKS; column <= HOLDERS; column++)
        ebs_column_trim(&packer->columns[column]);
    ebs_packer_add_chunk(packer, kind, first_ns, last_ns);
}

static void remember(ebs_switches_encoder *encoder, const ebs_transition *transition)
{
    void *key = GUINT_TO_POINTER(transition->thread);
    if (transition->kind == EBS_EXITED || transition->kind == EBS_LEFT_RECORD) {
        g_hash_table_remove(encoder->threads, key);
        return;
    }
    thread_state *state = g_hash_table_lookup(encoder->threads, key);
    if (transition->kind == EBS_WOKEN) {
        if (state && !state->was_woken && begins_wait(state->entered.kind)) {
            state->woken = *transition;
            state->was_woken = true;
        }
        return;
    }
    if (!state)
        g_hash_table_insert(encoder->threads, key, state = g_new0(thread_state, 1));
    /* A wake-up belongs to the wait and to the run that follows it. */
    state->was_woken &=
        transition->kind == EBS_SWITCHED_IN && state->entered.kind != EBS_SWITCHED_IN;
    state->entered = *transition;
}

void ebs_switches_move_stacks(ebs_switches_encoder *encoder,
                              uint32_t (*move)(void *context, uint32_t stack), void *context)
{
    EBS_EACH_VALUE(thread_state, state, encoder->threads) {
        state->entered.stack = move(context, state->entered.stack);
        if (state->was_woken)
            state->woken.stack = move(context, state->woken.stack);
    }
}

bool ebs_switches_has_thread(const ebs_switches_encoder *encoder, uint32_t thread)
{
    return g_hash_table_contains(encoder->threads, GUINT_TO_POINTER(thread));
}

void ebs_switches_encode_states(ebs_switches_encoder *encoder, ebs_packer *packer)
{
    encoder->since_states = 0;
    if (!g_hash_table_size(encoder->threads))
        return;
    int64_t ticks = 0;
    EBS_EACH_VALUE(const thread_state, state, encoder->threads) {
        bool running = state->entered.kind == EBS_SWITCHED_IN;
        if (state->was_woken && running)
            put_transition(packer->columns, &state->woken, &ticks);
        put_transition(packer->columns, &state->entered, &ticks);
        if (state->was_woken && !running)
            put_transition(packer->columns, &state->woken, &ticks);
    }
    add_chunk(packer, EBS_CHUNK_STATES, encoder->latest_ns, encoder->latest_ns);
}

/* With the file's IDs, and without what the setup does not announce. */
static ebs_transition as_stored(const ebs_switches_encoder *encoder, const ebs_id_shift *shift,
                                ebs_transition transition)
{
    bool keeps_stack =
        transition.kind == EBS_WOKEN ? encoder->has_waker_stacks : has_stack(transition.kind);
    transition.stack = keeps_stack ? ebs_shift_stack(shift, transition.stack) : EBS_NONE;
    if (!encoder->has_wait_addresses) {
        transition.address = 0;
        if (transition.kind == EBS_FOUND_WAITING)
            transition.other = EBS_NONE;
    }
    return transition;
}

void ebs_switches_encode(ebs_switches_encoder *encoder, const GArray *transitions,
                         const ebs_id_shift *shift, ebs_packer *packer)
{
    if (encoder->since_states >=
        FEWEST_TRANSITIONS + (size_t)g_hash_table_size(encoder->threads) * TRANSITIONS_PER_STATE)
        ebs_switches_encode_states(encoder, packer);
    int64_t ticks = 0, first = INT64_MAX, last = 0;
    EBS_EACH(const ebs_transition, given, transitions) {
        ebs_transition transition = as_stored(encoder, shift, *given);
        put_transition(packer->columns, &transition, &ticks);
        remember(encoder, &transition);
        first = MIN(first, ticks);
        last = MAX(last, ticks);
    }
    add_chunk(packer, EBS_CHUNK_SWITCHES, first * EBS_TICK, last * EBS_TICK);
    encoder->latest_ns = MAX(encoder->latest_ns, last * EBS_TICK);
    encoder->since_states += transitions->len;
}

static bool is_sound(const ebs_result *result, const ebs_transition *transition)
{
    bool needs_cpu = transition->kind <= EBS_BLOCKED || transition->kind == EBS_FOUND_RUNNING;
    return transition->kind < EBS_TRANSITION_KINDS && transition->thread != EBS_NONE &&
           ((transition->cpu < 0 && !needs_cpu) ||
            ebs_file_has_cpu(result, result->file->online, transition->cpu)) &&
           (transition->stack == EBS_NONE ||
            (transition->stack >= EBS_ROOT_COUNT && transition->stack < result->stacks->len));
}

static void get_details(const ebs_result *result, ebs_cursor *columns, ebs_transition *transition)
{
    uint8_t kind = transition->kind;
    if (has_other(kind))
        transition->other = ebs_get_thread(result, &columns[OTHERS]);
    if (has_stack(kind))
        transition->stack = ebs_get_id(&columns[STACKS], EBS_OTHER_NAMESPACE);
    if (kind == EBS_WOKEN)
        transition->stack = (uint32_t)ebs_get_trimmed(&columns[WAKER_STACKS]) - 1;
    if (result->file->without_stacks)
        transition->stack = EBS_NONE;
    if (begins_wait(kind)) {
        transition->uninterruptible = ebs_get_trimmed(&columns[UNINTERRUPTIBLE]);
        transition->address = ebs_get_trimmed(&columns[ADDRESSES]);
    }
    if (kind == EBS_FOUND_WAITING) {
        uint64_t holder = ebs_get_trimmed(&columns[HOLDERS]);
        transition->other = holder ? ebs_file_thread(result, holder - 1) : EBS_NONE;
    }
}

bool ebs_switches_decode(const ebs_result *result, const ebs_chunk *chunk, ebs_unpacker *unpacker,
                         GArray *transitions)
{
    if (!ebs_unpacker_open(unpacker, result->file->input, chunk))
        return false;
    ebs_cursor *columns = unpacker->columns;
    size_t count = (size_t)(columns[KINDS].end - columns[KINDS].next);
    if (count > (size_t)(columns[THREADS].end - columns[THREADS].next) ||
        count > 8 * EBS_BATCH_LIMIT)
        return false;
    g_array_set_size(transitions, (guint)count);
    int64_t ticks = 0, most_ticks = chunk->last_ns / EBS_TICK;
    for (size_t i = 0; i < count; i++) {
        ebs_transition *transition = &g_array_index(transitions, ebs_transition, i);
        *transition =
            (ebs_transition){.thread = ebs_file_thread(result, ebs_get(&columns[THREADS])),
                             .other = EBS_NONE,
                             .stack = EBS_NONE,
                             .kind = ebs_get_byte(&columns[KINDS])};
        transition->cpu = (int16_t)((int)ebs_get_below(&columns[CPUS], EBS_MAX_CPUS + 1) - 1);
        get_details(result, columns, transition);
        ebs_get_step(&columns[STEPS_LOW], &ticks, most_ticks);
        transition->time_ns = ticks * EBS_TICK;
        if (!is_sound(result, transition))
            return false;
    }
    return !unpacker->broken;
}
