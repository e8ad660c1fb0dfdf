/* Players' names, and the letters that they write to each other. */
#include "mail.h"

#include "items.h"
#include "systems.h"

#include <inttypes.h>
#include <stdio.h>

enum { TICKS_PER_LETTER = 30, NAME_NUMBERS = 1000 };

static pawl_status make_room(pawl_txn *txn, pawl_entity player) {
    const pawl_query mailbox = {PAWL_WHERE({"Mail.to", PAWL_EQ, pawl_link(player)}),
                                .order_by = "Mail.to"}; /* and so by id, oldest first */
    pawl_entity letters[MAILBOX_LETTERS];
    size_t count = 0;
    PAWL_TRY(pawl_query_entities(txn, &mailbox, letters, MAILBOX_LETTERS, &count));
    return count < MAILBOX_LETTERS ? PAWL_OK : pawl_txn_destroy(txn, letters[0]);
}

static pawl_status deliver(pawl_txn *txn, const char *sender, pawl_entity to, const char *text,
                           pawl_entity *letter) {
    PAWL_TRY(make_room(txn, to));
    return PAWL_SPAWN(txn, "Letter", letter, PAWL_INITIAL(Mail, &(Mail){.to = to}),
                      PAWL_INITIAL_TEXT("Mail.sender", sender),
                      PAWL_INITIAL_TEXT("Mail.text", text));
}

static pawl_status list_wares(pawl_txn *txn, pawl_entity letter, pawl_entity owner) {
    const pawl_query bag = {.reads = "Item", PAWL_WHERE({"Item.owner", PAWL_EQ, pawl_link(owner)})};
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, &bag, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const Item *items = PAWL_COLUMN(run, Item);
        for (uint32_t i = 0; i < run->count; i++) {
            const Ware ware = {run->entities[i], items[i].price};
            PAWL_TRY(PAWL_APPEND(txn, letter, "Mail.wares", &ware, 1));
        }
    }
    return pawl_cursor_close(cursor);
}

pawl_status mail_send(pawl_txn *txn, pawl_entity from, pawl_entity to, const char *text) {
    const char *sender = NULL;
    pawl_entity letter;
    PAWL_TRY(pawl_txn_get_text(txn, from, "Name.text", &sender));
    PAWL_TRY(deliver(txn, sender, to, text, &letter));
    return list_wares(txn, letter, from);
}

/* Rolls names until one is free. There are 64,000, for at most 4,096 players. */
static pawl_status give_name(pawl_txn *txn, pawl_entity player, Dice *dice) {
    static const char *const colours[] = {"Amber", "Azure", "Coral", "Ivory",
                                          "Jade",  "Ochre", "Sable", "Slate"};
    static const char *const beasts[] = {"Adder", "Badger", "Crane", "Ferret",
                                         "Lynx",  "Otter",  "Stoat", "Wren"};
    char name[32];
    pawl_status found = PAWL_OK;
    for (pawl_entity holder; found == PAWL_OK;) {
        const char *colour = colours[dice_below(dice, PAWL_COUNT(colours))];
        const char *beast = beasts[dice_below(dice, PAWL_COUNT(beasts))];
        (void)snprintf(name, sizeof name, "%s%s%u", colour, beast, dice_below(dice, NAME_NUMBERS));
        found = pawl_txn_find(txn, "Name.text", pawl_text(name), &holder);
    }
    if (found != PAWL_NOT_FOUND) {
        return found;
    }
    PAWL_TRY(pawl_txn_enable(txn, player, "Name"));
    return pawl_txn_set_text(txn, player, "Name.text", name);
}

/* Names each player who arrives, and sends it a first letter. That covers the founders, those that
 * are added for clients, and those of a world from before there were names. All of them would
 * arrive again if this system were renamed, so it passes over those who have a name. */
static pawl_status welcome(pawl_context *context) {
    const World *world = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    const pawl_transition *hunters = NULL;
    size_t count = 0;
    PAWL_TRY(PAWL_TRANSITIONS(context, Hunter, &hunters, &count));
    for (size_t i = 0; i < count; i++) {
        const pawl_entity player = hunters[i].entity; /* players never depart */
        bool has_name = false;
        PAWL_TRY(pawl_txn_has(txn, player, "Name", &has_name));
        if (!has_name) {
            Dice dice = dice_for(world->genesis.seed, DICE_NAME, 0, player.id);
            PAWL_TRY(give_name(txn, player, &dice));
            PAWL_TRY(deliver(txn, "The arena", player, "Welcome, and good hunting.", NULL));
        }
    }
    return PAWL_OK;
}

/* A random bot boasts to another player. */
static pawl_status post(pawl_context *context) {
    const World *world = context->user;
    pawl_txn *txn = pawl_context_txn(context);
    Dice dice = dice_for(world->genesis.seed, DICE_POST, context->tick, 0);
    const uint32_t from = dice_below(&dice, world->player_count);
    const uint32_t to =
        (from + 1 + dice_below(&dice, world->player_count - 1)) % world->player_count;
    if (world_session(world, world->players[from]) != NULL) {
        return PAWL_OK;
    }
    Tally tally;
    char text[64];
    PAWL_TRY(PAWL_READ(txn, world->players[from], Tally, &tally));
    (void)snprintf(text, sizeof text, "Kills so far: %" PRIu64 ". See what I have for sale.",
                   tally.kills);
    return mail_send(txn, world->players[from], world->players[to], text);
}

pawl_status mail_add_systems(pawl_runtime *runtime, World *world) {
    PAWL_TRY(pawl_runtime_add(runtime, &(pawl_system){.name = "welcome",
                                                      .user = world,
                                                      .run = welcome,
                                                      .transitions = "Hunter",
                                                      .reads = "Mail",
                                                      .writes = "Name",
                                                      .spawns = "Letter",
                                                      .destroys = "Letter"}));
    return pawl_runtime_add(runtime, &(pawl_system){.name = "post",
                                                    .user = world,
                                                    .run = post,
                                                    .reads = "Name, Item, Tally",
                                                    .writes = "Mail",
                                                    .spawns = "Letter",
                                                    .destroys = "Letter",
                                                    .after = "welcome",
                                                    .divisor = TICKS_PER_LETTER});
}
