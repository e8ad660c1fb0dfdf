/* The mirror on plain messages, without an engine or a socket. */
#include "net/message.h"
#include "support/dice.h"

#include <string.h>

typedef struct Badge {
    char text[6];
    bool shines;
} Badge;

typedef struct Purse {
    int64_t gold;
} Purse;

enum { BADGE = 1, PURSE = 2, KNIGHT = 7 };

static void add_field(message *to, const char *name, pawl_type type, uint32_t offset,
                      uint32_t size) {
    add_text(to, name);
    add_number(to, type, 1);
    add_number(to, offset, 4);
    add_number(to, size, 4);
    add_number(to, 0, 1 + 2);
}

static void add_badge_layout(message *to, uint32_t size, uint32_t bool_offset) {
    add_text(to, "Badge");
    add_number(to, size, 4);
    add_number(to, 2, 2);
    add_field(to, "text", PAWL_TEXT, 0, 6);
    add_field(to, "shines", PAWL_BOOL, bool_offset, 1);
}

/* A request is a Badge with a byte of padding. */
static message welcome_with(uint32_t version, uint32_t bool_offset) {
    message welcome = begin_message(PAWL_MESSAGE_WELCOME);
    add_number(&welcome, version, 4);
    add_number(&welcome, 5, 8);
    add_number(&welcome, PAWL_PLAYER, 1);
    add_number(&welcome, 1, 2);
    add_badge_layout(&welcome, sizeof(Badge) + 1, 6);
    add_number(&welcome, 0, 4 + 2);
    add_number(&welcome, 1, 2);
    add_text(&welcome, "all");
    add_number(&welcome, 1, 1);
    add_number(&welcome, 2, 1);
    add_badge_layout(&welcome, sizeof(Badge), bool_offset);
    add_text(&welcome, "Purse");
    add_number(&welcome, sizeof(Purse), 4);
    add_number(&welcome, 1, 2);
    add_field(&welcome, "gold", PAWL_I64, 0, 8);
    add_number(&welcome, 1, 2);
    add_number(&welcome, KNIGHT, 2);
    add_text(&welcome, "Knight");
    return welcome;
}

static pawl_status apply(pawl_mirror *mirror, message sent) {
    return pawl_mirror_apply(mirror, sent.bytes, sent.size);
}

static pawl_mirror *welcomed_mirror(uint64_t limit_bytes) {
    pawl_mirror *mirror = NULL;
    assert_client(PAWL_OK, pawl_mirror_create(&(pawl_mirror_options){limit_bytes}, &mirror));
    assert_client(PAWL_OK, apply(mirror, welcome_with(PAWL_WIRE_VERSION, 6)));
    return mirror;
}

static message begin_frame(uint64_t tick, uint8_t flags) {
    message frame = begin_message(PAWL_MESSAGE_FRAME);
    const uint64_t head[] = {tick, tick * 1000, 9, 1};
    add_bytes(&frame, head, sizeof head);
    add_number(&frame, flags, 1);
    add_number(&frame, PAWL_ITEM_VIEW, 1);
    add_number(&frame, 0, 2);
    return frame;
}

static void add_item(message *frame, pawl_item_kind kind, uint64_t id) {
    add_number(frame, kind, 1);
    add_number(frame, id, 8);
}

static void add_enter(message *frame, uint64_t id, int64_t gold) {
    add_item(frame, PAWL_ITEM_ENTER, id);
    add_number(frame, KNIGHT, 2);
    add_number(frame, PURSE, 4);
    add_bytes(frame, &gold, sizeof gold);
}

static void add_change(message *frame, uint64_t id, uint32_t present, uint32_t sent) {
    add_item(frame, PAWL_ITEM_CHANGE, id);
    add_number(frame, present, 4);
    add_number(frame, sent, 4);
}

static void add_reply(message *frame, uint64_t sequence, uint8_t kind, const char *text) {
    add_item(frame, PAWL_ITEM_REPLY, sequence);
    add_number(frame, sequence, 8);
    add_number(frame, kind, 1);
    add_number(frame, 0, 2);
    add_number(frame, strlen(text), 4);
    add_bytes(frame, text, strlen(text));
}

