/* SQL beside a world that is changing. */
#include "cli/sql/connection.h"
#include "support/cli.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#define TOTAL "SELECT sum(amount) FROM Wallet"

static void raise_wallet(const fixture *test, pawl_entity player) {
    store_amount(test, player, "Wallet", stored_amount(test, player, "Wallet") + 1);
    assert_ok(pawl_db_flush(test->db));
}

static void a_statement_is_fresh_unless_inside_begin(fixture *test) {
    const pawl_entity player = add_player(test, 0);
    sqlite3 *reader = connect_reader(test);
    raise_wallet(test, player);
    assert_answer(reader, TOTAL, "1\n");
    raise_wallet(test, player);
    assert_answer(reader, "BEGIN;" TOTAL, "2\n");
    raise_wallet(test, player);
    assert_answer(reader, TOTAL "; SELECT Wallet_amount FROM Player", "2\n2\n");
    assert_answer(reader, "COMMIT; BEGIN;" TOTAL, "3\n");
    raise_wallet(test, player);
    assert_answer(reader, TOTAL "; ROLLBACK;" TOTAL, "3\n4\n");
    disconnect(reader);
}

static void check_query_only(fixture *test, const char *file) {
    const pawl_entity player = add_player(test, 0);
    char *attach = sqlite3_mprintf("SELECT pawl_attach(%Q) > 0", test->path.text);
    sqlite3 *reader = connect_extended(file);
    assert_runs(reader, "CREATE TABLE own AS SELECT 7 AS x; PRAGMA query_only = 1");
    assert_answer(reader, attach, "1\n");
    assert_answer(reader, attach, "1\n");
    raise_wallet(test, player);
    /* The host's table is opened after the world's, by a statement that must not be aborted. */
    assert_answer(reader, "BEGIN;" TOTAL " UNION ALL SELECT x FROM own", "1\n7\n");
    raise_wallet(test, player);
    assert_answer(reader, TOTAL "; PRAGMA query_only", "1\n1\n");
    assert_answer_has(reader, "DELETE FROM own", "readonly");
    assert_answer(reader, "COMMIT; BEGIN;" TOTAL, "2\n");
    raise_wallet(test, player);
    assert_answer(reader, TOTAL "; ROLLBACK;" TOTAL, "2\n3\n");
    assert_answer_has(reader, "DELETE FROM own", "readonly");
    sqlite3_free(attach);
    disconnect(reader);
}

static void query_only_keeps_one_state_and_stays_on(fixture *test) {
    check_query_only(test, ":memory:");
}

static void query_only_works_beside_a_database_file(fixture *test) {
    const file_path file = path_within(&test->folder, "host.db");
    check_query_only(test, file.text);
}

/* meddle() commits to the world from within a statement, and gives 0. */
static void meddle(sqlite3_context *context, int count, sqlite3_value **arguments) {
    const fixture *test = sqlite3_user_data(context);
    pawl_txn *txn = NULL;
    pawl_status status = pawl_txn_begin(test->db, NULL, &txn);
    status = status != PAWL_OK ? status : spawn_player(txn, 1, NULL);
    status = status != PAWL_OK ? status : pawl_txn_commit(txn, NULL);
    sqlite3_result_int(context, (int)status);
}

static void a_statement_sees_one_state_in_all_its_tables(fixture *test) {
    static const char *const statements[] = {
        "INSERT INTO seen " TOTAL " UNION ALL SELECT sum(amount) FROM Bank WHERE NOT meddle()",
        "SELECT count(DISTINCT n) FROM (SELECT count(*) + meddle() n FROM Wallet UNION ALL "
        "SELECT count(*) + meddle() FROM Player UNION ALL SELECT count(*) FROM Health)",
        "SELECT count(DISTINCT (SELECT count(*) + meddle() + 0 * x FROM Mana)) FROM three",
        "INSERT INTO fired SELECT meddle() FROM three; SELECT count(DISTINCT n) FROM seen",
    };
    add_player(test, 1);
    assert_ok(pawl_db_flush(test->db));
    sqlite3 *reader = connect_reader(test);
    sqlite3_create_function(reader, "meddle", 0, SQLITE_UTF8, test, meddle, NULL, NULL);
    assert_runs(reader,
                "CREATE TABLE three AS VALUES (1), (2), (3); ALTER TABLE three RENAME column1 TO x;"
                "CREATE TABLE seen (n); CREATE TABLE fired (x);"
                "CREATE TRIGGER look AFTER INSERT ON fired BEGIN "
                "INSERT INTO seen SELECT count(*) + meddle() FROM Player; END");
    assert_runs(reader, statements[0]);
    assert_answer(reader, "SELECT * FROM seen; DELETE FROM seen", "1\n1\n");
    for (size_t i = 1; i < PAWL_COUNT(statements); i++) {
        const uint64_t before = stored_count(test, "Player");
        assert_answer(reader, statements[i], "1\n");
        assert_true(stored_count(test, "Player") >= before + 2);
    }
    disconnect(reader);
}

