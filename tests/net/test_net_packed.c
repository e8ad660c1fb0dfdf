/* Requests and answers with unbounded fields, structs and enums. */
#include "net/inn.h"

#include <pawl/net/client.h>
#include <pawl/net/server.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

PAWL_DEFINE(Post, (pawl_string, text), (Rarity, rarity), (Step, first), PAWL_LIST(Step, path),
            PAWL_ARRAY(Step, spare, 2));
PAWL_DEFINE(Upload, (pawl_bytes, data));

enum { POST_BYTES = 1000, UPLOAD_BYTES = WORKLOAD(PAWL_MAX_VALUE_BYTES, 16) };

static bool is_short(void *user, const void *request) {
    (void)user;
    return ((const Post *)request)->text.length != 13;
}

static const pawl_request_type requests[] = {
    PAWL_REQUEST(Post, Post_fields, .per_second = 1000000, .is_valid = is_short,
                 .contents_bytes = POST_BYTES),
    PAWL_REQUEST(Upload, Upload_fields, .keeps_latest = true, .contents_bytes = UPLOAD_BYTES)};
static const pawl_answer_type answers[] = {PAWL_ANSWER_TYPE(Upload, Upload_fields),
                                           PAWL_ANSWER_TYPE(Post, Post_fields)};

static patron ann;

static pawl_status echo_post(pawl_context *context, const pawl_request *request) {
    pawl_clients *clients = pawl_context_clients(context);
    const char *text = NULL;
    const Step *path = NULL;
    size_t count = 0;
    PAWL_TRY(pawl_clients_get_text(clients, request->value, "Post.text", &text));
    PAWL_TRY(PAWL_REQUEST_LIST(clients, request->value, "Post.path", &path, &count));
    EXPECT(memchr(path, POISON, count * sizeof *path) == NULL && (uintptr_t)path % 16 == 0);
    Step poisoned[POST_BYTES / sizeof(Step)];
    for (size_t i = 0; i < count; i++) {
        make_step(&poisoned[i], path[i].kind);
    }
    return PAWL_ANSWER_WITH(clients, request->ticket, Post, (const Post *)request->value,
                            PAWL_WITH_TEXT("Post.text", text),
                            PAWL_WITH_LIST("Post.path", poisoned, count));
}

static pawl_status echo_uploads(pawl_context *context) {
    pawl_clients *clients = pawl_context_clients(context);
    const pawl_requests *uploads = PAWL_REQUESTS(clients, Upload);
    for (size_t i = 0; i < uploads->count; i++) {
        const uint8_t *data = NULL;
        size_t size = 0;
        PAWL_TRY(PAWL_REQUEST_LIST(clients, (const Upload *)uploads->values + i, "Upload.data",
                                   &data, &size));
        PAWL_TRY(PAWL_ANSWER_WITH(clients, uploads->tickets[i], Upload, &(Upload){0},
                                  PAWL_WITH_LIST("Upload.data", data, size)));
    }
    return PAWL_OK;
}

static pawl_hub *open_desk(fixture *test,
                           pawl_status (*handle)(pawl_context *, const pawl_request *)) {
    open_inn(test);
    add_system(test, (pawl_system){.name = "posts", PAWL_HANDLER(Post, handle)});
    add_system(test, (pawl_system){.name = "uploads", .run = echo_uploads});
    const pawl_hub_options options = {.requests = requests,
                                      .request_count = PAWL_COUNT(requests),
                                      .answers = answers,
                                      .answer_count = PAWL_COUNT(answers)};
    patron_join(&ann, open_inn_hub(test, options, &ann, 1), PAWL_PLAYER, (pawl_entity){0});
    return ann.hub;
}

static pawl_status encode_post(const char *text, size_t step_count, const pawl_outgoing **request) {
    Post post;
    Step path[POST_BYTES / sizeof(Step)];
    memset(&post, POISON, sizeof post);
    post.rarity = EPIC;
    make_step(&post.first, 1);
    make_step(&post.spare[0], 2);
    make_step(&post.spare[1], 3);
    for (uint32_t i = 0; i < step_count; i++) {
        make_step(&path[i], i);
    }
    const pawl_contents contents[] = {PAWL_WITH_LIST("Post.path", path, step_count),
                                      PAWL_WITH_TEXT("Post.text", text)};
    return pawl_mirror_request_with(ann.mirror, "Post", &post, sizeof post, contents, 2, request);
}

