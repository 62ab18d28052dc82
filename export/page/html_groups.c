/* The page cannot tell a weight's region, data, waker or row of `ebs waits` from its thread and
 * stack. So for each such key the weights are written again, with their labels. Where they are too
 * many, runs of one thread and label are summed, which keeps the totals but loses stacks and CPUs.
 */
#include "analysis/profile/ledger.h"
#include "analysis/waits/sums.h"
#include "base/each.h"
#include "export/page/html_analyses.h"

enum {
    MOST_ROWS = 200000, /* about, for one key and event */
    MOST_LABELS = 50000,
    MOST_VALUES = 1 << 18
};

/* In the order of ROWS in viewer/groups.js. */
typedef struct {
    int64_t time, length, weight, count, thread, cpu, state, node, label;
} labelled_row;

typedef struct {
    const ebs_key *key; /* NULL for the rows of `ebs waits` */
    const char *name;
    json_t *labels;
    GHashTable *label_ids;   /* from a label as JSON to its place plus 1 */
    ebs_html_table **tables; /* by event; NULL where the key says nothing of it */
    json_t *is_summed;       /* by event */
} key_writer;

struct ebs_html_groups {
    FILE *out;
    const GArray *events;
    ebs_waits_request request;
    ebs_waits waits;
    GArray *keys; /* of key_writer */
};

/* One key and event in one result. */
typedef struct {
    key_writer *writer;
    const ebs_html_result *part;
    ebs_html_table *table;
    ebs_key_context context;
    bool lasts; /* a weight that is not a sample's is a stretch of time */
    uint64_t count;
    double sum;
    uint64_t per_row;
    ebs_ledger *values; /* numbers the key's values in the segment at hand */
    GArray *value_labels;
    ebs_ledger *runs; /* numbers each thread, state and label */
    GArray *open;     /* of labelled_row, by that number */
} scan;

static bool applies(const ebs_key *key, const char *event)
{
    const ebs_measure *derived = ebs_derived_measure(event);
    if (!key)
        return g_str_equal(event, EBS_EVENT_OFF_CPU);
    if (key->bit == EBS_BY_WAKER)
        return g_str_equal(event, EBS_EVENT_OFF_CPU) || g_str_equal(event, EBS_EVENT_SWITCHES);
    return !derived || !derived->from_switches || (key->bit == EBS_BY_REGION && derived->on_page);
}

static void add_key(ebs_html_groups *groups, const ebs_key *key, const char *name)
{
    key_writer writer = {key,
                         name,
                         json_array(),
                         g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL),
                         g_new0(ebs_html_table *, groups->events->len + 1),
                         json_array()};
    for (guint i = 0; i < groups->events->len; i++) {
        bool has_table = applies(key, g_array_index(groups->events, ebs_export_event, i).name);
        g_autofree char *table = g_strdup_printf("%s-%u", name, i);
        if (has_table)
            writer.tables[i] =
                ebs_html_table_new(groups->out, table, sizeof(labelled_row) / sizeof(int64_t));
        json_array_append_new(writer.is_summed, has_table ? json_false() : json_null());
    }
    g_array_append_val(groups->keys, writer);
}

static ebs_error *find_regions(ebs_selection *selection, bool *found)
{
    for (size_t i = 0; i < ebs_selection_count(selection) && !*found; i++) {
        g_autoptr(ebs_view) view = NULL;
        EBS_TRY(ebs_selection_open(selection, i, &view));
        *found = ebs_view_regions_index(view->regions, view->result)->names->len > 0;
    }
    return NULL;
}

static ebs_error *add_waits(ebs_html_groups *groups, ebs_selection *selection)
{
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        const ebs_setup *setup = ebs_selection_setup(selection, i);
        g_autoptr(ebs_error) stackless = ebs_check_measure_stacks(setup, "", EBS_EVENT_OFF_CPU);
        if (stackless || !setup->has_switches)
            return NULL;
    }
    EBS_TRY(ebs_waits_find(selection, &groups->request, &groups->waits));
    add_key(groups, NULL, "wait");
    return NULL;
}

