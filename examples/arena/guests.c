/* Clients. Each takes a player over from its bot, and hands it back when it leaves, so nothing that
 * is stored depends on who is connected, and a crash leaves nothing to clean up. */
#include "mail.h"
#include "populate.h"
#include "requests.h"
#include "systems.h"

#include <stdlib.h>

enum { MAX_GUESTS = 4096 };

static pawl_role admit_anyone(void *user, const void *credentials, size_t size, uint64_t *account) {
    (void)user;
    (void)credentials;
    (void)size;
    (void)account;
    return PAWL_PLAYER;
}

static bool is_valid_walk(void *user, const void *request) {
    (void)user;
    const Walk *walk = request;
    return abs(walk->x) <= 1 && abs(walk->y) <= 1;
}

static bool is_valid_swing(void *user, const void *request) {
    (void)user;
    return ((const Swing *)request)->blows <= MAX_BLOWS;
}

/* Spawns a player for a client when all are taken. It has no gold, so that the total is conserved,
 * and copies the map and the strength of a random other player. */
static pawl_status add_player(pawl_context *context, World *world) {
    pawl_txn *txn = pawl_context_txn(context);
    Dice dice = dice_for(world->genesis.seed, DICE_JOIN, context->tick, world->player_count);
    const pawl_entity model = world->players[dice_below(&dice, world->player_count)];
    Place place;
    Area area;
    Hunter hunter;
    PAWL_TRY(PAWL_READ(txn, model, Place, &place));
    PAWL_TRY(PAWL_READ(txn, model, Area, &area));
    PAWL_TRY(PAWL_READ(txn, model, Hunter, &hunter));
    hunter.phase = world->player_count % SWING_TICKS;
    /* Ids only grow, so the list stays in order. */
    PAWL_TRY(populate_player(txn, place, area, hunter, (Wallet){0}, &dice,
                             &world->players[world->player_count]));
    world->player_count++;
    return PAWL_OK;
}

static pawl_status let_roam_the_map(pawl_txn *txn, pawl_entity player) {
    Place place;
    Terrain terrain;
    PAWL_TRY(PAWL_READ(txn, player, Place, &place));
    PAWL_TRY(PAWL_READ(txn, place.map, Terrain, &terrain));
    const Area whole = {0, 0, (int16_t)(terrain.width - 1), (int16_t)(terrain.height - 1)};
    return PAWL_WRITE(txn, player, Area, &whole);
}

static void end_sessions(const World *world, const pawl_client *ended, size_t count) {
    for (size_t i = 0; i < count; i++) {
        for (uint32_t number = 0; number < world->player_count; number++) {
            if (world->sessions[number].client == ended[i].id) {
                world->sessions[number].client = 0;
            }
        }
    }
}

/* After a run of `host` has failed, the next is told of the same joins. Pawl has undone the failed
 * run's spawns, but cannot undo the arena's own arrays. */
static pawl_status forget_failed_run(pawl_txn *txn, World *world, const pawl_client *joined,
                                     size_t count) {
    end_sessions(world, joined, count);
    for (;; world->player_count--) {
        const char *archetype = NULL;
        PAWL_TRY(pawl_txn_archetype(txn, world->players[world->player_count - 1], &archetype));
        if (archetype != NULL) {
            return PAWL_OK;
        }
    }
}

static pawl_status begin_sessions(pawl_context *context, World *world, pawl_clients *clients) {
    const pawl_client *joined = NULL;
    const size_t count = pawl_clients_joined(clients, &joined);
    PAWL_TRY(forget_failed_run(pawl_context_txn(context), world, joined, count));
    uint32_t number = 0;
    for (size_t i = 0; i < count; i++) {
        while (number < world->player_count && world->sessions[number].client != 0) {
            number++;
        }
        if (number == MAX_GUESTS) {
            PAWL_TRY(pawl_clients_kick(clients, joined[i], "every player is taken"));
            continue;
        }
        if (number == world->player_count) {
            PAWL_TRY(add_player(context, world));
        }
        world->sessions[number] = (Session){.client = joined[i].id};
        PAWL_TRY(let_roam_the_map(pawl_context_txn(context), world->players[number]));
        PAWL_TRY(pawl_clients_bind(clients, joined[i], world->players[number]));
    }
    return PAWL_OK;
}

/* Records the Walk and Swing requests. They cannot fail, and only the latest counts, so they are
 * read as a batch. A request in its client's first tick has no player yet, and is ignored. */
static void take_orders(const pawl_context *context, const World *world, pawl_clients *clients) {
    const pawl_requests *walks = PAWL_REQUESTS(clients, Walk);
    for (size_t i = 0; i < walks->count; i++) {
        const Walk *walk = (const Walk *)walks->values + i;
        Session *session = world_session(world, walks->entities[i]);
        if (session != NULL) {
            session->heading = (Heading){walk->x, walk->y};
            session->walks_until_tick = context->tick + walk->ticks;
        }
    }
    const pawl_requests *swings = PAWL_REQUESTS(clients, Swing);
    for (size_t i = 0; i < swings->count; i++) {
        Session *session = world_session(world, swings->entities[i]);
        if (session != NULL) {
            session->blows = ((const Swing *)swings->values)[i].blows;
        }
    }
}

/* Whether the player can see `other`. A client chose that id, so it may name anything. */
static bool is_in_view(pawl_txn *txn, pawl_entity player, pawl_entity other) {
    const pawl_entity both[] = {player, other};
    Place places[2];
    Position at[2];
    for (size_t i = 0; i < 2; i++) {
        if (PAWL_READ(txn, both[i], Place, &places[i]) != PAWL_OK ||
            PAWL_READ(txn, both[i], Position, &at[i]) != PAWL_OK) {
            return false;
        }
    }
    return places[0].map.id == places[1].map.id &&
           squared_distance(at[0], at[1]) <= VIEW_TILES * VIEW_TILES;
}

