/* A person at a terminal: keys become requests, and the mirror becomes a picture. */
#include "client.h"
#include "mailbox.h"
#include "terminal.h"

#include <ctype.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SIDE = 2 * VIEW_TILES + 1,
    TEXT_ROWS = 5,
    STEP_TICKS = 10, /* terminals report no key release, so a key walks about one tile */
    DRAW_NS = NS_PER_SECOND / 30,
    WAIT_MS = 100
};

/* Later ones are drawn over earlier ones. */
typedef enum { UNSEEN, GROUND, EDGE, REMAINS, PLAYER, MONSTER, NEAREST, BURNING, SELF } Tile;

/* Two columns make a tile about square. */
static const char *const looks[] = {[UNSEEN] = "  ",
                                    [GROUND] = "\033[2m. \033[m",
                                    [EDGE] = "##",
                                    [REMAINS] = "% ",
                                    [PLAYER] = "\033[36mP \033[m",
                                    [MONSTER] = "\033[31mm \033[m",
                                    [NEAREST] = "\033[1;31mM \033[m",
                                    [BURNING] = "\033[1;35m& \033[m",
                                    [SELF] = "\033[1;33m@ \033[m"};

typedef struct {
    pawl_connection *connection;
    const pawl_mirror *mirror;
    pawl_entity looked_at;
    uint64_t look_sequence; /* of the pending Look request; 0 if there is none */
    Brood brood;            /* of that monster; its hp is 0 until it is known */
    int escape_bytes;       /* of an arrow key, read so far */
    int64_t drawn_ns;
    Mailbox mailbox;
} Person;

static const Terrain *terrain_of(const Person *person, const Surroundings *around) {
    const Place *place = PAWL_MIRRORED(around->self, Place);
    return place != NULL
               ? PAWL_MIRRORED(pawl_mirror_find(person->mirror, "maps", place->map), Terrain)
               : NULL;
}

static void lay_ground(Tile tiles[SIDE][SIDE], Position center, const Terrain *terrain) {
    for (int down = -VIEW_TILES; down <= VIEW_TILES; down++) {
        for (int across = -VIEW_TILES; across <= VIEW_TILES; across++) {
            const int x = center.x + across;
            const int y = center.y + down;
            /* A pattern that is fixed to the map shows that one is walking. */
            const Tile inside = (x * 7 + y * 13 + x * y) % 5 == 0 ? GROUND : UNSEEN;
            const bool is_inside = x >= 0 && y >= 0 && x < terrain->width && y < terrain->height;
            const bool is_seen = across * across + down * down <= VIEW_TILES * VIEW_TILES;
            tiles[down + VIEW_TILES][across + VIEW_TILES] =
                is_seen ? (is_inside ? inside : EDGE) : UNSEEN;
        }
    }
}

static Tile tile_for(const pawl_mirrored *entity, const Surroundings *around) {
    if (pawl_mirrored_has(entity, "Burning")) {
        return BURNING;
    }
    if (entity == around->self || entity == around->monster) {
        return entity == around->self ? SELF : NEAREST;
    }
    if (strcmp(entity->archetype, "Monster") == 0) {
        return MONSTER;
    }
    return strcmp(entity->archetype, "Player") == 0 ? PLAYER : REMAINS;
}

static void draw_map(const Person *person, const Surroundings *around, const Terrain *terrain) {
    Tile tiles[SIDE][SIDE];
    lay_ground(tiles, *around->position, terrain);
    const pawl_mirrored *entity = NULL;
    for (size_t i = 0; (entity = pawl_mirror_at(person->mirror, "near", i)) != NULL; i++) {
        const Position *at = PAWL_MIRRORED(entity, Position);
        if (at != NULL && squared_distance(*at, *around->position) <= VIEW_TILES * VIEW_TILES) {
            Tile *tile = &tiles[at->y - around->position->y + VIEW_TILES]
                               [at->x - around->position->x + VIEW_TILES];
            *tile = tile_for(entity, around) > *tile ? tile_for(entity, around) : *tile;
        }
    }
    int columns = 0;
    int rows = 0;
    terminal_size(&columns, &rows);
    for (int y = 0; y < SIDE; y++) {
        if (2 * abs(y - VIEW_TILES) + 1 > rows - TEXT_ROWS) {
            continue;
        }
        for (int x = 0; x < SIDE; x++) {
            (void)fputs(4 * abs(x - VIEW_TILES) + 2 < columns ? looks[tiles[y][x]] : "", stdout);
        }
        printf("\033[K\n");
    }
}