ebs_error *ebs_html_groups_new(FILE *out, const ebs_export_request *request, const GArray *events,
                               ebs_html_groups **groups)
{
    *groups = g_new(ebs_html_groups, 1);
    **groups =
        (ebs_html_groups){.out = out,
                          .events = events,
                          .request = {.locator = request->locator, .filter = request->stack_filter},
                          .keys = g_array_new(FALSE, FALSE, sizeof(key_writer))};
    EBS_TRY(add_waits(*groups, request->selection));
    EBS_EACH_KEY(key, ~(ebs_key_set)EBS_BY_REGION) {
        g_autoptr(ebs_error) lacking = ebs_keys_check(key->bit, request->selection);
        if (key->value && !key->on_page && !lacking)
            add_key(*groups, key, key->name);
    }
    bool has_regions = false;
    EBS_TRY(find_regions(request->selection, &has_regions));
    EBS_EACH_KEY(key, has_regions ? EBS_BY_REGION : 0)
        add_key(*groups, key, key->name);
    return NULL;
}

/* The cells that a report's table would start with. */
static json_t *cells_of(const scan *self, const ebs_weight *weight)
{
    ebs_label label = EBS_BLANK_LABEL;
    self->writer->key->label(&self->context, weight, &label);
    json_t *cells = json_array();
    for (const ebs_key_column *column = self->writer->key->columns; column->name; column++) {
        bool is_text = column->kind == EBS_COLUMN_TEXT;
        int32_t number = is_text ? -1 : label.number[column->field];
        g_autofree char *numbered =
            number < 0 ? NULL : g_strdup_printf("%s %d", column->name, number);
        const char *text = is_text ? label.text[column->field] : numbered;
        if (column->in_table)
            json_array_append_new(cells, ebs_html_text(text
                                                           ?: json_array_size(cells) ? ""
                                                                                     : "[none]"));
    }
    return cells;
}

/* Takes `cells`. */
static uint32_t intern_label(key_writer *writer, json_t *cells)
{
    char *text = json_dumps(cells, JSON_COMPACT);
    size_t count = json_array_size(writer->labels);
    size_t known = GPOINTER_TO_SIZE(g_hash_table_lookup(writer->label_ids, text));
    if (!known && count < MOST_LABELS) {
        json_array_append_new(writer->labels, cells);
        g_hash_table_insert(writer->label_ids, text, GSIZE_TO_POINTER(count + 1));
        return (uint32_t)count;
    }
    if (!known && count == MOST_LABELS)
        json_array_append_new(writer->labels, json_pack("[s]", "[too many to name]"));
    free(text);
    json_decref(cells);
    return known ? (uint32_t)known - 1 : MOST_LABELS;
}

static void forget_values(void *context)
{
    scan *self = context;
    ebs_ledger_empty(self->values);
    g_array_set_size(self->value_labels, 0);
}

static void put_run(const scan *self, labelled_row *run)
{
    if (run->count)
        ebs_html_table_add(self->table, (const int64_t *)run);
    run->count = 0;
}

static void add_to_run(const scan *self, const labelled_row *row)
{
    uint32_t id = ebs_ledger_node(self->runs, (uint32_t)row->thread,
                                  (uint32_t)(row->label * EBS_SPAN_KINDS + row->state));
    g_array_set_size(self->open, self->runs->count);
    labelled_row *run = &g_array_index(self->open, labelled_row, id);
    if (!run->count) {
        *run = *row;
    } else {
        int64_t end = MAX(run->time + run->length, row->time + row->length);
        run->time = MIN(run->time, row->time);
        run->length = end - run->time;
        run->weight = (int64_t)((uint64_t)run->weight + (uint64_t)row->weight);
        run->count++;
    }
    /* A run ends at a share of the weight too, so that a long wait keeps its place in time. */
    if ((uint64_t)run->count == self->per_row ||
        (double)run->weight * (double)self->count >= self->sum * (double)self->per_row)
        put_run(self, run);
}

static void add_labelled(void *context, const ebs_weight *weight, uint32_t label)
{
    const scan *self = context;
    const ebs_html_result *part = self->part;
    labelled_row row = {.time = weight->time_ns + part->view->offset_ns,
                        .length = self->lasts && !weight->sample ? (int64_t)weight->weight : 0,
                        .weight = (int64_t)weight->weight,
                        .count = 1,
                        .thread = (int64_t)part->first_thread + weight->thread,
                        .state = weight->state,
                        .label = label};
    if (self->per_row > 1) {
        add_to_run(self, &row);
        return;
    }
    row.cpu = weight->cpu;
    row.node = ebs_html_node(part->stacks, weight->stack, weight->state);
    put_run(self, &row);
}

static void add_weight(void *context, const ebs_weight *weight)
{
    scan *self = context;
    if (!ebs_html_stacks_keep(self->part->stacks, weight))
        return;
    if (self->values->count == MOST_VALUES)
        forget_values(self);
    uint64_t value = self->writer->key->value(&self->context, weight);
    uint32_t id = ebs_ledger_node(self->values, (uint32_t)(value >> 32), (uint32_t)value);
    if (id == self->value_labels->len) {
        uint32_t label = intern_label(self->writer, cells_of(self, weight));
        g_array_append_val(self->value_labels, label);
    }
    add_labelled(self, weight, g_array_index(self->value_labels, uint32_t, id));
}