static void another_schema_asks_for_another_attach(fixture *test) {
    sqlite3 *reader = connect_reader(test);
    assert_answer(reader, TOTAL, "NULL\n");
    erase_db(test);
    run_program(0, ARGUMENTS("pawl-hello", test->path.text));
    for (int round = 0; round < 2; round++) {
        assert_answer_has(reader, TOTAL " WHERE amount > 0", "call pawl_attach again");
    }
    char *attach = sqlite3_mprintf("SELECT pawl_attach(%Q) > 0; SELECT count(*) > 0 FROM Voyage",
                                   test->path.text);
    assert_answer(reader, attach, "1\n1\n");
    assert_answer_has(reader, "SELECT * FROM Chest", "no such table");
    sqlite3_free(attach);
    disconnect(reader);
}

static void start_arena(fixture *test, program *arena) {
    const file_path spawns = path_within(&test->folder, "spawns.csv");
    write_text_file(&spawns, SPAWNS_HEADER "moor,90,90,0,0,0,0,Peat Hare,2,60,200,150,2000,100\n");
    start_program(arena, OUTPUT_PIPE, ARENA(test, "--spawns", spawns.text));
    follow_to_durable_tick(arena, 1);
}

static void stop_arena(const fixture *test, program *arena) {
    assert_int_equal(kill(arena->pid, SIGINT), 0);
    finish_program(arena, 0);
    assert_ok(pawl_check(test->path.text, NULL, NULL));
}

static void await_trade(program *arena) {
    for (const uint64_t trades = arena->durable.trades; arena->durable.trades == trades;) {
        assert_true(follow_program(arena));
    }
}

static void the_gold_is_all_there_beside_a_flat_out_arena(fixture *test) {
    program arena;
    start_arena(test, &arena);
    sqlite3 *reader = connect_reader(test);
    for (int round = 0; round < WORKLOAD(10, 3); round++) {
        await_trade(&arena);
        /* No answer is older than what the game has reported durable. */
        char *query = sqlite3_mprintf(
            "SELECT sum(gold) AS gold, (SELECT trades >= %llu FROM Ledger) AS fresh, (SELECT "
            "count(*) "
            "FROM Monster) + (SELECT count(*) FROM RespawnTimer) AS monsters FROM Wallet",
            (unsigned long long)arena.durable.trades);
        assert_answer(reader, query, "1000000|1|150\n");
        assert_string_equal(PAWL(0, "sql", test->path.text, query, "--format", "csv").output,
                            "gold,fresh,monsters\n1000000,1,150\n");
        sqlite3_free(query);
    }
    assert_contains(PAWL(1, "sql", test->path.text, "--write", "DELETE FROM Player").errors,
                    "without --write");
    assert_int_equal(kill(arena.pid, SIGKILL), 0);
    finish_program(&arena, -SIGKILL);
    assert_answer(reader, "SELECT sum(gold) FROM Wallet", "1000000\n");
    disconnect(reader);
}

static void a_stopped_or_killed_tool_does_not_hold_up_the_arena(fixture *test) {
    /* Beside this arena each statement loads the world anew, so a signal mostly lands in a load. */
    sqlite3_str *text = sqlite3_str_new(NULL);
    for (int i = 0; i < 3000; i++) {
        sqlite3_str_appendall(text, "SELECT sum(gold) FROM Wallet;\n");
    }
    sqlite3_str_appendall(
        text, "WITH n(i) AS (VALUES (1) UNION ALL SELECT i FROM n) SELECT count(*) FROM n, Wallet");
    char *script = sqlite3_str_finish(text);
    program arena;
    start_arena(test, &arena);
    for (int round = 0; round < WORKLOAD(6, 2); round++) {
        program tool;
        start_program(&tool, OUTPUT_PIPE, ARGUMENTS("pawl", "sql", test->path.text, script));
        assert_true(round % 3 == 0 || follow_program(&tool));
        usleep(dice_below(&test->random, 10000));
        assert_int_equal(kill(tool.pid, SIGSTOP), 0);
        /* The events in the pipe may be old, so the store says how far the game has come. */
        pawl_check_report now;
        assert_ok(pawl_check(test->path.text, NULL, &now));
        follow_to_durable_tick(&arena, now.ticks_begun + WORKLOAD(300, 10));
        assert_int_equal(kill(tool.pid, SIGKILL), 0);
        finish_program(&tool, -SIGKILL);
        await_trade(&arena);
    }
    sqlite3_free(script);
    stop_arena(test, &arena);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST(a_statement_is_fresh_unless_inside_begin),
        TEST(query_only_keeps_one_state_and_stays_on),
        TEST(query_only_works_beside_a_database_file),
        TEST(a_statement_sees_one_state_in_all_its_tables),
        TEST(another_schema_asks_for_another_attach),
        TEST_UNOPENED(the_gold_is_all_there_beside_a_flat_out_arena),
        TEST_UNOPENED(a_stopped_or_killed_tool_does_not_hold_up_the_arena),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