/* Entities 1, 2 and 3 have ten times their id. */
static pawl_mirror *mirror_of_three(uint64_t limit_bytes) {
    pawl_mirror *mirror = welcomed_mirror(limit_bytes);
    message frame = begin_frame(1, 0);
    for (int64_t id = 1; id <= 3; id++) {
        add_enter(&frame, (uint64_t)id, 10 * id);
    }
    assert_client(PAWL_OK, apply(mirror, frame));
    return mirror;
}

/* -1 if it is absent. */
static int64_t gold_of(const pawl_mirror *mirror, uint64_t id) {
    const Purse *purse = PAWL_MIRRORED(pawl_mirror_find(mirror, "all", (pawl_entity){id}), Purse);
    return purse != NULL ? purse->gold : -1;
}

static void assert_still_three(const pawl_mirror *mirror) {
    assert_int_equal(pawl_mirror_get_state(mirror)->tick, 1);
    assert_int_equal(pawl_mirror_count(mirror, "all"), 3);
    for (uint64_t id = 1; id <= 4; id++) {
        assert_int_equal(gold_of(mirror, id), id <= 3 ? 10 * (int64_t)id : -1);
    }
    assert_null(pawl_mirror_update(mirror, 0));
    assert_null(pawl_mirror_reply(mirror, 0));
}

static void assert_update(const pawl_mirror *mirror, size_t index, pawl_update_kind kind,
                          uint64_t id, uint32_t components) {
    const pawl_update *update = pawl_mirror_update(mirror, index);
    assert_non_null(update);
    assert_int_equal(update->kind, kind);
    assert_int_equal(update->entity.id, id);
    assert_int_equal(update->components, components);
}

static void values_are_read_by_name_and_are_safe_to_use(void **unused) {
    (void)unused;
    pawl_mirror *mirror = mirror_of_three(0);
    message frame = begin_frame(2, 0);
    add_change(&frame, 1, BADGE, BADGE);
    add_bytes(&frame, "abcdef\x7f", sizeof(Badge));
    add_reply(&frame, 8, PAWL_REPLY_REFUSAL, "12345678");
    add_reply(&frame, 9, PAWL_REPLY_ANSWER, "yes");
    assert_client(PAWL_OK, apply(mirror, frame));

    const pawl_mirrored *knight = pawl_mirror_find(mirror, "all", (pawl_entity){1});
    const pawl_field *field = NULL;
    assert_string_equal(knight->archetype, "Knight");
    assert_string_equal(PAWL_MIRRORED(knight, Badge)->text, "abcde");
    assert_int_equal(*(const uint8_t *)pawl_mirrored_field(knight, "Badge.shines", &field), 1);
    assert_int_equal(field->type, PAWL_BOOL);
    assert_null(pawl_mirrored_field(knight, "Purse.gold", NULL));
    assert_null(pawl_mirrored_field(knight, "Badge", NULL));
    assert_null(pawl_mirrored_component(knight, "Badge", 8));
    assert_non_null(strstr(pawl_client_last_error(), "7 bytes"));
    assert_update(mirror, 0, PAWL_CHANGED, 1, BADGE | PURSE);
    assert_string_equal(pawl_mirror_reply(mirror, 0)->bytes, "12345678");
    assert_string_equal(pawl_mirror_reply(mirror, 1)->bytes, "yes");
    pawl_mirror_destroy(mirror);
}

static void a_resync_lists_only_the_differences(void **unused) {
    (void)unused;
    pawl_mirror *mirror = mirror_of_three(0);
    message frame = begin_frame(50, PAWL_FRAME_RESYNC);
    add_enter(&frame, 1, 10);
    add_enter(&frame, 2, 21);
    add_enter(&frame, 4, 40);
    assert_client(PAWL_OK, apply(mirror, frame));
    assert_update(mirror, 0, PAWL_CHANGED, 2, PURSE);
    assert_update(mirror, 1, PAWL_ENTERED, 4, PURSE);
    assert_update(mirror, 2, PAWL_LEFT, 3, PURSE);
    assert_null(pawl_mirror_update(mirror, 3));
    assert_int_equal(pawl_mirror_count(mirror, "all"), 3);
    assert_true(pawl_mirror_get_state(mirror)->is_resync);
    pawl_mirror_destroy(mirror);
}