static void count_weight(void *context, const ebs_weight *weight)
{
    scan *self = context;
    self->count++;
    self->sum += (double)weight->weight;
}

static void add_event(ebs_html_groups *groups, scan self, guint index)
{
    const ebs_view *view = self.part->view;
    const ebs_export_event *event = &g_array_index(groups->events, ebs_export_event, index);
    ebs_view_scan_weights(view, event->name, count_weight, &self);
    uint64_t room = MOST_ROWS / ebs_selection_count(view->selection) + 1;
    /* Summed rows give estimates however many they are, so a tenth of the room is enough. */
    self.per_row = self.count > room ? 10 * self.count / room : 1;
    if (self.per_row > 1)
        json_array_set_new(self.writer->is_summed, index, json_true());

    g_autoptr(ebs_ledger) values = ebs_ledger_new(0), runs = ebs_ledger_new(0);
    g_autoptr(GArray) value_labels = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) open = g_array_new(FALSE, TRUE, sizeof(labelled_row));
    self.table = self.writer->tables[index];
    self.lasts = event->is_time;
    self.values = values;
    self.value_labels = value_labels;
    self.runs = runs;
    self.open = open;
    g_autoptr(ebs_segment_watch) watch G_GNUC_UNUSED =
        ebs_result_watch_segments(view->result, forget_values, &self);
    if (self.writer->key)
        ebs_view_scan_weights(view, event->name, add_weight, &self);
    else
        ebs_view_scan_waits(view, self.part->first_thread, &groups->request, &groups->waits,
                            add_labelled, &self);
    EBS_EACH(labelled_row, run, open)
        put_run(&self, run);
}

void ebs_html_add_groups(ebs_html_groups *groups, const ebs_html_result *part)
{
    EBS_EACH(key_writer, writer, groups->keys) {
        const ebs_key *key = writer->key;
        scan self = {writer, part, .context = {part->view, groups->request.locator, NULL}};
        self.context.state = key && key->open ? key->open(&self.context) : NULL;
        for (guint i = 0; i < groups->events->len; i++)
            if (writer->tables[i])
                add_event(groups, self, i);
        if (key && key->close)
            key->close(self.context.state);
    }
}

static json_t *describe_waits(const ebs_waits *waits)
{
    json_t *rows = json_array(), *stuck = json_array();
    EBS_EACH(const ebs_wait_row, row, waits->rows)
        json_array_append_new(rows, json_pack("{si so so ss so so so so sI sb}", "id", row->id,
                                              "function", ebs_html_text(row->function), "module",
                                              ebs_html_text(row->module ?: ""), "kind",
                                              ebs_wait_kind_names[row->kind], "object",
                                              ebs_html_text(row->object ?: ""), "waker",
                                              ebs_html_text(row->waker_function ?: ""), "callers",
                                              ebs_html_text(row->callers ?: ""), "holder",
                                              ebs_html_text(row->holder ?: ""), "longest",
                                              (json_int_t)row->longest_ns, "idle", row->idle));
    EBS_EACH(const ebs_stuck_thread, thread, waits->stuck)
        json_array_append_new(stuck,
                              json_pack("{so so so}", "thread", ebs_html_text(thread->thread),
                                        "object", ebs_html_text(thread->object), "holder",
                                        ebs_html_text(thread->holder ?: "")));
    return json_pack("{so so so}", "rows", rows, "stuck", stuck, "deadlocks",
                     ebs_html_texts(waits->deadlocks));
}

void ebs_html_groups_free(ebs_html_groups *groups)
{
    EBS_EACH(key_writer, writer, groups->keys) {
        for (guint i = 0; i < groups->events->len; i++)
            g_clear_pointer(&writer->tables[i], ebs_html_table_free);
        if (!writer->key)
            ebs_html_put_json(groups->out, "waits", describe_waits(&groups->waits));
        ebs_html_put_json(groups->out, "group",
                          json_pack("{ss so so}", "key", writer->name, "labels", writer->labels,
                                    "is_summed", writer->is_summed));
        g_hash_table_unref(writer->label_ids);
        g_free(writer->tables);
    }
    g_array_unref(groups->keys);
    ebs_waits_clear(&groups->waits);
    g_free(groups);
}
