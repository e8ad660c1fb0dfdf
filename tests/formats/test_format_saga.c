/* Every version must open the stored worlds of support/saga.h, with all that format 2 added. */
#include "support/saga.h"
#include "support/wreck.h"

#include "db/api/db.h"

#include <pawl/admin.h>

#include <stdio.h>

enum { FIRST_FORMAT = 2 };

static void open_stored_saga(fixture *test, int format, const char *name) {
    name_variant(test, "format %d, %s", format, name);
    fixture stored = {0};
    (void)snprintf(stored.path.text, sizeof stored.path.text, PAWL_FORMATS_DIR "/%d/%s", format,
                   name);
    assert_true(path_exists(&stored.path));
    world_image image = take_image(&stored);
    install_image(test, &image);
    free_image(&image);
    assert_ok(pawl_check(test->path.text, NULL, NULL));

    test->options = (pawl_options){.read_only = true};
    open_db(test);
    assert_int_equal(recovery_of(test).format, format);
    assert_saga(test);
    close_db(test);

    test->options = (pawl_options){0};
    open_saga(test);
    assert_false(recovery_of(test).migrated);
    assert_saga_transitions(test);
    reopen_db(test);
    assert_saga(test);
    close_db(test);
}

static void the_sagas_of_every_format_open_whole(fixture *test) {
    for (int format = FIRST_FORMAT; format <= FORMAT_VERSION; format++) {
        open_stored_saga(test, format, "saga-closed");
        open_stored_saga(test, format, "saga-crashed");
    }
}

int main(void) {
    prefer_folders_in_memory();
    const struct CMUnitTest tests[] = {TEST_UNOPENED(the_sagas_of_every_format_open_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