static message frame_of_every_item(void) {
    message frame = begin_frame(2, 0);
    add_enter(&frame, 4, 40);
    add_item(&frame, PAWL_ITEM_LEAVE, 1);
    add_reply(&frame, 9, PAWL_REPLY_ANSWER, "yes");
    add_change(&frame, 2, PURSE, PURSE);
    add_number(&frame, 21, 8);
    return frame;
}

static void a_malformed_frame_changes_nothing(void **unused) {
    (void)unused;
    message bad[14];
    for (size_t i = 0; i < PAWL_COUNT(bad); i++) {
        bad[i] = frame_of_every_item();
    }
    add_enter(&bad[0], 4, 41);
    add_change(&bad[1], 1, 0, 0);
    add_item(&bad[2], PAWL_ITEM_LEAVE, 99);
    add_enter(&bad[3], 0, 0);
    add_change(&bad[4], 3, BADGE | PURSE, 0);
    add_change(&bad[5], 3, 4, 4);
    add_number(&bad[6], PAWL_ITEM_RESET, 1);
    add_number(&bad[7], PAWL_ITEM_VIEW | 1 << 8, 3);
    add_number(&bad[8], 77, 1);
    add_reply(&bad[9], 10, PAWL_REPLY_ANSWER, "not settled");
    add_item(&bad[10], PAWL_ITEM_ENTER, 5);
    add_number(&bad[10], KNIGHT - 1, 6);
    add_item(&bad[11], PAWL_ITEM_ENTER, 5);
    bad[12] = begin_frame(1, 0);
    bad[13] = welcome_with(PAWL_WIRE_VERSION, 6);

    pawl_mirror *mirror = mirror_of_three(0);
    for (size_t i = 0; i < PAWL_COUNT(bad); i++) {
        assert_client(PAWL_CORRUPT, apply(mirror, bad[i]));
        assert_still_three(mirror);
    }
    assert_client(PAWL_OK, apply(mirror, frame_of_every_item()));
    assert_int_equal(gold_of(mirror, 1), -1);
    assert_int_equal(gold_of(mirror, 2), 21);
    assert_int_equal(gold_of(mirror, 4), 40);
    pawl_mirror_destroy(mirror);
}

static void a_frame_over_the_limit_changes_nothing(void **unused) {
    (void)unused;
    pawl_mirror *mirror = mirror_of_three(1024);
    message frame = begin_frame(2, PAWL_FRAME_RESYNC);
    for (uint64_t id = 1; id < 100; id++) {
        add_enter(&frame, id, 0);
    }
    assert_client(PAWL_LIMIT, apply(mirror, frame));
    assert_still_three(mirror);
    pawl_mirror_destroy(mirror);
}

static void a_bad_welcome_is_refused(void **unused) {
    (void)unused;
    pawl_mirror *mirror = NULL;
    assert_client(PAWL_OK, pawl_mirror_create(NULL, &mirror));
    assert_client(PAWL_CORRUPT, apply(mirror, begin_frame(1, 0)));
    assert_client(PAWL_FOREIGN, apply(mirror, welcome_with(PAWL_WIRE_VERSION + 1, 6)));
    assert_client(PAWL_CORRUPT, apply(mirror, welcome_with(PAWL_WIRE_VERSION, 5)));
    assert_client(PAWL_CORRUPT, apply(mirror, welcome_with(PAWL_WIRE_VERSION, UINT32_MAX)));
    message cut = welcome_with(PAWL_WIRE_VERSION, 6);
    while (--cut.size > 0) {
        memcpy(cut.bytes, &cut.size, 4);
        assert_client(PAWL_CORRUPT, apply(mirror, cut));
    }
    assert_int_equal(pawl_mirror_get_state(mirror)->view_count, 0);
    pawl_mirror_destroy(mirror);
}