/* A request that can be refused has a request system. Each call is a commit of its own, and the
 * client gets the message of a PAWL_ABORTED as its refusal. */
static pawl_status look(pawl_context *context, const pawl_request *request) {
    pawl_txn *txn = pawl_context_txn(context);
    const pawl_entity monster = ((const Look *)request->value)->monster;
    Origin origin;
    if (!is_in_view(txn, request->entity, monster) ||
        PAWL_READ(txn, monster, Origin, &origin) != PAWL_OK) {
        return pawl_fail(PAWL_ABORTED, "no such monster is in view");
    }
    Brood brood;
    PAWL_TRY(PAWL_READ(txn, origin.spawn_point, Brood, &brood));
    return PAWL_ANSWER(pawl_context_clients(context), request->ticket, Brood, &brood);
}

static pawl_status tell(pawl_context *context, const pawl_request *request) {
    pawl_txn *txn = pawl_context_txn(context);
    const pawl_clients *clients = pawl_context_clients(context);
    const char *name = NULL;
    const char *text = NULL;
    PAWL_TRY(pawl_clients_get_text(clients, request->value, "Tell.to", &name));
    PAWL_TRY(pawl_clients_get_text(clients, request->value, "Tell.text", &text));
    if (request->entity.id == 0) {
        return pawl_fail(PAWL_ABORTED, "you have no player yet");
    }
    pawl_entity to;
    const pawl_status found = pawl_txn_find(txn, "Name.text", pawl_text(name), &to);
    PAWL_TRY(found == PAWL_NOT_FOUND ? pawl_fail(PAWL_ABORTED, "no player has that name") : found);
    return mail_send(txn, request->entity, to, text);
}

/* The system that serves the clients. It declares no access and so runs alone, which it must,
 * because other systems read the arrays that it changes. */
static pawl_status host(pawl_context *context) {
    World *world = context->user;
    pawl_clients *clients = pawl_context_clients(context);
    PAWL_TRY(begin_sessions(context, world, clients));
    take_orders(context, world, clients);
    const pawl_client *left = NULL;
    const size_t count = pawl_clients_left(clients, &left);
    end_sessions(world, left, count);
    return PAWL_OK;
}

static pawl_status open_hub(pawl_runtime *runtime, pawl_hub **hub) {
    static const pawl_request_type requests[] = {
        PAWL_REQUEST(Walk, Walk_fields, .keeps_latest = true, .is_valid = is_valid_walk),
        PAWL_REQUEST(Swing, Swing_fields, .keeps_latest = true, .is_valid = is_valid_swing),
        PAWL_REQUEST(Look, Look_fields, .per_second = 10),
        PAWL_REQUEST(Tell, Tell_fields, .per_second = 1, .burst = 8,
                     .contents_bytes = MAX_TELL_BYTES)};
    static const pawl_answer_type answers[] = {PAWL_ANSWER_TYPE(Brood, Brood_fields)};
    /* A player owns itself, so without these two it would be in its own bag and mailbox. */
    static const pawl_query loot = {.archetype = "Loot"};
    static const pawl_query letters = {.archetype = "Letter"};
    static const pawl_query maps = {.archetype = "Map"};
    static const pawl_view views[] = {
        {.name = "near",
         .radius = VIEW_TILES,
         .components = "Position, Health, Burning, Name",
         .owner_components = "Place, Wallet, Tally"},
        {.name = "bag", .query = &loot, .owner_components = "Item", .owner = "Item.owner"},
        {.name = "mail", .query = &letters, .owner_components = "Mail", .owner = "Mail.to"},
        {.name = "maps", .query = &maps, .components = "Terrain"}};
    const pawl_hub_options options = {.admit = admit_anyone,
                                      .requests = requests,
                                      .request_count = PAWL_COUNT(requests),
                                      .views = views,
                                      .view_count = PAWL_COUNT(views),
                                      .max_clients = MAX_GUESTS,
                                      .answers = answers,
                                      .answer_count = PAWL_COUNT(answers)};
    return pawl_runtime_open_hub(runtime, &options, hub);
}

pawl_status guests_add_systems(pawl_runtime *runtime, World *world, pawl_hub **hub) {
    const size_t most = world->player_count > MAX_GUESTS ? world->player_count : MAX_GUESTS;
    pawl_entity *players = realloc(world->players, most * sizeof *players);
    world->players = players != NULL ? players : world->players;
    world->sessions = calloc(most, sizeof *world->sessions);
    if (players == NULL || world->sessions == NULL) {
        return pawl_fail(PAWL_NO_MEMORY, "out of memory for the clients");
    }
    PAWL_TRY(open_hub(runtime, hub));
    PAWL_TRY(pawl_runtime_add(runtime, &(pawl_system){.name = "host", .user = world, .run = host}));
    PAWL_TRY(pawl_runtime_add(runtime, &(pawl_system){.name = "tell",
                                                      PAWL_HANDLER(Tell, tell),
                                                      .reads = "Name, Item",
                                                      .writes = "Mail",
                                                      .spawns = "Letter",
                                                      .destroys = "Letter"}));
    return pawl_runtime_add(runtime, &(pawl_system){.name = "look",
                                                    PAWL_HANDLER(Look, look),
                                                    .reads = "Place, Position, Origin, Brood"});
}
