/* The mirror on plain messages with edits, orders and typed answers, without an engine. */
#include "net/message.h"

#include <string.h>

typedef struct Flag {
    char text[3];
    bool is_up;
} Flag;

/* The parts of a welcome that a test spoils. */
typedef struct list_layout {
    uint32_t member_bytes;
    uint8_t flags;
    uint32_t element_bytes;
    uint8_t element_flags;
    uint16_t enum_values; /* of the bool */
} list_layout;

static const list_layout sound = {sizeof(pawl_list), PAWL_UNBOUNDED, sizeof(Flag), 0, 0};

static void add_field(message *to, const char *name, pawl_type type, uint32_t offset, uint32_t size,
                      uint8_t flags) {
    add_text(to, name);
    add_number(to, type, 1);
    add_number(to, offset, 4);
    add_number(to, size, 4);
    add_number(to, flags, 1);
}

/* A Mast has only a list of Flags. */
static void add_mast_layout(message *to, list_layout layout) {
    add_text(to, "Mast");
    add_number(to, sizeof(pawl_list), 4);
    add_number(to, 1, 2);
    add_field(to, "flags", PAWL_STRUCT, 0, layout.member_bytes, layout.flags);
    add_number(to, layout.element_bytes, 4);
    add_number(to, 2, 2);
    add_field(to, "text", PAWL_TEXT, 0, 3, layout.element_flags);
    add_number(to, 0, 2);
    add_field(to, "is_up", PAWL_BOOL, 3, 1, 0);
    add_number(to, layout.enum_values, 2);
    for (uint16_t i = 0; i < layout.enum_values; i++) {
        add_text(to, "UP");
        add_number(to, i, 8);
    }
}

static message welcome_with(list_layout layout) {
    message welcome = begin_message(PAWL_MESSAGE_WELCOME);
    add_number(&welcome, PAWL_WIRE_VERSION, 4);
    add_number(&welcome, 5, 8);
    add_number(&welcome, PAWL_PLAYER, 1);
    add_number(&welcome, 0, 2);
    add_number(&welcome, 1, 2);
    add_mast_layout(&welcome, sound);
    add_number(&welcome, 1, 2);
    add_text(&welcome, "all");
    add_number(&welcome, 1, 1);
    add_number(&welcome, 1, 1);
    add_mast_layout(&welcome, layout);
    add_number(&welcome, 1, 2);
    add_number(&welcome, 0, 2);
    add_text(&welcome, "Ship");
    return welcome;
}

static pawl_status apply(pawl_mirror *mirror, message sent) {
    return pawl_mirror_apply(mirror, sent.bytes, sent.size);
}

static message begin_frame(uint64_t tick, uint8_t flags) {
    message frame = begin_message(PAWL_MESSAGE_FRAME);
    const uint64_t head[] = {tick, 0, 9, 1};
    add_bytes(&frame, head, sizeof head);
    add_number(&frame, flags, 1);
    add_number(&frame, PAWL_ITEM_VIEW, 3);
    return frame;
}

/* An ENTER or a CHANGE of a Mast, up to its edit's patches. The member of entity 2 has a forged
 * handle. */
static void add_mast(message *frame, pawl_item_kind kind, uint64_t id, uint32_t count,
                     uint32_t kept, uint32_t patches) {
    add_number(frame, kind, 1);
    add_number(frame, id, 8);
    add_number(frame, kind == PAWL_ITEM_CHANGE, kind == PAWL_ITEM_CHANGE ? 4 : 2);
    add_number(frame, 1, 4);
    add_bytes(frame, &(pawl_list){id == 2, count, id == 2}, sizeof(pawl_list));
    add_number(frame, kept, 4);
    add_number(frame, patches, 4);
}

static void add_patch(message *frame, uint32_t offset, const char *bytes) {
    add_number(frame, offset, 4);
    add_number(frame, strlen(bytes), 4);
    add_bytes(frame, bytes, strlen(bytes));
}

static void add_answer(message *frame, pawl_reply_kind kind, uint16_t type, uint32_t count,
                       const char *contents) {
    add_number(frame, PAWL_ITEM_REPLY, 1);
    add_bytes(frame, (uint64_t[]){1, 1}, 16);
    add_number(frame, kind, 1);
    add_number(frame, type, 2);
    add_number(frame, sizeof(pawl_list) + strlen(contents), 4);
    add_bytes(frame, &(pawl_list){UINT64_MAX, count, UINT32_MAX}, sizeof(pawl_list));
    add_bytes(frame, contents, strlen(contents));
}

