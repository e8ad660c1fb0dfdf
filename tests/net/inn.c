#include "inn.h"

#include <stdlib.h>
#include <string.h>

void open_inn(fixture *test) {
    static const Rules rules = {.tax = 7};
    static const pawl_index indexes[] = {{"season, points", false}};
    static const pawl_component components[] = {
        PAWL_DEFINED(Place),
        PAWL_DEFINED(Item),
        PAWL_DEFINED(Score, .indexes = indexes, .index_count = 1),
        PAWL_DEFINED(Mail),
        PAWL_DEFINED(Burning, .attachable = true),
        PAWL_DEFINED(Leash, .attachable = true),
        PAWL_DEFINED(Glow, .attachable = true, .storage = PAWL_SINGLE_VERSION),
        PAWL_DEFINED(Rules, .singleton = true, .default_value = &rules),
        PAWL_TAG("Stunned")};
    static const pawl_archetype archetypes[] = {
        {"Hero", "Place, Score, Mail", .position = "Place.at.x, Place.at.y"},
        {"Thing", "Place, Score, Mail, Item", .position = "Place.at.x, Place.at.y"},
        PAWL_ARCHETYPE("Bag", "Item")};
    test->options.components = components;
    test->options.component_count = PAWL_COUNT(components);
    test->options.archetypes = archetypes;
    test->options.archetype_count = PAWL_COUNT(archetypes);
    open_db(test);
}

static void fill_step(Step *made, uint32_t number, int background) {
    memset(made, background, sizeof *made);
    made->kind = (uint8_t)(number % 100);
    made->to.x = (float)(number % 7);
    made->to.y = 1;
    made->ground = number % 2 == 0 ? EPIC : CURSED;
    memset(made->note, 'n', number % 5);
    made->note[number % 5] = '\0';
    made->is_safe = number % 3 == 0;
}

void make_step(Step *made, uint32_t number) {
    fill_step(made, number, POISON);
}

void make_clean_step(Step *made, uint32_t number) {
    fill_step(made, number, 0);
}

static struct {
    patron *patrons;
    size_t count;
} seated;

static pawl_status bind_patrons(pawl_context *context) {
    for (const patron *next = seated.patrons; next < seated.patrons + seated.count; next++) {
        if (next->mirror != NULL) {
            PAWL_TRY(pawl_clients_bind(pawl_context_clients(context), next->client, next->entity));
        }
    }
    return PAWL_OK;
}

pawl_hub *open_inn_hub(fixture *test, pawl_hub_options options, patron *patrons, size_t count) {
    seated.patrons = patrons;
    seated.count = count;
    options.sends_early = true;
    add_system(test, (pawl_system){.name = "bind", .run = bind_patrons});
    return open_hub(test, options);
}

void patron_join(patron *joining, pawl_hub *hub, pawl_role role, pawl_entity entity) {
    *joining = (patron){.hub = hub, .entity = entity};
    assert_ok(pawl_hub_join(hub, &(uint8_t){(uint8_t)role}, 1, &joining->client));
    assert_client(PAWL_OK, pawl_mirror_create(NULL, &joining->mirror));
    joining->state = pawl_mirror_get_state(joining->mirror);
    assert_true(patron_receive(joining) > 0);
}

size_t patron_receive(patron *receiving) {
    for (size_t all = 0, size = 0;; all += size) {
        const pawl_status status = pawl_hub_take(receiving->hub, receiving->client, NULL, 0, &size);
        if (status != PAWL_LIMIT) {
            assert_ok(status);
            return all;
        }
        free(receiving->taken);
        receiving->taken = malloc(size);
        assert_ok(pawl_hub_take(receiving->hub, receiving->client, receiving->taken, size,
                                &receiving->taken_bytes));
        assert_client(PAWL_OK, pawl_mirror_apply(receiving->mirror, receiving->taken, size));
        if (receiving->on_frame != NULL) {
            receiving->on_frame(receiving);
        }
    }
}

pawl_status patron_submit(const patron *sender, const pawl_outgoing *request) {
    enum { HEAD_BYTES = PAWL_MESSAGE_HEADER_BYTES + 2 + 8 };
    const uint8_t *bytes = request->bytes;
    return pawl_hub_submit(sender->hub, sender->client, bytes[PAWL_MESSAGE_HEADER_BYTES],
                           request->sequence, bytes + HEAD_BYTES, request->size - HEAD_BYTES);
}

void patron_leave(patron *leaving) {
    assert_ok(pawl_hub_leave(leaving->hub, leaving->client));
    pawl_mirror_destroy(leaving->mirror);
    free(leaving->taken);
    *leaving = (patron){0};
}
