#include "forge.h"

#include "check.h"
#include "recovery/store/store.h"

#include <string.h>

void forge_store(const char *folder_name, uint32_t stream, size_t offset, const void *bytes,
                 size_t size) {
    piece forged = {.key = {STREAM_HEAD, 0}};
    store_head head = {0};
    store *written = NULL;
    assert_ok(store_open(&os_linux, folder_name, &head, &written));
    assert_ok(store_read(written, &forged));
    store_close(written);
    memcpy(&head, forged.bytes, sizeof head);
    forged.key.stream = stream;
    assert_ok(store_open(&os_linux, folder_name, &head, &written));
    assert_ok(store_read(written, &forged));
    memcpy(forged.bytes + offset, bytes, size);
    assert_ok(store_write(written, &(piece *){&forged}, 1, head));
    store_close(written);
}
