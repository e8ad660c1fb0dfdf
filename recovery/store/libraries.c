#include "recovery/store/libraries.h"

#include "os/base/error.h"
#include "recovery/store/store_pages.h"

#include <inttypes.h>
#include <lmdb.h>
#include <xxhash.h>

/* Patch numbers of LMDB 0.9. The previews of 1.0 call themselves 0.9.90. */
enum { LMDB_SPLITS_LARGE_PAGES = 30, LMDB_PREVIEW = 90 };
enum { OLDEST_XXHASH = 800 };

pawl_status libraries_check(void) {
    int major = 0;
    int minor = 0;
    int patch = 0;
    (void)mdb_version(&major, &minor, &patch);
    if (major != 0 || minor != 9 || patch >= LMDB_PREVIEW) {
        return FAIL(PAWL_INVALID,
                    "this program has loaded LMDB %d.%d.%d, whose file format is not Pawl's; run "
                    "it with a release of LMDB 0.9",
                    major, minor, patch);
    }
    const unsigned hash = XXH_versionNumber();
    if (hash < OLDEST_XXHASH) {
        return FAIL(PAWL_INVALID,
                    "this program has loaded xxHash %u.%u.%u, whose checksums are not Pawl's; run "
                    "it with xxHash 0.8.0 or later",
                    hash / 10000, hash / 100 % 100, hash % 100);
    }
    return PAWL_OK;
}

pawl_status libraries_check_page_size(const char *path, uint64_t page_bytes) {
    int patch = 0;
    (void)mdb_version(NULL, NULL, &patch);
    if (page_bytes > STORE_PAGE_BYTES && patch < LMDB_SPLITS_LARGE_PAGES) {
        return FAIL(PAWL_INVALID,
                    "%s has pages of %" PRIu64 " bytes, which LMDB 0.9.%d can fail to split; use "
                    "LMDB 0.9.30 or a later 0.9, or go on with a backup, which has smaller pages",
                    path, page_bytes, patch);
    }
    return PAWL_OK;
}