static void requests_come_back_as_they_were_sent(fixture *test) {
    enum { MOST = 6 };
    open_desk(test, echo_post);
    for (size_t round = 0; round < 40; round++) {
        char texts[MOST][200] = {0};
        size_t step_counts[MOST];
        const size_t count = dice_below(&test->random, MOST);
        for (size_t i = 0; i < count; i++) {
            const pawl_outgoing *request = NULL;
            memset(texts[i], 'a' + (int)i, (size_t)16 * dice_below(&test->random, 12));
            step_counts[i] = dice_below(&test->random, 20);
            assert_client(PAWL_OK, encode_post(texts[i], step_counts[i], &request));
            assert_null(memchr((const uint8_t *)request->bytes + request->size - sizeof(Post),
                               POISON, sizeof(Post)));
            assert_ok(patron_submit(&ann, request));
        }
        step(test, 1, 1000);
        patron_receive(&ann);
        for (size_t i = 0; i < count; i++) {
            const pawl_reply *reply = pawl_mirror_reply(ann.mirror, i);
            assert_true(reply->kind == PAWL_REPLY_ANSWER && reply->size == sizeof(Post));
            assert_string_equal(reply->type->name, "Post");
            assert_string_equal(PAWL_REPLY_TEXT(reply, "Post.text"), texts[i]);
            size_t step_count = 0;
            const Step *path = PAWL_REPLY_LIST(reply, "Post.path", Step, &step_count);
            assert_int_equal(step_count, step_counts[i]);
            Step expected;
            for (uint32_t k = 0; k < step_count; k++) {
                make_clean_step(&expected, k);
                assert_memory_equal(&path[k], &expected, sizeof expected);
            }
            make_clean_step(&expected, 3);
            assert_memory_equal(&((const Post *)reply->bytes)->spare[1], &expected,
                                sizeof expected);
            assert_null(PAWL_REPLY_TEXT(reply, "Upload.data"));
        }
    }
    patron_leave(&ann);
}

typedef struct packed_post {
    Post post;
    Step path[1];
    char text[16];
} packed_post;

static void assert_refused(const packed_post *sent, size_t text_bytes, const char *cause) {
    assert_status(PAWL_INVALID, pawl_hub_submit(ann.hub, ann.client, 0, 1, sent,
                                                offsetof(packed_post, text) + text_bytes));
    assert_error_mentions(cause);
}

static void a_client_cannot_forge_a_handle_or_send_a_bad_element(fixture *test) {
    static const char *const causes[] = {
        "only a count", "only a count", "only a count",   "bytes, not",     "`contents_bytes`",
        "UTF-8",        "zero byte",    "without a name", "without a name", "without a name",
        "finite",       "finite",       "bool",           "terminator"};
    open_desk(test, echo_post);
    const packed_post sound = {{.text.length = 2, .path.count = 1}, .text = "hi..........."};
    packed_post bad[PAWL_COUNT(causes)];
    for (size_t i = 0; i < PAWL_COUNT(bad); i++) {
        bad[i] = sound;
    }
    bad[0].post.text.place_ = (uintptr_t) "secret";
    bad[1].post.text.owner_ = 1;
    bad[2].post.path.place_ = 16;
    bad[3].post.text.length = 3;
    bad[4].post.path.count = UINT32_C(1) << 31;
    bad[5].text[1] = (char)0xc3;
    bad[6].text[1] = '\0';
    bad[7].post.rarity = (Rarity)2;
    bad[8].post.spare[1].ground = (Rarity)-1;
    bad[9].path[0].ground = (Rarity)11;
    bad[10].post.first.to.y = NAN;
    bad[11].path[0].to.x = INFINITY;
    memset(&bad[12].path[0].is_safe, 2, 1);
    memset(bad[13].path[0].note, 'x', sizeof bad[13].path[0].note);
    for (size_t i = 0; i < PAWL_COUNT(bad); i++) {
        assert_refused(&bad[i], 2, causes[i]);
    }
    assert_refused(&sound, 3, "bytes, not");
    bad[3].post.text.length = 13;
    assert_refused(&bad[3], 13, "not valid");
    assert_int_equal(hub_stats_of(ann.hub).requests, 0);

    /* Padding is no fault, and does not reach the system. */
    bad[0] = sound;
    make_step(&bad[0].path[0], 1);
    assert_ok(pawl_hub_submit(ann.hub, ann.client, 0, 1, &bad[0], offsetof(packed_post, text) + 2));
    step(test, 1, 1000);
    patron_receive(&ann);
    assert_string_equal(PAWL_REPLY_TEXT(pawl_mirror_reply(ann.mirror, 0), "Post.text"), "hi");
    patron_leave(&ann);
}

