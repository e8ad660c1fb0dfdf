#include "town.h"

#include "message.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TICK_NS = 16000000, STIRRED = 256 };

/* ---- The game ---- */

static pawl_role admit(void *user, const void *credentials, size_t size, uint64_t *account) {
    (void)user;
    (void)account;
    const bool knows = size == strlen(PASSWORD) && memcmp(credentials, PASSWORD, size) == 0;
    return knows ? PAWL_PLAYER : PAWL_NOBODY;
}

static Spot random_spot(dice *random) {
    const float x = (float)dice_below(random, MAP_SIDE);
    return (Spot){{x, (float)dice_below(random, MAP_SIDE)}};
}

static pawl_status greet(town *place, pawl_txn *txn, pawl_clients *clients) {
    const pawl_client *joined = NULL;
    const size_t count = pawl_clients_joined(clients, &joined);
    for (size_t i = 0; i < count; i++, place->joined++) {
        const Spot spot = random_spot(&place->test->random);
        pawl_entity hero;
        PAWL_TRY(spawn_at(txn, "Hero", place->maps[0], &spot, HERO_NUMBER + (int64_t)place->joined,
                          &hero));
        PAWL_TRY(pawl_clients_bind(clients, joined[i], hero));
        if (place->record != NULL && place->joined < RECORDED_HEROES) {
            place->record->heroes[place->joined] = hero;
        }
    }
    place->left += pawl_clients_left(clients, &joined);
    return PAWL_OK;
}

static pawl_status host(pawl_context *context) {
    town *place = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    pawl_clients *clients = pawl_context_clients(context);
    PAWL_TRY(greet(place, txn, clients));
    const pawl_requests *moves = PAWL_REQUESTS(clients, Move);
    for (size_t i = 0; i < moves->count; i++, place->moves++) {
        if (moves->entities[i].id != 0) {
            PAWL_TRY(PAWL_WRITE(txn, moves->entities[i], Spot, (const Move *)moves->values + i));
        }
    }
    const pawl_requests *echoes = PAWL_REQUESTS(clients, Echo);
    for (size_t i = 0; i < echoes->count; i++) {
        const Echo *echo = (const Echo *)echoes->values + i;
        if (strcmp(echo->text, "kick") == 0) {
            PAWL_TRY(pawl_clients_kick(clients, echoes->tickets[i].client, "as \033[31mwished"));
        } else if (strcmp(echo->text, "no") == 0) {
            PAWL_TRY(pawl_clients_refuse(clients, echoes->tickets[i], "no, then"));
        } else {
            PAWL_TRY(pawl_clients_answer(clients, echoes->tickets[i], echo, sizeof *echo));
        }
    }
    return PAWL_OK;
}

static pawl_status stir_one(town *place, pawl_txn *txn, pawl_entity entity, const char *archetype) {
    dice *random = &place->test->random;
    const Spot spot = random_spot(random);
    const pawl_entity map = DICE_PICK(random, place->maps);
    const Age age = {1, (int64_t)dice_below(random, 100) - 50};
    const bool is_crate = strcmp(archetype, "Crate") == 0;
    switch (dice_below(random, 12)) {
    case 0:
        if (strcmp(archetype, "Hero") == 0) {
            return PAWL_OK;
        }
        PAWL_TRY(pawl_txn_destroy(txn, entity));
        return is_crate ? PAWL_SPAWN(txn, "Crate", NULL, PAWL_INITIAL(Age, &age))
                        : spawn_at(txn, "Monster", map, &spot, 0, NULL);
    case 1:
        return is_crate ? PAWL_OK : pawl_txn_teleport(txn, entity, map, &spot, sizeof spot);
    case 2:
    case 3:
        return PAWL_WRITE(txn, entity, Age, &age);
    default: {
        Spot near;
        if (is_crate) {
            return PAWL_OK;
        }
        PAWL_TRY(PAWL_READ(txn, entity, Spot, &near));
        near.at[dice_below(random, 2)] += (float)dice_below(random, 7) - 3;
        return PAWL_WRITE(txn, entity, Spot, &near);
    }
    }
}

static pawl_status stir(pawl_context *context) {
    pawl_txn *txn = pawl_context_txn(context);
    pawl_cursor *cursor = NULL;
    const pawl_query all = {.with = "Age", .limit = STIRRED};
    pawl_entity entities[STIRRED];
    const char *archetypes[STIRRED];
    size_t count = 0;
    PAWL_TRY(pawl_cursor_open(txn, &all, &cursor));
    for (const pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        for (uint32_t i = 0; i < run->count; i++, count++) {
            entities[count] = run->entities[i];
            archetypes[count] = run->archetype;
        }
    }
    PAWL_TRY(pawl_cursor_close(cursor));
    for (size_t i = 0; i < count; i++) {
        PAWL_TRY(stir_one(context->user, txn, entities[i], archetypes[i]));
    }
    return PAWL_OK;
}

