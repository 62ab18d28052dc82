/* Fills an SQLite database once. The first failure is kept, and makes later calls do nothing. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

typedef struct ebs_database ebs_database;

/* Borrows `fd`, an empty file. With -1 the database is scratch space, in SQLite's temporary folder
 * once it outgrows its cache. */
ebs_database *ebs_database_new(int fd);
void ebs_database_free(ebs_database *database);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_database, ebs_database_free)

void ebs_database_run(ebs_database *database, const char *sql);

/* The statement belongs to the database. */
sqlite3_stmt *ebs_database_query(ebs_database *database, const char *sql);

/* True if there is another row. */
bool ebs_database_step(ebs_database *database, sqlite3_stmt *statement);

typedef struct {
    int type; /* SQLITE_INTEGER, SQLITE_FLOAT, SQLITE_TEXT or SQLITE_NULL */
    union {
        int64_t integer;
        double real;
        const char *text;
    };
} ebs_sql_value;

#define EBS_INT(value) ((ebs_sql_value){.type = SQLITE_INTEGER, .integer = (int64_t)(value)})
#define EBS_INT_IF(known, value) ((known) ? EBS_INT(value) : (ebs_sql_value){.type = SQLITE_NULL})
#define EBS_REAL(value) ((ebs_sql_value){.type = SQLITE_FLOAT, .real = (value)})
/* NULL is SQL's NULL. Broken UTF-8 is mended. */
#define EBS_TEXT(value) ((ebs_sql_value){.type = SQLITE_TEXT, .text = (value)})

/* `table` is a string constant. */
void ebs_database_insert(ebs_database *database, const char *table, const ebs_sql_value *cells,
                         size_t count);

#define EBS_INSERT(database, table, ...)                                                           \
    do {                                                                                           \
        const ebs_sql_value row_cells[] = {__VA_ARGS__};                                           \
        ebs_database_insert(database, table, row_cells, G_N_ELEMENTS(row_cells));                  \
    } while (0)

/* Writes everything out, and gives the first failure. */
ebs_error *ebs_database_commit(ebs_database *database);
