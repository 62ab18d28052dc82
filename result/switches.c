/* The switches chunk, and the states chunk, which repeats each live thread's last transitions. */
#include "result/codecs.h"

#include "base/each.h"

enum {
    KINDS,
    THREADS,
    CPUS,
    OTHERS,
    STACKS,
    STEPS_LOW,
    STEPS_HIGH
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
    GHashTable *threads; /* thread ID to thread_state */
    size_t since_states;
    int64_t latest_ns;
};

ebs_switches_encoder *ebs_switches_encoder_new(void)
{
    ebs_switches_encoder *encoder = g_new0(ebs_switches_encoder, 1);
    encoder->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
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

static void put_transition(ebs_column *columns, const ebs_transition *transition, int64_t *ticks)
{
    ebs_put_byte(&columns[KINDS], transition->kind);
    ebs_put(&columns[THREADS], transition->thread);
    ebs_put(&columns[CPUS], (uint64_t)(transition->cpu + 1));
    if (has_other(transition->kind))
        ebs_put_id(&columns[OTHERS], transition->other);
    if (has_stack(transition->kind))
        ebs_put_id(&columns[STACKS], transition->stack);
    ebs_put_step(&columns[STEPS_LOW], transition->time_ns / EBS_TICK - *ticks);
    *ticks = transition->time_ns / EBS_TICK;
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
        if (state && !state->was_woken &&
            (state->entered.kind == EBS_BLOCKED || state->entered.kind == EBS_FOUND_WAITING)) {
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

static void add_states(ebs_switches_encoder *encoder, ebs_packer *packer)
{
    int64_t ticks = 0;
    GHashTableIter threads;
    void *value;
    g_hash_table_iter_init(&threads, encoder->threads);
    while (g_hash_table_iter_next(&threads, NULL, &value)) {
        const thread_state *state = value;
        bool running = state->entered.kind == EBS_SWITCHED_IN;
        if (state->was_woken && running)
            put_transition(packer->columns, &state->woken, &ticks);
        put_transition(packer->columns, &state->entered, &ticks);
        if (state->was_woken && !running)
            put_transition(packer->columns, &state->woken, &ticks);
    }
    ebs_packer_add_chunk(packer, EBS_CHUNK_STATES, encoder->latest_ns, encoder->latest_ns);
    encoder->since_states = 0;
}

void ebs_switches_encode(ebs_switches_encoder *encoder, const GArray *transitions,
                         ebs_packer *packer)
{
    if (encoder->since_states >=
        FEWEST_TRANSITIONS + (size_t)g_hash_table_size(encoder->threads) * TRANSITIONS_PER_STATE)
        add_states(encoder, packer);
    int64_t ticks = 0, first = INT64_MAX, last = 0;
    EBS_EACH(const ebs_transition, transition, transitions) {
        put_transition(packer->columns, transition, &ticks);
        remember(encoder, transition);
        first = MIN(first, ticks);
        last = MAX(last, ticks);
    }
    ebs_packer_add_chunk(packer, EBS_CHUNK_SWITCHES, first * EBS_TICK, last * EBS_TICK);
    encoder->latest_ns = MAX(encoder->latest_ns, last * EBS_TICK);
    encoder->since_states += transitions->len;
}

static bool is_sound(const ebs_result *result, const ebs_transition *transition)
{
    bool needs_cpu = transition->kind <= EBS_BLOCKED || transition->kind == EBS_FOUND_RUNNING;
    return transition->kind < EBS_TRANSITION_KINDS &&
           (transition->cpu < 0 ? !needs_cpu : result->file->online[transition->cpu]) &&
           (transition->stack == EBS_NONE ||
            (transition->stack >= EBS_ROOT_COUNT && transition->stack < result->stacks->len));
}

bool ebs_switches_decode(const ebs_result *result, const ebs_chunk *chunk, ebs_unpacker *unpacker,
                         GArray *transitions)
{
    if (!ebs_unpacker_open(unpacker, result->file->fd, chunk))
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
        uint8_t kind = transition->kind = ebs_get_byte(&columns[KINDS]);
        transition->thread = (uint32_t)ebs_get_below(&columns[THREADS], result->threads->len);
        transition->cpu = (int16_t)((int)ebs_get_below(&columns[CPUS], EBS_MAX_CPUS + 1) - 1);
        transition->other =
            has_other(kind) ? ebs_get_id(&columns[OTHERS], result->threads->len) : EBS_NONE;
        transition->stack =
            has_stack(kind) ? ebs_get_id(&columns[STACKS], result->stacks->len) : EBS_NONE;
        ebs_get_step(&columns[STEPS_LOW], &ticks, most_ticks);
        transition->time_ns = ticks * EBS_TICK;
        if (!is_sound(result, transition))
            return false;
    }
    return !unpacker->broken;
}