/* ---- Scans and mirrors, as sums that do not depend on the order ---- */

static uint64_t mix(uint64_t digest, const void *bytes, size_t size) {
    for (size_t i = 0; bytes != NULL && i < size; i++) {
        digest = (digest ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
        digest ^= digest >> 29;
    }
    return digest;
}

static uint64_t digest_of(pawl_entity entity, const char *archetype, const Spot *spot,
                          const Age *age) {
    const uint64_t named = mix(entity.id, archetype, strlen(archetype));
    return mix(mix(named, spot, sizeof *spot), age, sizeof *age);
}

uint64_t digest_of_mirror(const pawl_mirror *mirror) {
    uint64_t sum = 0;
    const pawl_mirrored *seen = NULL;
    for (size_t i = 0; (seen = pawl_mirror_at(mirror, "near", i)) != NULL; i++) {
        sum += digest_of(seen->entity, seen->archetype, PAWL_MIRRORED(seen, Spot),
                         PAWL_MIRRORED(seen, Age));
    }
    for (size_t i = 0; (seen = pawl_mirror_at(mirror, "crates", i)) != NULL; i++) {
        sum += digest_of(seen->entity, seen->archetype, NULL, PAWL_MIRRORED(seen, Age));
    }
    return sum;
}

/* Without the grid or a filter. */
static uint64_t digest_of_scan(pawl_txn *txn, pawl_entity hero) {
    Place home;
    Spot center;
    assert_ok(PAWL_READ(txn, hero, Place, &home));
    assert_ok(PAWL_READ(txn, hero, Spot, &center));
    uint64_t sum = 0;
    pawl_cursor *cursor = open_cursor(txn, (pawl_query){.reads = "Place, Spot, Age"});
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const Place *places = PAWL_COLUMN(run, Place);
        const Spot *spots = PAWL_COLUMN(run, Spot);
        const Age *ages = PAWL_COLUMN(run, Age);
        for (uint32_t i = 0; i < run->count; i++) {
            const double x = spots[i].at[0] - center.at[0];
            const double y = spots[i].at[1] - center.at[1];
            if (places[i].map.id == home.map.id && x * x + y * y <= SIGHT * SIGHT) {
                sum += digest_of(run->entities[i], run->archetype, &spots[i],
                                 run->entities[i].id == hero.id ? &ages[i] : NULL);
            }
        }
    }
    assert_ok(pawl_cursor_close(cursor));
    cursor = open_cursor(txn, (pawl_query){.archetype = "Crate", .reads = "Age"});
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const Age *ages = PAWL_COLUMN(run, Age);
        for (uint32_t i = 0; i < run->count; i++) {
            sum += ages[i].number >= 0 ? digest_of(run->entities[i], "Crate", NULL, &ages[i]) : 0;
        }
    }
    assert_ok(pawl_cursor_close(cursor));
    return sum;
}

uint64_t recorded_digest(const chronicle *record, uint64_t tick, pawl_entity hero) {
    assert_true(tick < record->ticks);
    size_t number = 0;
    while (number < RECORDED_HEROES && record->heroes[number].id != hero.id) {
        number++;
    }
    assert_true(hero.id != 0 && number < RECORDED_HEROES);
    return record->digests[tick % RECORDED_TICKS][number];
}

void step_town(const town *place) {
    step(place->test, 1, TICK_NS);
    chronicle *record = place->record;
    if (record == NULL) {
        return;
    }
    const uint64_t ticks = stats_of(place->test).ticks;
    pawl_txn *txn = begin_with(place->test, (pawl_txn_options){.read_only = true});
    for (size_t i = 0; i < RECORDED_HEROES && i < place->joined; i++) {
        record->digests[(ticks - 1) % RECORDED_TICKS][i] = digest_of_scan(txn, record->heroes[i]);
    }
    roll_back(txn);
    record->ticks = ticks;
}

/* ---- Opening ---- */

static void find_maps(town *place) {
    fixture *test = place->test;
    pawl_txn *txn = begin(test);
    const size_t count = collect(txn, (pawl_query){.archetype = "Map"}, place->maps, 2);
    for (int64_t i = 0; count == 0 && place->stirs && i < 20; i++) {
        assert_ok(PAWL_SPAWN(txn, "Crate", NULL, PAWL_INITIAL(Age, &((Age){0, i - 10}))));
    }
    commit(txn);
    if (count == 0) {
        place->maps[0] = add_map(test, plain_realm(1, false));
        place->maps[1] = add_map(test, plain_realm(1, false));
        strew_monsters(test, place->maps, 2, place->stirs ? 200 : 0, NULL);
    }
}