static void a_mirror_refuses_contents_that_do_not_fit(fixture *test) {
    static const char long_text[POST_BYTES + 1] = "";
    const struct {
        pawl_contents contents[2];
        pawl_status status;
    } cases[] = {{{{"Post.text", long_text, sizeof long_text}, {"Post.path"}}, PAWL_LIMIT},
                 {{{"Post.text", long_text, POST_BYTES}, {"Post.path", long_text, sizeof(Step)}},
                  PAWL_LIMIT},
                 {{{"Post.text"}, {"Post.text"}}, PAWL_INVALID},
                 {{{"Post.text"}, {"Post.rarity"}}, PAWL_INVALID},
                 {{{"Post.text"}, {"path"}}, PAWL_INVALID},
                 {{{"Post.text"}, {NULL}}, PAWL_INVALID},
                 {{PAWL_WITH_TEXT("Post.text", NULL), {"Post.path"}}, PAWL_INVALID},
                 {{{"Post.text"}, PAWL_WITH_TEXT("Post.path", "")}, PAWL_INVALID},
                 {{{"Post.text"}, {"Post.path", long_text, 5}}, PAWL_INVALID},
                 {{{"Post.text"}, {"Post.path", long_text, sizeof(Step), 1}}, PAWL_INVALID},
                 {{{"Post.text"}, {"Post.path"}}, PAWL_OK}};
    open_desk(test, echo_post);
    const pawl_outgoing *request = NULL;
    assert_client(PAWL_INVALID, pawl_mirror_request(ann.mirror, "Post", &(Post){.text.length = 1},
                                                    sizeof(Post), &request));
    for (size_t i = 0; i < PAWL_COUNT(cases); i++) {
        assert_client(cases[i].status,
                      pawl_mirror_request_with(ann.mirror, "Post", &(Post){0}, sizeof(Post),
                                               cases[i].contents, 2, &request));
    }
    assert_int_equal(request->sequence, 1);
    patron_leave(&ann);
}

static pawl_status misuse(pawl_context *context, const pawl_request *request) {
    static uint8_t huge[PAWL_MAX_VALUE_BYTES];
    pawl_clients *clients = pawl_context_clients(context);
    const pawl_ticket ticket = request->ticket;
    const Post copy = *(const Post *)request->value;
    const char *text = NULL;
    EXPECT(pawl_clients_get_text(clients, &copy, "Post.text", &text) == PAWL_INVALID);
    EXPECT(pawl_clients_get_text(NULL, request->value, "Post.text", &text) == PAWL_INVALID);
    EXPECT(pawl_clients_get_text(clients, (const char *)request->value + 8, "Post.text", &text) ==
           PAWL_INVALID);
    EXPECT(pawl_clients_get_text(clients, request->value, "Post.path", &text) == PAWL_INVALID);
    EXPECT(pawl_clients_get_text(clients, request->value, "Upload.data", &text) == PAWL_INVALID);
    EXPECT(pawl_clients_get_text(clients, request->value, NULL, &text) == PAWL_INVALID);

    /* A request's member stands for nothing in the world, and a component's for nothing in an
     * answer. */
    pawl_txn *txn = pawl_context_txn(context);
    Rules rules = {.greeting = copy.text};
    EXPECT(PAWL_WRITE(txn, PAWL_SINGLETON, Rules, &rules) == PAWL_INVALID);
    PAWL_TRY(pawl_txn_set_text(txn, PAWL_SINGLETON, "Rules.greeting", "hello"));
    PAWL_TRY(PAWL_READ(txn, PAWL_SINGLETON, Rules, &rules));
    const Post post = {.text = rules.greeting};
    EXPECT(PAWL_ANSWER(clients, ticket, Post, &post) == PAWL_INVALID);
    EXPECT(strstr(pawl_last_error(), "PAWL_ANSWER_WITH") != NULL);

    EXPECT(PAWL_ANSWER_WITH(clients, ticket, Post, &post, PAWL_WITH_TEXT("Post.text", "\xff")) ==
           PAWL_INVALID);
    EXPECT(PAWL_ANSWER_WITH(clients, ticket, Post, &post, PAWL_WITH_TEXT("Post.text", NULL)) ==
           PAWL_INVALID);
    EXPECT(PAWL_ANSWER_WITH(clients, ticket, Post, &post, {"Post.text"}, {"Post.text"}) ==
           PAWL_INVALID);
    EXPECT(PAWL_ANSWER_WITH(clients, ticket, Post, &post, {"Post.text"}, {"Post.path", huge, 5}) ==
           PAWL_INVALID);
    EXPECT(PAWL_ANSWER_WITH(clients, ticket, Post, &post, {"Post.text"},
                            {"Post.path", huge, sizeof(Step), 1}) == PAWL_INVALID);
    EXPECT(PAWL_ANSWER_WITH(clients, ticket, Post, &post, {"Post.text"}, {"Post.rarity"}) ==
           PAWL_INVALID);
    EXPECT(PAWL_ANSWER_WITH(clients, ticket, Upload, &(Upload){0},
                            {"Upload.data", huge, sizeof huge + 1}) == PAWL_LIMIT);
    return PAWL_ANSWER_WITH(clients, ticket, Post, &post, PAWL_WITH_TEXT("Post.text", "done"));
}