static void add_order(message *frame, const uint64_t *ids, size_t count) {
    add_number(frame, PAWL_ITEM_ORDER, 1);
    add_number(frame, count, 4);
    add_bytes(frame, ids, count * sizeof *ids);
}

/* Ships 1, 2 and 3 have the flags "aa" and "bb". */
static pawl_mirror *mirror_of_three(uint64_t limit_bytes) {
    pawl_mirror *mirror = NULL;
    assert_client(PAWL_OK, pawl_mirror_create(&(pawl_mirror_options){limit_bytes}, &mirror));
    assert_client(PAWL_OK, apply(mirror, welcome_with(sound)));
    message frame = begin_frame(1, 0);
    for (uint64_t id = 1; id <= 3; id++) {
        add_mast(&frame, PAWL_ITEM_ENTER, id, 2, 0, 0);
        add_bytes(&frame, "aa\0\1bb\0\1", 8);
    }
    assert_client(PAWL_OK, apply(mirror, frame));
    return mirror;
}

static void assert_flags(const pawl_mirror *mirror, uint64_t id, const char *bytes,
                         uint32_t count) {
    const pawl_mirrored *ship = pawl_mirror_find(mirror, "all", (pawl_entity){id});
    size_t found = 0;
    const Flag *flags = PAWL_MIRRORED_LIST(ship, "Mast.flags", Flag, &found);
    assert_int_equal(found, count);
    assert_memory_equal(flags, bytes, count * sizeof(Flag) + 1);
    assert_memory_equal(pawl_mirrored_field(ship, "Mast.flags", NULL), &(pawl_list){.count = count},
                        sizeof(pawl_list));
}

static void edited_contents_and_answers_are_safe_to_use(void **unused) {
    (void)unused;
    pawl_mirror *mirror = mirror_of_three(0);
    message frame = begin_frame(2, 0);
    add_mast(&frame, PAWL_ITEM_CHANGE, 2, 3, 8, 1);
    add_patch(&frame, 4, "cccc");
    add_bytes(&frame, "dddd", 4);
    add_answer(&frame, PAWL_REPLY_ANSWER, 1, 1, "eeee");
    add_answer(&frame, PAWL_REPLY_ANSWER, 0, 1, "ffff");
    add_order(&frame, (uint64_t[]){3, 99, 3, 0, 2}, 5);
    assert_client(PAWL_OK, apply(mirror, frame));
    assert_flags(mirror, 1, "aa\0\1bb\0\1", 2);
    assert_flags(mirror, 2, "aa\0\1cc\0\1dd\0\1", 3);
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(pawl_mirror_at(mirror, "all", i)->entity.id, 3 - i);
    }
    assert_memory_equal(pawl_mirror_reply(mirror, 0)->bytes, &(pawl_list){.count = 1},
                        sizeof(pawl_list));
    assert_memory_equal(PAWL_REPLY_LIST(pawl_mirror_reply(mirror, 0), "Mast.flags", Flag, NULL),
                        "ee\0\1", 5);
    assert_null(PAWL_REPLY_LIST(pawl_mirror_reply(mirror, 1), "Mast.flags", Flag, NULL));

    frame = begin_frame(3, PAWL_FRAME_RESYNC);
    add_mast(&frame, PAWL_ITEM_ENTER, 1, 2, 0, 0);
    add_bytes(&frame, "aa\0\1bb\0\1", 8);
    add_mast(&frame, PAWL_ITEM_ENTER, 3, 2, 0, 0);
    add_bytes(&frame, "aa\0\1bb\0\0", 8);
    assert_client(PAWL_OK, apply(mirror, frame));
    assert_true(pawl_mirror_update(mirror, 0)->entity.id == 3 &&
                pawl_mirror_update(mirror, 0)->kind == PAWL_CHANGED);
    assert_int_equal(pawl_mirror_update(mirror, 1)->kind, PAWL_LEFT);
    assert_null(pawl_mirror_update(mirror, 2));
    pawl_mirror_destroy(mirror);
}