void open_town(town *place, fixture *test) {
    static const pawl_field move_fields[] = {PAWL_FIELD(Move, at)};
    static const pawl_field echo_fields[] = {PAWL_FIELD(Echo, text)};
    static const pawl_request_type requests[] = {PAWL_REQUEST(Move, move_fields, .burst = 20),
                                                 PAWL_REQUEST(Echo, echo_fields, .burst = 20)};
    const pawl_filter shown = {"Age.number", PAWL_GE, pawl_int(0)};
    const pawl_query crates = {.archetype = "Crate", .filters = &shown, .filter_count = 1};
    const pawl_view views[] = {
        {.name = "near", .radius = SIGHT, .components = "Spot", .owner_components = "Age"},
        {.name = "crates", .query = &crates, .components = "Age"}};
    const pawl_hub_options options = {.admit = admit,
                                      .requests = requests,
                                      .request_count = PAWL_COUNT(requests),
                                      .views = views,
                                      .view_count = PAWL_COUNT(views),
                                      .joins_per_tick = place->joins_per_tick,
                                      .queue_bytes = place->queue_bytes,
                                      .sends_early = place->sends_early};
    place->test = test;
    find_maps(place);
    start_runtime(test, (pawl_runtime_options){.fences_in_flight = 8});
    assert_ok(pawl_runtime_open_hub(test->runtime, &options, &place->hub));
    add_system(test, (pawl_system){.name = "host", .user = place, .run = host});
    if (place->stirs) {
        add_system(test, (pawl_system){.name = "stir", .user = place, .run = stir});
    }
    assert_ok(pawl_server_start(place->hub, &place->server_options, &place->server));
}

void close_town(town *place) {
    pawl_server_stop(place->server);
    place->server = NULL;
}

pawl_server_stats server_stats_of(const town *place) {
    pawl_server_stats stats;
    assert_ok(pawl_server_get_stats(place->server, &stats));
    return stats;
}

pawl_hub_stats town_hub_stats(const town *place) {
    pawl_hub_stats stats;
    assert_ok(pawl_hub_get_stats(place->hub, &stats));
    return stats;
}

void be_patient(uint32_t rounds) {
    assert_true(rounds < PATIENCE_MS);
    usleep(1000);
}

/* ---- Clients ---- */

pawl_connection *connect_to(uint16_t port, uint32_t receive_buffer_bytes) {
    const pawl_connection_options options = {.port = port,
                                             .credentials = PASSWORD,
                                             .credential_bytes = strlen(PASSWORD),
                                             .connect_ms = PATIENCE_MS,
                                             .receive_buffer_bytes = receive_buffer_bytes};
    pawl_connection *client = NULL;
    assert_client(PAWL_OK, pawl_connection_open(&options, &client));
    return client;
}

pawl_connection *enter_town(const town *place, uint32_t receive_buffer_bytes) {
    const uint64_t admitted = server_stats_of(place).admitted;
    pawl_connection *client = connect_to(pawl_server_port(place->server), receive_buffer_bytes);
    AWAIT(server_stats_of(place).admitted > admitted);
    return client;
}

const pawl_mirror_state *state_of(const pawl_connection *client) {
    return pawl_mirror_get_state(pawl_connection_mirror(client));
}

void next_frame(pawl_connection *client) {
    assert_client(PAWL_OK, pawl_connection_next(client, PATIENCE_MS));
}

void catch_up(const town *place, pawl_connection *client) {
    const uint64_t ticks = stats_of(place->test).ticks;
    while (state_of(client)->frames == 0 || state_of(client)->tick + 1 < ticks) {
        next_frame(client);
    }
}

int raw_connect(const town *place) {
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons(pawl_server_port(place->server)),
                                        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const struct timeval patience = {PATIENCE_MS / 1000, 0};
    const int raw = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_true(raw >= 0);
    assert_int_equal(setsockopt(raw, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), 0);
    assert_int_equal(connect(raw, (const struct sockaddr *)&address, sizeof address), 0);
    return raw;
}

void raw_send(int socket, const void *bytes, size_t size) {
    assert_int_equal(send(socket, bytes, size, MSG_NOSIGNAL), size);
}

int raw_enter(const town *place) {
    const uint64_t admitted = server_stats_of(place).admitted;
    const int raw = raw_connect(place);
    const message hello = hello_message(PAWL_WIRE_MAGIC, PAWL_WIRE_VERSION, PASSWORD);
    raw_send(raw, hello.bytes, hello.size);
    AWAIT(server_stats_of(place).admitted > admitted);
    return raw;
}

size_t raw_finish(int socket, uint8_t *bytes, size_t capacity) {
    size_t size = 0;
    ssize_t more = 0;
    while ((more = TEMP_FAILURE_RETRY(recv(socket, bytes + size, capacity - size, 0))) > 0) {
        size += (size_t)more;
        assert_true(size < capacity);
    }
    assert_true(more == 0 || errno == ECONNRESET);
    close(socket);
    return size;
}