static void misuse_by_a_system_gets_a_status(fixture *test) {
    open_desk(test, misuse);
    const pawl_outgoing *request = NULL;
    assert_client(PAWL_OK, encode_post("hi", 1, &request));
    assert_ok(patron_submit(&ann, request));
    step(test, 1, 1000);
    patron_receive(&ann);
    assert_int_equal(pawl_mirror_reply(ann.mirror, 0)->kind, PAWL_REPLY_ANSWER);
    assert_string_equal(PAWL_REPLY_TEXT(pawl_mirror_reply(ann.mirror, 0), "Post.text"), "done");
    assert_null(pawl_mirror_reply(ann.mirror, 1));
    patron_leave(&ann);

    start_runtime(test, (pawl_runtime_options){0});
    pawl_hub *hub = NULL;
    const pawl_request_type large =
        PAWL_REQUEST(Post, Post_fields, .contents_bytes = PAWL_MAX_VALUE_BYTES + 1);
    assert_status(PAWL_LIMIT,
                  pawl_runtime_open_hub(test->runtime,
                                        &(pawl_hub_options){.requests = &large, .request_count = 1},
                                        &hub));
}

/* Runs ticks until the connection has a frame, and with `needs_reply` one that has a reply. */
static void await_frame(const fixture *test, pawl_connection *connection, bool needs_reply) {
    for (uint32_t rounds = 0;; rounds++) {
        assert_true(rounds < PATIENCE_MS);
        step(test, 1, 1000);
        for (pawl_status status; (status = pawl_connection_next(connection, 5)) != PAWL_TIMEOUT;) {
            assert_client(PAWL_OK, status);
            if (!needs_reply || pawl_mirror_reply(pawl_connection_mirror(connection), 0) != NULL) {
                return;
            }
        }
    }
}

static void the_largest_request_and_answer_pass_through_tcp(fixture *test) {
    pawl_hub *hub = open_desk(test, echo_post);
    patron_leave(&ann);
    assert_int_equal(pawl_hub_max_request_bytes(hub), sizeof(Upload) + UPLOAD_BYTES);
    pawl_server *server = NULL;
    pawl_connection *connection = NULL;
    const uint8_t role = PAWL_PLAYER;
    assert_ok(
        pawl_server_start(hub, &(pawl_server_options){.read_bytes_per_second = 1 << 30}, &server));
    const pawl_connection_options options = {
        .port = pawl_server_port(server), .credentials = &role, .credential_bytes = 1};
    assert_client(PAWL_OK, pawl_connection_open(&options, &connection));
    await_frame(test, connection, false);
    uint8_t *data = memset(malloc(UPLOAD_BYTES), 3, UPLOAD_BYTES);
    data[UPLOAD_BYTES - 1] = 4;
    assert_client(PAWL_OK, PAWL_SEND_WITH(connection, Upload, &(Upload){0}, NULL,
                                          PAWL_WITH_LIST("Upload.data", data, UPLOAD_BYTES)));
    await_frame(test, connection, true);
    size_t size = 0;
    const uint8_t *echo = PAWL_REPLY_LIST(pawl_mirror_reply(pawl_connection_mirror(connection), 0),
                                          "Upload.data", uint8_t, &size);
    assert_true(echo != NULL && size == UPLOAD_BYTES && memcmp(echo, data, size) == 0);
    free(data);
    pawl_connection_close(connection);
    pawl_server_stop(server);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_UNOPENED(requests_come_back_as_they_were_sent),
        TEST_UNOPENED(a_client_cannot_forge_a_handle_or_send_a_bad_element),
        TEST_UNOPENED(a_mirror_refuses_contents_that_do_not_fit),
        TEST_UNOPENED(misuse_by_a_system_gets_a_status),
        TEST_UNOPENED(the_largest_request_and_answer_pass_through_tcp)};
    prefer_folders_in_memory();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