static void draw(const Person *person, const Surroundings *around) {
    const Terrain *terrain = terrain_of(person, around);
    const Wallet *wallet = PAWL_MIRRORED(around->self, Wallet);
    const Tally *tally = PAWL_MIRRORED(around->self, Tally);
    const Health *health = PAWL_MIRRORED(around->monster, Health);
    const char *name = PAWL_MIRRORED_TEXT(around->self, "Name.text");
    printf("\033[H");
    if (around->position != NULL && terrain != NULL && wallet != NULL && tally != NULL) {
        terminal_print_harmless(name != NULL ? name : "");
        printf(" in ");
        terminal_print_harmless(terrain->name);
        printf(
            " (%d, %d)  kills %" PRIu64 "  gold %" PRId64 "  items %zu  tick %" PRIu64 "\033[K\n",
            around->position->x, around->position->y, tally->kills, wallet->gold,
            pawl_mirror_count(person->mirror, "bag"), pawl_mirror_get_state(person->mirror)->tick);
        draw_map(person, around, terrain);
    }
    if (health != NULL && around->monster->entity.id == person->looked_at.id &&
        person->brood.hp > 0) {
        printf("M: ");
        terminal_print_harmless(person->brood.monster);
        printf(", level %d, health %d of %d", person->brood.level, health->points,
               person->brood.hp);
    }
    printf("\033[K\n");
    mailbox_draw(&person->mailbox, person->mirror);
    printf("%s\033[J", person->mailbox.is_typing
                           ? "enter: send   escape: cancel"
                           : "arrows or WASD: walk   space: swing   m: write   q: quit");
    (void)fflush(stdout);
}

static void read_replies(Person *person) {
    const pawl_reply *reply = NULL;
    for (size_t i = 0; (reply = pawl_mirror_reply(person->mirror, i)) != NULL; i++) {
        if (reply->first_sequence == person->look_sequence && reply->kind == PAWL_REPLY_ANSWER &&
            reply->size == sizeof(Brood)) {
            /* A reply is plain bytes, so the mirror has not made sure that its text is
             * terminated. */
            memcpy(&person->brood, reply->bytes, sizeof(Brood));
            person->brood.monster[MONSTER_NAME_BYTES - 1] = '\0';
        }
    }
    if (pawl_mirror_get_state(person->mirror)->settled >= person->look_sequence) {
        person->look_sequence = 0;
    }
}

static void look_at_nearest(Person *person, const Surroundings *around) {
    if (around->monster != NULL && person->look_sequence == 0 &&
        (around->monster->entity.id != person->looked_at.id || person->brood.hp == 0)) {
        person->looked_at = around->monster->entity;
        person->brood.hp = 0;
        PAWL_SEND(person->connection, Look, &(Look){person->looked_at}, &person->look_sequence);
    }
}

/* Sends the request for a key. If the connection is busy or gone, the key is dropped. */
static void press(Person *person, int key) {
    static const Walk walks[] = {
        {0, -1, STEP_TICKS}, {0, 1, STEP_TICKS}, {1, 0, STEP_TICKS}, {-1, 0, STEP_TICKS}};
    person->mailbox.is_typing = person->mailbox.is_typing && key != '\033';
    if (person->mailbox.is_typing) {
        mailbox_press(&person->mailbox, person->connection, key);
        return;
    }
    const bool is_arrow = person->escape_bytes == 2;
    const bool goes_on = person->escape_bytes == 1 && (key == '[' || key == 'O');
    person->escape_bytes = goes_on ? 2 : key == '\033';
    const char *directions = is_arrow ? "abcd" : "wsdakjlh";
    const char *found = key != 0 ? strchr(directions, tolower(key)) : NULL;
    if (found != NULL) {
        PAWL_SEND(person->connection, Walk, &walks[(found - directions) % 4], NULL);
    } else if (key == ' ') {
        PAWL_SEND(person->connection, Swing, &(Swing){1}, NULL);
    } else if (tolower(key) == 'm' && !is_arrow) {
        mailbox_begin(&person->mailbox, surroundings_of(person->mirror).neighbour);
    } else if (tolower(key) == 'q' && !is_arrow) {
        stop_requested = true;
    }
}

static pawl_status take_turn(Person *person) {
    struct pollfd watches[] = {{STDIN_FILENO, POLLIN, 0},
                               {pawl_connection_fd(person->connection), POLLIN, 0}};
    if (poll(watches, PAWL_COUNT(watches), WAIT_MS) > 0 && watches[0].revents != 0) {
        unsigned char keys[64];
        const ssize_t count = read(STDIN_FILENO, keys, sizeof keys);
        stop_requested = stop_requested || count <= 0;
        for (ssize_t i = 0; i < count; i++) {
            press(person, keys[i]);
        }
    }
    pawl_status status;
    while ((status = pawl_connection_next(person->connection, 0)) == PAWL_OK) {
        read_replies(person);
        mailbox_read_replies(&person->mailbox, person->mirror);
    }
    if (status == PAWL_TIMEOUT && now_ns() - person->drawn_ns >= DRAW_NS) {
        const Surroundings around = surroundings_of(person->mirror);
        look_at_nearest(person, &around);
        draw(person, &around);
        person->drawn_ns = now_ns();
    }
    return status == PAWL_TIMEOUT ? PAWL_OK : status;
}

bool person_play(const ClientOptions *options) {
    Person person = {0};
    if (pawl_connection_open(&options->server, &person.connection) != PAWL_OK) {
        return report_failure();
    }
    person.mirror = pawl_connection_mirror(person.connection);
    pawl_status status = PAWL_OK;
    const bool has_terminal = terminal_enter();
    if (has_terminal) {
        for (const int64_t start_ns = now_ns();
             status == PAWL_OK && !should_leave(options, start_ns);) {
            status = take_turn(&person);
        }
        terminal_leave();
    } else {
        (void)fputs("pawl-arena-client: playing needs a terminal; try --bots N\n", stderr);
    }
    pawl_connection_close(person.connection);
    return status == PAWL_OK ? has_terminal : report_failure();
}
