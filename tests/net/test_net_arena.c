/* The arena with --listen, and its client. */
#include "support/program.h"

#include <pawl/net/client.h>

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct port_text {
    char text[8];
} port_text;

/* One map, and so eight players, among monsters that stand still. */
static port_text start_arena(fixture *test, program *arena) {
    const file_path spawns = path_within(&test->folder, "spawns.csv");
    write_text_file(&spawns, SPAWNS_HEADER "fen,4,900,0,0,0,0,Newt\xc2\x9b"
                                           "31m,3,90,0,900,5000,0\n");
    start_program(arena, OUTPUT_PIPE,
                  ARGUMENTS("pawl-arena", test->path.text, "--json", "--spawns", spawns.text,
                            "--listen", "0"));
    assert_true(follow_program(arena));
    char line[64];
    port_text port;
    assert_non_null(fgets(line, sizeof line, arena->stream));
    assert_int_equal(sscanf(line, "{\"event\":\"listen\",\"port\":%5[0-9]}", port.text), 1);
    return port;
}

static void stop_arena(program *arena) {
    assert_int_equal(kill(arena->pid, SIGTERM), 0);
    finish_program(arena, 0);
    assert_int_equal(arena->done.gold, arena->open.gold);
}

static void more_bots_than_players_can_play(fixture *test) {
    program arena;
    const port_text port = start_arena(test, &arena);
    const program bots = run_program(0, ARGUMENTS("pawl-arena-client", port.text, "--bots", "20",
                                                  "--flood", "--stall", "--seconds", "1"));
    assert_contains(bots.output, "20 bots, 0 lost");
    assert_null(strstr(bots.output, ": 0 frames"));
    stop_arena(&arena);
}

/* Reads the screen until it shows `wanted`, pressing `keys` meanwhile. */
static void play_until(int terminal, const char *keys, const char *wanted) {
    char screen[1 << 14];
    for (uint32_t reads = 0;; reads++) {
        assert_true(reads < 2000);
        assert_int_equal(write(terminal, keys, strlen(keys)), strlen(keys));
        assert_int_equal(poll(&(struct pollfd){terminal, POLLIN, 0}, 1, PATIENCE_MS), 1);
        const ssize_t size = read(terminal, screen, sizeof screen - 1);
        assert_true(size > 0);
        screen[size > 0 ? size : 0] = '\0';
        assert_null(strchr(screen, '\x9b'));
        if (strstr(screen, wanted) != NULL) {
            return;
        }
    }
}

static void a_person_walks_and_sees_names_without_their_escapes(fixture *test) {
    program arena;
    const port_text port = start_arena(test, &arena);
    int ends[2];
    open_channel(OUTPUT_TERMINAL, ends);
    const int keyboard = open(ptsname(ends[0]), O_RDONLY | O_NOCTTY | O_CLOEXEC);
    assert_int_equal(setenv("LC_ALL", "C.UTF-8", 1), 0);
    const pid_t person =
        spawn_program(ARGUMENTS("pawl-arena-client", port.text), keyboard, ends[1], STDERR_FILENO);
    play_until(ends[0], "", "M: Newt?31m, level 3");
    play_until(ends[0], "\033[D", "fen (0, ");
    play_until(ends[0], "d", "fen (3, ");
    /* The backspaces remove a neighbour's name. */
    char keys[64] = "m";
    memset(keys + 1, '\b', 32);
    memcpy(keys + 33, "nobody hi\n", sizeof "nobody hi\n");
    assert_int_equal(write(ends[0], keys, strlen(keys)), strlen(keys));
    play_until(ends[0], "", "no player has that name");
    play_until(ends[0], "", " writes: ");
    assert_int_equal(write(ends[0], "m\xe9\n", 3), 3);
    play_until(ends[0], "", "the letter is not UTF-8");
    play_until(ends[0], "q", "\033[?1049l");
    assert_int_equal(await_exit(person), 0);
    close(keyboard);
    close(ends[0]);
    close(ends[1]);
    stop_arena(&arena);
}

static void a_look_at_nothing_is_refused_in_the_games_words(fixture *test) {
    typedef struct {
        pawl_entity monster;
    } Look;
    program arena;
    const port_text port = start_arena(test, &arena);
    const pawl_connection_options options = {.port = (uint16_t)strtoul(port.text, NULL, 10)};
    pawl_connection *client = NULL;
    assert_int_equal(pawl_connection_open(&options, &client), PAWL_OK);
    const pawl_mirror *mirror = pawl_connection_mirror(client);
    const pawl_mirror_state *state = pawl_mirror_get_state(mirror);
    assert_int_equal(pawl_connection_next(client, PATIENCE_MS), PAWL_OK);
    const pawl_entity no_monsters[] = {{0}, {UINT64_MAX}, state->entity};
    for (size_t i = 0; i < PAWL_COUNT(no_monsters); i++) {
        uint64_t sequence = 0;
        assert_int_equal(PAWL_SEND(client, Look, &(Look){no_monsters[i]}, &sequence), PAWL_OK);
        while (state->settled < sequence) {
            assert_int_equal(pawl_connection_next(client, PATIENCE_MS), PAWL_OK);
        }
        assert_int_equal(pawl_mirror_reply(mirror, 0)->kind, PAWL_REPLY_REFUSAL);
        assert_string_equal(pawl_mirror_reply(mirror, 0)->bytes, "no such monster is in view");
    }
    pawl_connection_close(client);
    stop_arena(&arena);
}