static void a_request_carries_nothing_but_its_fields(void **unused) {
    (void)unused;
    pawl_mirror *mirror = welcomed_mirror(0);
    const pawl_outgoing *request = NULL;
    assert_client(PAWL_INVALID, pawl_mirror_request(mirror, "Purse", "", 8, &request));
    assert_client(PAWL_INVALID, pawl_mirror_request(mirror, "Badge", "", 1, &request));
    assert_client(PAWL_OK, pawl_mirror_request(mirror, "Badge", "hi\0xyz\1!", 8, &request));
    const message expected = request_message(0, 1, "hi\0\0\0\0\1\0", 8);
    assert_int_equal(request->size, expected.size);
    assert_memory_equal(request->bytes, expected.bytes, expected.size);
    pawl_mirror_destroy(mirror);
}

static void entities_come_and_go_as_in_a_model(void **unused) {
    (void)unused;
    enum { IDS = 300 };
    dice random = {dice_seed()};
    uint64_t ids[IDS];
    int64_t golds[IDS];
    for (size_t i = 0; i < IDS; i++) {
        ids[i] = dice_roll(&random) >> 1 | 1;
        golds[i] = -1;
    }
    pawl_mirror *mirror = welcomed_mirror(0);
    for (int64_t tick = 1; tick <= 200; tick++) {
        message frame = begin_frame((uint64_t)tick, 0);
        for (size_t i = dice_below(&random, 8); i < IDS; i += 1 + dice_below(&random, 8)) {
            if (golds[i] >= 0 && dice_one_in(&random, 2)) {
                add_item(&frame, PAWL_ITEM_LEAVE, ids[i]);
                golds[i] = -1;
            } else {
                add_enter(&frame, ids[i], golds[i] = tick);
            }
        }
        assert_client(PAWL_OK, apply(mirror, frame));
        size_t count = 0;
        for (size_t i = 0; i < IDS; i++) {
            assert_int_equal(gold_of(mirror, ids[i]), golds[i]);
            count += golds[i] >= 0;
        }
        assert_int_equal(pawl_mirror_count(mirror, "all"), count);
    }
    pawl_mirror_destroy(mirror);
}

static void a_heartbeat_changes_nothing_and_a_frame_says_if_it_is_partial(void **unused) {
    (void)unused;
    pawl_mirror *mirror = NULL;
    assert_client(PAWL_OK, pawl_mirror_create(NULL, &mirror));
    const pawl_mirror_state *state = pawl_mirror_get_state(mirror);
    assert_client(PAWL_OK, apply(mirror, welcome_with(PAWL_WIRE_VERSION, 6)));
    assert_client(PAWL_OK, apply(mirror, begin_frame(1, PAWL_FRAME_PARTIAL)));
    message heartbeat = begin_message(PAWL_MESSAGE_HEARTBEAT);
    assert_client(PAWL_OK, apply(mirror, heartbeat));
    assert_true(state->frames == 1 && state->is_partial && !state->is_resync);
    assert_client(PAWL_OK, apply(mirror, begin_frame(2, PAWL_FRAME_RESYNC)));
    assert_true(!state->is_partial && state->is_resync);
    assert_client(PAWL_CORRUPT, apply(mirror, begin_frame(3, 2 * PAWL_FRAME_PARTIAL)));

    const pawl_outgoing *own = NULL;
    assert_client(PAWL_OK, pawl_mirror_heartbeat(mirror, &own));
    assert_int_equal(own->size, heartbeat.size);
    assert_memory_equal(own->bytes, heartbeat.bytes, heartbeat.size);
    add_number(&heartbeat, 0, 1);
    assert_client(PAWL_CORRUPT, apply(mirror, heartbeat));
    pawl_mirror_destroy(mirror);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_heartbeat_changes_nothing_and_a_frame_says_if_it_is_partial),
        cmocka_unit_test(values_are_read_by_name_and_are_safe_to_use),
        cmocka_unit_test(a_resync_lists_only_the_differences),
        cmocka_unit_test(a_malformed_frame_changes_nothing),
        cmocka_unit_test(a_frame_over_the_limit_changes_nothing),
        cmocka_unit_test(a_bad_welcome_is_refused),
        cmocka_unit_test(a_request_carries_nothing_but_its_fields),
        cmocka_unit_test(entities_come_and_go_as_in_a_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
