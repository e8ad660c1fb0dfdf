#include "kinds.h"

#include "verdict.h"

#include <inttypes.h>
#include <string.h>

#define DECLARE(name, storage, words, type, flags, rest_type)                 \
    {                                                                         \
        name,                                                                 \
            (const pawl_field[]){{"number", type, 0, 8, flags},               \
                                 {"rest", rest_type, 8, 8 * ((words)-1), 0}}, \
            2, 8 * (words), storage                                           \
    }

static const pawl_field realm_fields[] = {
    PAWL_FIELD(pawl_realm, closing),       PAWL_FIELD(pawl_realm, pinned),
    PAWL_FIELD(pawl_realm, divisor),       PAWL_FIELD(pawl_realm, cell_size),
    PAWL_FIELD(pawl_realm, low),           PAWL_FIELD(pawl_realm, high),
    PAWL_BYTES_FIELD(pawl_realm, reserved)};

const pawl_component part_declarations[PARTS] = {
    [GOLD] = DECLARE("Gold", PAWL_VERSIONED, 2, PAWL_I64, PAWL_INDEXED, PAWL_BYTES),
    [BADGE] = DECLARE("Badge", PAWL_VERSIONED, 2, PAWL_I64, PAWL_UNIQUE, PAWL_BYTES),
    [OWNER] = DECLARE("Owner", PAWL_VERSIONED, 2, PAWL_LINK, PAWL_CASCADE, PAWL_BYTES),
    [SCROLL] = DECLARE("Scroll", PAWL_VERSIONED, MAX_PART_WORDS, PAWL_I64, 0, PAWL_BYTES),
    [ALARM] = DECLARE("Alarm", PAWL_VERSIONED, 2, PAWL_I64, PAWL_INDEXED, PAWL_I64),
    [VAULT] = DECLARE("Vault", PAWL_COMMIT_ONLY, 3, PAWL_I64, PAWL_INDEXED, PAWL_BYTES),
    [PLACE] = DECLARE("Place", PAWL_SINGLE_VERSION, 3, PAWL_I64, PAWL_INDEXED, PAWL_BYTES),
    [CARGO] = DECLARE("Cargo", PAWL_SINGLE_VERSION, 45, PAWL_I64, 0, PAWL_BYTES),
    [MOOD] = DECLARE("Mood", PAWL_TRANSIENT, 2, PAWL_I64, 0, PAWL_BYTES),
    [HOME] = {"Home", &(const pawl_field){"number", PAWL_LINK, 0, 8, 0}, 1, 8, PAWL_COMMIT_ONLY},
    [SPOT] = DECLARE("Spot", PAWL_SINGLE_VERSION, 2, PAWL_I64, 0, PAWL_I64),
    [REALM] = PAWL_COMPONENT(pawl_realm, PAWL_VERSIONED, realm_fields),
};

const pawl_archetype kind_declarations[KINDS] = {
    [PLAYER] = {"Player", "Gold, Badge, Vault, Place, Mood"},
    [ITEM] = {"Item", "Gold, Owner, Place, Cargo"},
    [BOOK] = {"Book", "Scroll, Cargo, Mood"},
    [TIMER] = {"Timer", "Alarm"},
    [WALKER] = {"Walker", "Home, Spot", "Spot.number, Spot.rest", "Home.number"},
    [MAP] = {"Map", "pawl_realm"},
};

pawl_options options_with_schema(void) {
    return (pawl_options){.components = part_declarations,
                          .component_count = PARTS,
                          .archetypes = kind_declarations,
                          .archetype_count = KINDS};
}

uint32_t parts_of_kind(kind which) {
    uint32_t parts = 0;
    for (part each = 0; each < PARTS; each++) {
        if (strstr(kind_declarations[which].components, part_declarations[each].name) != NULL) {
            parts |= part_bit(each);
        }
    }
    return parts;
}

int64_t alarm_period(int64_t expiry) {
    return expiry % ALARM_STEP_NS % 3 * 16 * ALARM_STEP_NS;
}

/* Its bounds hold every number. */
static void realm_encode(int64_t number, pawl_realm *value) {
    *value = (pawl_realm){.low = {-0x1p63, -0x1p63},
                          .high = {0x1p63, 0x1p63},
                          .cell_size = (number & REALM_HAS_CELLS) != 0 ? 0x1p60 : 0x1p64,
                          .divisor = (uint32_t)(number / REALM_DIVISOR),
                          .pinned = (number & REALM_PINNED) != 0,
                          .closing = (number & REALM_CLOSING) != 0};
}

static int64_t realm_decode(const pawl_realm *value) {
    return (int64_t)value->divisor * REALM_DIVISOR + (value->pinned ? REALM_PINNED : 0) +
           (value->cell_size < 0x1p64 ? REALM_HAS_CELLS : 0) + value->closing;
}

void part_encode(part which, int64_t number, void *bytes) {
    if (which == REALM) {
        realm_encode(number, bytes);
        return;
    }
    uint64_t *words = bytes;
    for (size_t i = 0; i < part_declarations[which].size / sizeof *words; i++) {
        words[i] = (uint64_t)number * (1 + i * UINT64_C(0x9e3779b97f4a7c16));
    }
    if (which == ALARM) {
        words[1] = (uint64_t)alarm_period(number);
    }
}

int64_t part_decode(part which, const void *bytes) {
    const int64_t number = which == REALM ? realm_decode(bytes) : *(const int64_t *)bytes;
    part_bytes whole;
    part_encode(which, number, &whole);
    DEMAND(memcmp(&whole, bytes, part_declarations[which].size) == 0,
           "a value of %s that starts with %" PRId64 " is torn", part_declarations[which].name,
           number);
    return number;
}

pawl_status part_read(pawl_txn *txn, pawl_entity entity, part which, int64_t *number) {
    part_bytes bytes;
    const pawl_component *declared = &part_declarations[which];
    PAWL_TRY(pawl_txn_read(txn, entity, declared->name, &bytes, declared->size));
    *number = part_decode(which, &bytes);
    return PAWL_OK;
}

pawl_status part_write(pawl_txn *txn, pawl_entity entity, part which, int64_t number) {
    part_bytes bytes;
    part_encode(which, number, &bytes);
    return pawl_txn_write(txn, entity, part_declarations[which].name, &bytes,
                          part_declarations[which].size);
}

typedef struct initials {
    pawl_initial values[PARTS];
    size_t count;
    part_bytes bytes[PARTS];
} initials;

static void list_initials(const thing *born, initials *list) {
    list->count = 0;
    for (part which = 0; which < PARTS; which++) {
        if ((born->enabled & part_bit(which)) != 0) {
            part_encode(which, born->numbers[which], &list->bytes[which]);
            list->values[list->count++] = (pawl_initial){
                part_declarations[which].name, &list->bytes[which], part_declarations[which].size};
        }
    }
}

pawl_status thing_spawn(pawl_txn *txn, thing *born) {
    initials list;
    list_initials(born, &list);
    return pawl_txn_spawn(txn, kind_declarations[born->kind].name, list.values, list.count, 1,
                          &born->entity);
}

bool thing_queue(pawl_commands *commands, thing *born) {
    initials list;
    list_initials(born, &list);
    born->entity =
        pawl_commands_spawn(commands, kind_declarations[born->kind].name, list.values, list.count);
    return born->entity.id != 0;
}