PAWL_DEFINE(Tell, (pawl_string, to), (pawl_string, text));

/* Joins the arena, and waits until it has a player. `name` gets that player's. */
static pawl_connection *join_as(const port_text *port, char name[32]) {
    const pawl_connection_options options = {.port = (uint16_t)strtoul(port->text, NULL, 10)};
    pawl_connection *client = NULL;
    assert_int_equal(pawl_connection_open(&options, &client), PAWL_OK);
    const pawl_mirror *mirror = pawl_connection_mirror(client);
    const char *text = NULL;
    while (text == NULL) {
        assert_int_equal(pawl_connection_next(client, PATIENCE_MS), PAWL_OK);
        const pawl_entity self = pawl_mirror_get_state(mirror)->entity;
        text = PAWL_MIRRORED_TEXT(pawl_mirror_find(mirror, "near", self), "Name.text");
    }
    snprintf(name, 32, "%s", text);
    return client;
}

/* Sends a letter, and gives the reason why it was refused, or "". */
static const char *tell(pawl_connection *client, const char *to, const char *text) {
    const pawl_mirror *mirror = pawl_connection_mirror(client);
    uint64_t sequence = 0;
    assert_int_equal(PAWL_SEND_WITH(client, Tell, &(Tell){0}, &sequence,
                                    PAWL_WITH_TEXT("Tell.to", to),
                                    PAWL_WITH_TEXT("Tell.text", text)),
                     PAWL_OK);
    while (pawl_mirror_get_state(mirror)->settled < sequence) {
        assert_int_equal(pawl_connection_next(client, PATIENCE_MS), PAWL_OK);
    }
    const pawl_reply *reply = pawl_mirror_reply(mirror, 0);
    assert_true(reply == NULL || reply->kind == PAWL_REPLY_REFUSAL);
    return reply != NULL ? reply->bytes : "";
}

static const pawl_mirrored *letter_with(const pawl_mirror *mirror, const char *text) {
    const pawl_mirrored *letter = NULL;
    for (size_t i = 0; (letter = pawl_mirror_at(mirror, "mail", i)) != NULL; i++) {
        if (strcmp(PAWL_MIRRORED_TEXT(letter, "Mail.text"), text) == 0) {
            break;
        }
    }
    return letter;
}

static void a_long_letter_reaches_only_the_player_of_that_name(fixture *test) {
    program arena;
    const port_text port = start_arena(test, &arena);
    char writer_name[32];
    char reader_name[32];
    pawl_connection *writer = join_as(&port, writer_name);
    pawl_connection *reader = join_as(&port, reader_name);
    char text[6001] = "";
    for (size_t i = 0; i + 1 < sizeof text; i += 2) {
        memcpy(text + i, "é", sizeof "é");
    }
    for (char *at = reader_name; *at != '\0'; at++) {
        *at = (char)toupper(*at);
    }
    const char *const nobodies[] = {"", "nobody", text};
    for (size_t i = 0; i < PAWL_COUNT(nobodies); i++) {
        assert_string_equal(tell(writer, nobodies[i], "hi"), "no player has that name");
    }
    assert_string_equal(tell(writer, reader_name, text), "");
    assert_null(letter_with(pawl_connection_mirror(writer), text));

    const pawl_mirror *mirror = pawl_connection_mirror(reader);
    const uint64_t sent_tick = pawl_mirror_get_state(pawl_connection_mirror(writer))->tick;
    const pawl_mirrored *letter = NULL;
    while ((letter = letter_with(mirror, text)) == NULL) {
        assert_true(pawl_mirror_get_state(mirror)->tick < sent_tick);
        assert_int_equal(pawl_connection_next(reader, PATIENCE_MS), PAWL_OK);
    }
    assert_string_equal(PAWL_MIRRORED_TEXT(letter, "Mail.sender"), writer_name);
    assert_non_null(pawl_mirrored_contents(letter, "Mail.wares", 16, NULL));
    const pawl_mirrored *item = NULL;
    for (size_t i = 0; (item = pawl_mirror_at(mirror, "bag", i)) != NULL; i++) {
        assert_string_equal(item->archetype, "Loot");
    }
    pawl_connection_close(writer);
    pawl_connection_close(reader);
    stop_arena(&arena);
}

static void listening_to_nobody_leaves_the_hash_alone(fixture *test) {
    const program quiet = run_program(0, ARENA(test, "--ticks", "30"));
    erase_db(test);
    const program listening = run_program(
        0, ARGUMENTS("pawl-arena", test->path.text, "--hz", "0", "--ticks", "30", "--listen", "0"));
    char hash[32];
    snprintf(hash, sizeof hash, "hash %016llx", (unsigned long long)quiet.done.hash);
    assert_contains(listening.output, hash);
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(more_bots_than_players_can_play),
        TEST_UNOPENED(a_person_walks_and_sees_names_without_their_escapes),
        TEST_UNOPENED(a_look_at_nothing_is_refused_in_the_games_words),
        TEST_UNOPENED(a_long_letter_reaches_only_the_player_of_that_name),
        TEST_UNOPENED(listening_to_nobody_leaves_the_hash_alone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
