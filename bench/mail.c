/* mail and mail-memory: texts of any length. Each step of `mail` fills a new store. */
#include "peer_sqlite.h"
#include "process.h"
#include "workloads.h"
#include "world.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { LETTERS = 200000, BATCH = 1000, SHORTEST = 2, LONGEST = 2000, PROSE_BYTES = 1 << 18 };

PAWL_DEFINE(Mail, (pawl_string, body));

typedef struct post_office {
    bench_venue *venue;
    char *prose; /* each text is a part of it */
    pawl_entity *letters;
} post_office;

static size_t length_of(uint32_t number) {
    return SHORTEST + scramble(number) % (LONGEST - SHORTEST + 1);
}

static const char *text_of(const post_office *self, uint32_t number) {
    return self->prose + scramble(~(uint64_t)number) % (PROSE_BYTES - LONGEST);
}

static void verify_text(const post_office *self, uint32_t number, const void *text, size_t length) {
    if (length != length_of(number) || memcmp(text, text_of(self, number), length) != 0) {
        fail("wrong result: text %u has changed", number);
    }
}

static void *open_office(bench_venue *venue) {
    post_office *self = allocate(1, sizeof *self);
    *self = (post_office){venue, allocate(PROSE_BYTES, 1), allocate(LETTERS, sizeof(pawl_entity))};
    for (uint32_t i = 0; i < PROSE_BYTES; i++) {
        self->prose[i] = "abcdefghijklmnopqrstuvwxyz     ."[scramble(i) % 32];
    }
    return self;
}

static void close_office(void *state) {
    post_office *self = state;
    free(self->prose);
    free(self->letters);
    free(self);
}

static void store_in_pawl(const post_office *self) {
    for (uint32_t first = 0; first < LETTERS; first += BATCH) {
        pawl_txn *txn = NULL;
        check_pawl(pawl_txn_begin(self->venue->db, NULL, &txn));
        for (uint32_t i = first; i < first + BATCH; i++) {
            check_pawl(PAWL_SPAWN(txn, WORLD_ARCHETYPE, &self->letters[i],
                                  PAWL_INITIAL_LIST("Mail.body", text_of(self, i), length_of(i))));
        }
        check_pawl(pawl_txn_commit(txn, NULL));
    }
}

static void read_from_pawl(const post_office *self) {
    for (uint32_t first = 0; first < LETTERS; first += BATCH) {
        pawl_txn *txn = world_begin_reading(self->venue->db);
        for (uint32_t i = first; i < first + BATCH; i++) {
            const void *text = NULL;
            size_t length = 0;
            check_pawl(pawl_txn_get(txn, self->letters[i], "Mail.body", 1, &text, &length));
            verify_text(self, i, text, length);
        }
        check_pawl(pawl_txn_rollback(txn));
    }
}

static void create_world(bench_venue *venue) {
    world_create(venue, &(pawl_component)PAWL_DEFINED(Mail), 1);
}

static void close_world(const post_office *self) {
    world_reopen(self->venue, LETTERS);
    read_from_pawl(self);
    world_close(self->venue);
    remove_tree(self->venue->path);
}

static lap step_pawl(void *state) {
    const post_office *self = state;
    create_world(self->venue);
    const int64_t start = now_ns();
    store_in_pawl(self);
    read_from_pawl(self);
    const lap done = lap_since(start, LETTERS);
    close_world(self);
    return done;
}

static void store_in_sqlite(const post_office *self, sqlite3 *db) {
    sqlite3_stmt *insert = sqlite_prepare(db, "INSERT INTO mail VALUES (?, ?)");
    for (uint32_t first = 0; first < LETTERS; first += BATCH) {
        sqlite_execute(db, "BEGIN");
        for (uint32_t i = first; i < first + BATCH; i++) {
            check_sqlite(sqlite3_bind_int64(insert, 1, i));
            check_sqlite(
                sqlite3_bind_text(insert, 2, text_of(self, i), (int)length_of(i), SQLITE_STATIC));
            sqlite_run(insert);
        }
        sqlite_execute(db, "COMMIT");
    }
}

static void read_from_sqlite(const post_office *self, sqlite3 *db) {
    sqlite3_stmt *select = sqlite_prepare(db, "SELECT body FROM mail WHERE id = ?");
    for (uint32_t first = 0; first < LETTERS; first += BATCH) {
        sqlite_execute(db, "BEGIN");
        for (uint32_t i = first; i < first + BATCH; i++) {
            check_sqlite(sqlite3_bind_int64(select, 1, i));
            verify_equal("SQLite's count of rows", sqlite_next(select), 1);
            const void *text = sqlite3_column_blob(select, 0);
            verify_text(self, i, text, (size_t)sqlite3_column_bytes(select, 0));
            check_sqlite(sqlite3_reset(select));
        }
        sqlite_execute(db, "COMMIT");
    }
}

static lap step_sqlite(void *state) {
    const post_office *self = state;
    char path[PATH_MAX + sizeof "/mail"];
    snprintf(path, sizeof path, "%s/mail", self->venue->path);
    check_system(mkdir(self->venue->path, 0700) == 0, "make a folder");
    sqlite3 *db = sqlite_create(path, "CREATE TABLE mail (id INTEGER PRIMARY KEY, body TEXT)");
    sqlite_make_durable(db);
    const int64_t start = now_ns();
    store_in_sqlite(self, db);
    read_from_sqlite(self, db);
    const lap done = lap_since(start, LETTERS);
    sqlite_close(db);
    remove_tree(self->venue->path);
    return done;
}

/* mail-memory */

static void *open_filled(bench_venue *venue) {
    post_office *self = open_office(venue);
    create_world(venue);
    store_in_pawl(self);
    return self;
}

static lap weigh_pawl(void *state) {
    (void)state;
    return (lap){LETTERS, (int64_t)anonymous_resident_bytes()};
}

static void close_filled(void *state) {
    close_world(state);
    close_office(state);
}

static lap weigh_texts(void *state) {
    (void)state;
    lap weight = {LETTERS, 0};
    for (uint32_t i = 0; i < LETTERS; i++) {
        weight.ns += (int64_t)length_of(i);
    }
    return weight;
}

const bench_workload mail_workload = {
    .name = "mail",
    .summary = "store 200,000 texts of 2 to 2,000 bytes durably, 1,000 at a time, and read them",
    .operation = "text",
    .round_ms = 0, /* one step */
    .contenders = {{"pawl", NULL, open_office, step_pawl, close_office, 0},
                   {"sqlite", NULL, open_office, step_sqlite, close_office, 0}},
    .targets = {{"sqlite", 3}},
};

const bench_workload mail_memory_workload = {
    .name = "mail-memory",
    .summary = "anonymous resident memory for those 200,000 texts",
    .operation = "text",
    .counts_bytes = true,
    .contenders = {{"pawl", NULL, open_filled, weigh_pawl, close_filled, 0},
                   {"payload", NULL, size_open, weigh_texts, size_close, 0}},
    .targets = {{"payload", 0.7}},
};
