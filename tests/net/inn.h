/* A world with every kind of field and component, and mirrors that a hub serves without sockets. */
#ifndef PAWL_TESTS_NET_INN_H
#define PAWL_TESTS_NET_INN_H

#include "net/message.h"
#include "support/guest.h"

PAWL_DEFINE_ENUM(Rarity, (CURSED, -3), (COMMON, 0), RARE, (EPIC, 10));
PAWL_DEFINE(Vec2, (float, x), (float, y));
/* It has padding after `kind`, and at its end. */
PAWL_DEFINE(Step, (uint8_t, kind), (Vec2, to), (Rarity, ground), PAWL_ARRAY(char, note, 5),
            (bool, is_safe));
PAWL_DEFINE(Place, (Vec2, at));
PAWL_DEFINE(Item, (pawl_entity, holder, PAWL_INDEXED), (Rarity, rarity), PAWL_ARRAY(Step, ways, 2));
PAWL_DEFINE(Score, (int32_t, season), (int32_t, points), (pawl_string, name, PAWL_CASELESS));
PAWL_DEFINE(Mail, (pawl_string, body), (int16_t, stamp), PAWL_LIST(Step, path), (pawl_bytes, blob),
            PAWL_LIST(pawl_entity, gifts));
PAWL_DEFINE(Burning, (int32_t, heat), (pawl_string, cause));
PAWL_DEFINE(Leash, (pawl_entity, to, PAWL_INDEXED));
PAWL_DEFINE(Glow, (int32_t, level));
PAWL_DEFINE(Rules, (int32_t, tax), (pawl_string, greeting));

/* What tests put in padding, and after the end of a text. */
enum { POISON = 0xee };

/* A Hero has a Place, a Score and Mail. A Thing has those and an Item, and a Bag only an Item.
 * Burning, Leash, Glow and the tag Stunned are attachable, and Rules is a singleton. */
void open_inn(fixture *test);

/* A valid step, with POISON wherever it may have any. */
void make_step(Step *made, uint32_t number);
/* The same step as a client must get it. */
void make_clean_step(Step *made, uint32_t number);

typedef struct patron {
    pawl_hub *hub;
    pawl_client client;
    pawl_mirror *mirror;
    const pawl_mirror_state *state;
    pawl_entity entity; /* what the next tick binds it to */
    uint8_t *taken;     /* the last message */
    size_t taken_bytes;
    void (*on_frame)(struct patron *of); /* or null */
} patron;

/* Opens a hub that sends early, with a system that binds the patrons which have joined. */
pawl_hub *open_inn_hub(fixture *test, pawl_hub_options options, patron *patrons, size_t count);

void patron_join(patron *joining, pawl_hub *hub, pawl_role role, pawl_entity entity);
/* Applies all that the hub has ready, and returns its size. */
size_t patron_receive(patron *receiving);
/* Hands the hub a request that the patron's mirror has encoded. */
pawl_status patron_submit(const patron *sender, const pawl_outgoing *request);
void patron_leave(patron *leaving);

#endif
