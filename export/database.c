#include "export/database.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct ebs_database {
    /* SQLite opens files by name, and an export has none until it is whole. So the main file goes
     * through a VFS of our own, and temporary ones through the usual. First, for casts. */
    sqlite3_vfs vfs;
    sqlite3_vfs *usual_vfs;
    int fd;
    int errnum;
    sqlite3 *connection;
    GHashTable *statements; /* by the address of their SQL or their table's name */
    ebs_error *failure;
};

typedef struct {
    sqlite3_file base;
    ebs_database *database;
} main_file;

static ebs_database *owner(sqlite3_file *file)
{
    return ((main_file *)file)->database;
}

static int io_failure(sqlite3_file *file)
{
    owner(file)->errnum = errno;
    return SQLITE_IOERR;
}

static int file_read(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset)
{
    memset(bytes, 0, size);
    ssize_t got = pread(owner(file)->fd, bytes, size, offset);
    return got < 0 ? io_failure(file) : got < size ? SQLITE_IOERR_SHORT_READ : SQLITE_OK;
}

static int file_write(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    for (ssize_t done = 0, wrote; done < size; done += wrote) {
        wrote = pwrite(owner(file)->fd, (const char *)bytes + done, size - done, offset + done);
        if (wrote <= 0)
            return io_failure(file);
    }
    return SQLITE_OK;
}

static int file_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    return ftruncate(owner(file)->fd, size) == 0 ? SQLITE_OK : io_failure(file);
}

static int file_size(sqlite3_file *file, sqlite3_int64 *size)
{
    struct stat status;
    if (fstat(owner(file)->fd, &status) != 0)
        return io_failure(file);
    *size = status.st_size;
    return SQLITE_OK;
}

/* Nothing else can see the file, so there is nothing to lock, sync or close. */
static int file_ignore(G_GNUC_UNUSED sqlite3_file *file)
{
    return SQLITE_OK;
}

static int file_ignore_level(sqlite3_file *file, G_GNUC_UNUSED int level)
{
    return file_ignore(file);
}

static int file_reserved(sqlite3_file *file, int *reserved)
{
    *reserved = 0;
    return file_ignore(file);
}

static int file_control(G_GNUC_UNUSED sqlite3_file *file, G_GNUC_UNUSED int operation,
                        G_GNUC_UNUSED void *argument)
{
    return SQLITE_NOTFOUND;
}

static int vfs_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *granted)
{
    static const sqlite3_io_methods methods = {
        .iVersion = 1,
        .xClose = file_ignore,
        .xRead = file_read,
        .xWrite = file_write,
        .xTruncate = file_truncate,
        .xSync = file_ignore_level,
        .xFileSize = file_size,
        .xLock = file_ignore_level,
        .xUnlock = file_ignore_level,
        .xCheckReservedLock = file_reserved,
        .xFileControl = file_control,
        .xDeviceCharacteristics = file_ignore,
    };
    ebs_database *database = (ebs_database *)vfs;
    if (!(flags & SQLITE_OPEN_MAIN_DB))
        return database->usual_vfs->xOpen(database->usual_vfs, name, file, flags, granted);
    *(main_file *)file = (main_file){{&methods}, database};
    if (granted)
        *granted = flags;
    return SQLITE_OK;
}

/* There is no journal left over from another writer. */
static int vfs_access(G_GNUC_UNUSED sqlite3_vfs *vfs, G_GNUC_UNUSED const char *name,
                      G_GNUC_UNUSED int flags, int *exists)
{
    *exists = 0;
    return SQLITE_OK;
}

static bool check(ebs_database *database, int status)
{
    if (database->failure || status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
        return !database->failure;
    if (database->errnum)
        database->failure = ebs_error_errno(database->errnum, "cannot write the database");
    else if (status == SQLITE_FULL || status == SQLITE_CANTOPEN || status == SQLITE_IOERR)
        database->failure =
            ebs_error_failed("cannot write a temporary file (%s); set TMPDIR to a folder with room",
                             sqlite3_errstr(status));
    else
        database->failure = ebs_error_failed("SQLite: %s", sqlite3_errmsg(database->connection));
    return false;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

ebs_database *ebs_database_new(int fd)
{
    ebs_database *database = g_new0(ebs_database, 1);
    database->fd = fd;
    database->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    database->usual_vfs = sqlite3_vfs_find(NULL);
    database->vfs = *database->usual_vfs;
    database->vfs.zName = "ebs-export";
    database->vfs.xOpen = vfs_open;
    database->vfs.xAccess = vfs_access;
    sqlite3_vfs_register(&database->vfs, false);
    check(database,
          sqlite3_open_v2(fd < 0 ? "" : "/ebs-export", &database->connection,
                          SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                          database->vfs.zName));
    ebs_database_run(database, "PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE;"
                               "PRAGMA cache_size = -8000; BEGIN");
    return database;
}

void ebs_database_free(ebs_database *database)
{
    g_hash_table_unref(database->statements);
    sqlite3_close(database->connection);
    sqlite3_vfs_unregister(&database->vfs);
    g_clear_pointer(&database->failure, ebs_error_free);
    g_free(database);
}

void ebs_database_run(ebs_database *database, const char *sql)
{
    if (!database->failure)
        check(database, sqlite3_exec(database->connection, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(ebs_database *database, const void *key, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (check(database, sqlite3_prepare_v2(database->connection, sql, -1, &statement, NULL)))
        g_hash_table_insert(database->statements, (void *)key, statement);
    return statement;
}

sqlite3_stmt *ebs_database_statement(ebs_database *database, const char *sql)
{
    if (database->failure)
        return NULL;
    sqlite3_stmt *statement = g_hash_table_lookup(database->statements, sql);
    return statement ? statement : prepare(database, sql, sql);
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

static void bind(sqlite3_stmt *statement, int position, const ebs_cell *cell)
{
    if (cell->type == SQLITE_INTEGER)
        sqlite3_bind_int64(statement, position, cell->integer);
    else if (cell->type == SQLITE_FLOAT)
        sqlite3_bind_double(statement, position, cell->real);
    else if (cell->type == SQLITE_TEXT && cell->text)
        sqlite3_bind_text(statement, position, g_utf8_make_valid(cell->text, -1), -1, g_free);
    else
        sqlite3_bind_null(statement, position);
}

void ebs_database_insert(ebs_database *database, const char *table, const ebs_cell *cells,
                         size_t count)
{
    if (database->failure)
        return;
    sqlite3_stmt *statement = g_hash_table_lookup(database->statements, table);
    if (!statement) {
        g_autoptr(GString) sql = g_string_new(NULL);
        g_string_printf(sql, "INSERT INTO %s VALUES (?", table);
        for (size_t i = 1; i < count; i++)
            g_string_append(sql, ", ?");
        statement = prepare(database, table, g_string_append_c(sql, ')')->str);
    }
    for (size_t i = 0; statement && i < count; i++)
        bind(statement, (int)i + 1, &cells[i]);
    ebs_database_step(database, statement);
}

ebs_error *ebs_database_commit(ebs_database *database)
{
    ebs_database_run(database, "COMMIT");
    return g_steal_pointer(&database->failure);
}
