#include "export/sqlite/database.h"

#include "export/sqlite/fd_vfs.h"

/* Starting a statement costs more than adding a row, so rows go in together. */
enum {
    CELLS_AT_ONCE = 960
};

typedef struct {
    const char *table;
    size_t columns;
    size_t count;
    sqlite3_stmt *insert_full;          /* for as many rows as `cells` holds */
    ebs_sql_value cells[CELLS_AT_ONCE]; /* owns their texts */
} pending_rows;

struct ebs_database {
    ebs_fd_vfs vfs;
    sqlite3 *connection;
    GPtrArray *pending; /* of pending_rows */
    ebs_error *failure;
};

static bool check(ebs_database *database, int status)
{
    if (database->failure || status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
        return !database->failure;
    if (database->vfs.errnum)
        database->failure = ebs_error_errno(database->vfs.errnum, "cannot write the database");
    else if (status == SQLITE_FULL || status == SQLITE_CANTOPEN || status == SQLITE_IOERR)
        database->failure =
            ebs_error_failed("cannot write a temporary file (%s); set TMPDIR to a folder with room",
                             sqlite3_errstr(status));
    else
        database->failure = ebs_error_failed("SQLite: %s", sqlite3_errmsg(database->connection));
    return false;
}

ebs_database *ebs_database_new(int fd)
{
    ebs_database *database = g_new0(ebs_database, 1);
    database->pending = g_ptr_array_new_with_free_func(g_free);
    ebs_fd_vfs_register(&database->vfs, fd);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    check(database, sqlite3_open_v2(fd < 0 ? "" : "/ebs-export", &database->connection, flags,
                                    database->vfs.base.zName));
    ebs_database_run(database, "PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE;"
                               "PRAGMA cache_size = -8000; BEGIN");
    return database;
}

static sqlite3_stmt *prepare(ebs_database *database, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (!database->failure)
        check(database, sqlite3_prepare_v2(database->connection, sql, -1, &statement, NULL));
    return statement;
}

bool ebs_database_step(ebs_database *database, sqlite3_stmt *statement)
{
    if (database->failure)
        return false;
    int status = sqlite3_step(statement);
    if (check(database, status) && status == SQLITE_ROW)
        return true;
    sqlite3_reset(statement);
    return false;
}

/* Hands over the cell's text. */
static void bind(sqlite3_stmt *statement, int position, const ebs_sql_value *cell)
{
    if (cell->type == SQLITE_INTEGER)
        sqlite3_bind_int64(statement, position, cell->integer);
    else if (cell->type == SQLITE_FLOAT)
        sqlite3_bind_double(statement, position, cell->real);
    else if (cell->type == SQLITE_TEXT && cell->text)
        sqlite3_bind_text(statement, position, cell->text, -1, g_free);
    else
        sqlite3_bind_null(statement, position);
}

static sqlite3_stmt *prepare_insert(ebs_database *database, const pending_rows *rows)
{
    /* Under the default, ABORT, SQLite would journal each statement in order to undo it. */
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "INSERT OR FAIL INTO %s VALUES (?", rows->table);
    for (size_t i = 1; i < rows->count; i++)
        g_string_append(sql, i % rows->columns ? ",?" : "),(?");
    return prepare(database, g_string_append_c(sql, ')')->str);
}

static void insert_pending(ebs_database *database, pending_rows *rows, sqlite3_stmt *statement)
{
    for (size_t i = 0; i < rows->count; i++)
        if (statement)
            bind(statement, (int)i + 1, &rows->cells[i]);
        else if (rows->cells[i].type == SQLITE_TEXT)
            g_free((char *)rows->cells[i].text);
    rows->count = 0;
    ebs_database_step(database, statement);
}

static void flush_table(void *pending, void *database)
{
    pending_rows *rows = pending;
    if (rows->count)
        insert_pending(database, rows, prepare_insert(database, rows));
}

static pending_rows *pending_for(ebs_database *database, const char *table, size_t columns)
{
    for (guint i = 0; i < database->pending->len; i++)
        if (((pending_rows *)database->pending->pdata[i])->table == table)
            return database->pending->pdata[i];
    pending_rows *rows = g_new0(pending_rows, 1);
    rows->table = table;
    rows->columns = columns;
    g_ptr_array_add(database->pending, rows);
    return rows;
}

void ebs_database_insert(ebs_database *database, const char *table, const ebs_sql_value *cells,
                         size_t count)
{
    pending_rows *rows = pending_for(database, table, count);
    for (size_t i = 0; i < count; i++) {
        ebs_sql_value *cell = &rows->cells[rows->count++];
        *cell = cells[i];
        if (cell->type == SQLITE_TEXT && cell->text)
            cell->text = g_utf8_make_valid(cell->text, -1);
    }
    if (rows->count + count <= CELLS_AT_ONCE)
        return;
    if (!rows->insert_full)
        rows->insert_full = prepare_insert(database, rows);
    insert_pending(database, rows, rows->insert_full);
}

void ebs_database_run(ebs_database *database, const char *sql)
{
    g_ptr_array_foreach(database->pending, flush_table, database);
    if (!database->failure)
        check(database, sqlite3_exec(database->connection, sql, NULL, NULL, NULL));
}

sqlite3_stmt *ebs_database_query(ebs_database *database, const char *sql)
{
    g_ptr_array_foreach(database->pending, flush_table, database);
    return prepare(database, sql);
}

ebs_error *ebs_database_commit(ebs_database *database)
{
    ebs_database_run(database, "COMMIT");
    return g_steal_pointer(&database->failure);
}

void ebs_database_free(ebs_database *database)
{
    g_ptr_array_foreach(database->pending, flush_table, database);
    g_ptr_array_unref(database->pending);
    for (sqlite3_stmt *statement;
         database->connection && (statement = sqlite3_next_stmt(database->connection, NULL));)
        sqlite3_finalize(statement);
    sqlite3_close(database->connection);
    sqlite3_vfs_unregister(&database->vfs.base);
    g_clear_pointer(&database->failure, ebs_error_free);
    g_free(database);
}