static void a_bad_edit_changes_nothing(void **unused) {
    (void)unused;
    message bad[14];
    for (size_t i = 0; i < PAWL_COUNT(bad); i++) {
        bad[i] = begin_frame(2, 0);
        add_mast(&bad[i], PAWL_ITEM_CHANGE, 1, 3, 8, 1);
        add_patch(&bad[i], 0, "xxxx");
        add_bytes(&bad[i], "yyyy", 4);
        add_mast(&bad[i], PAWL_ITEM_ENTER, 4, 1, 0, 0);
        add_bytes(&bad[i], "zzzz", 4);
        add_order(&bad[i], (uint64_t[]){3}, 1);
    }
    add_mast(&bad[0], PAWL_ITEM_CHANGE, 2, 3, 12, 0);
    add_mast(&bad[1], PAWL_ITEM_CHANGE, 2, 1, 8, 0);
    add_mast(&bad[2], PAWL_ITEM_ENTER, 2, 2, 8, 0);
    add_mast(&bad[3], PAWL_ITEM_CHANGE, 2, 2, 7, 0);
    add_bytes(&bad[3], "x", 1);
    add_mast(&bad[4], PAWL_ITEM_CHANGE, 2, 2, 8, 1);
    add_patch(&bad[4], 8, "xxxx");
    add_mast(&bad[5], PAWL_ITEM_CHANGE, 2, 2, 8, 1);
    add_patch(&bad[5], 2, "xxxx");
    add_mast(&bad[6], PAWL_ITEM_CHANGE, 2, 2, 8, 2);
    add_patch(&bad[6], 4, "xxxx");
    add_patch(&bad[6], 0, "xxxx");
    add_mast(&bad[7], PAWL_ITEM_CHANGE, 2, 2, 8, UINT32_MAX);
    add_mast(&bad[8], PAWL_ITEM_CHANGE, 2, (UINT32_C(1) << 30) + 2, 8, 0);
    add_mast(&bad[9], PAWL_ITEM_CHANGE, 2, 3, 8, 0);
    add_order(&bad[10], (uint64_t[]){2}, 1);
    add_answer(&bad[11], PAWL_REPLY_ANSWER, 2, 1, "xxxx");
    add_answer(&bad[12], PAWL_REPLY_ANSWER, 1, 2, "xxxx");
    add_answer(&bad[13], PAWL_REPLY_REFUSAL, 1, 1, "xxxx");
    pawl_mirror *mirror = mirror_of_three(0);
    for (size_t i = 0; i < PAWL_COUNT(bad); i++) {
        assert_client(PAWL_CORRUPT, apply(mirror, bad[i]));
        assert_int_equal(pawl_mirror_count(mirror, "all"), 3);
        for (uint64_t id = 1; id <= 3; id++) {
            assert_int_equal(pawl_mirror_at(mirror, "all", id - 1)->entity.id, id);
            assert_flags(mirror, id, "aa\0\1bb\0\1", 2);
        }
    }
    pawl_mirror_destroy(mirror);
}

static void contents_count_towards_the_limit_while_they_are_held(void **unused) {
    (void)unused;
    static const Flag many[1000];
    pawl_mirror *mirror = mirror_of_three(sizeof many + 1000);
    for (uint64_t tick = 2; tick < 20; tick++) {
        message frame = begin_frame(tick, 0);
        add_mast(&frame, PAWL_ITEM_ENTER, 4, tick % 2 == 0 ? PAWL_COUNT(many) : 0, 0, 0);
        add_bytes(&frame, many, tick % 2 == 0 ? sizeof many : 0);
        assert_client(PAWL_OK, apply(mirror, frame));
        frame = begin_frame(tick + 1, 0);
        add_mast(&frame, PAWL_ITEM_ENTER, 5, PAWL_COUNT(many), 0, 0);
        add_bytes(&frame, many, sizeof many);
        add_number(&frame, 0, 1);
        assert_client(tick % 2 == 0 ? PAWL_LIMIT : PAWL_CORRUPT, apply(mirror, frame));
    }
    pawl_mirror_destroy(mirror);
}

static void a_welcome_with_a_bad_list_is_refused(void **unused) {
    (void)unused;
    list_layout bad[] = {sound, sound, sound, sound, sound, sound};
    bad[0].member_bytes = 8;
    bad[1].flags = PAWL_INDEXED;
    bad[2].element_bytes = 0;
    bad[3].element_bytes = PAWL_MAX_COMPONENT_BYTES + 1;
    bad[4].element_flags = PAWL_UNBOUNDED;
    bad[5].enum_values = 1;
    pawl_mirror *mirror = NULL;
    assert_client(PAWL_OK, pawl_mirror_create(NULL, &mirror));
    for (size_t i = 0; i < PAWL_COUNT(bad); i++) {
        assert_client(PAWL_CORRUPT, apply(mirror, welcome_with(bad[i])));
    }
    assert_client(PAWL_OK, apply(mirror, welcome_with(sound)));
    pawl_mirror_destroy(mirror);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(edited_contents_and_answers_are_safe_to_use),
        cmocka_unit_test(a_bad_edit_changes_nothing),
        cmocka_unit_test(contents_count_towards_the_limit_while_they_are_held),
        cmocka_unit_test(a_welcome_with_a_bad_list_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
