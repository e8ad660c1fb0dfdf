/* What a disk would hold if the power failed now.
 *
 * The real files stand for the page cache, so that LMDB can use them. Beside them this keeps what
 * is not yet synced: each sector's old bytes, each file's old size, and the changes to the folder.
 */
#ifndef PAWL_TESTS_CRASH_DISK_H
#define PAWL_TESTS_CRASH_DISK_H

#include "support/dice.h"
#include "support/folder.h"

#include "os/base/os.h"

#include <sys/types.h>

enum { DISK_NAMES = 8, DISK_FILES = 96, DISK_CHANGES = 256 };

typedef struct disk_file {
    int descriptor;
    ino_t inode;
    uint64_t synced_size;
    bool whole_sectors; /* a sector is kept or dropped, as LMDB assumes of its meta pages */
} disk_file;

typedef struct disk_sector {
    disk_file *file;
    uint64_t offset;
    bool abandoned; /* a failed sync marked it clean, so no later one writes it */
    uint8_t old[OS_SECTOR_BYTES];
} disk_sector;

/* A name gets a file or loses it. A rename takes the file from another name in the same step. */
typedef struct disk_change {
    size_t name;
    size_t from; /* DISK_NAMES: none */
    disk_file *file;
} disk_change;

typedef struct disk {
    dice random;
    file_path root;   /* holds the folder, and a link to every file that it ever had */
    file_path folder; /* the database's */
    bool folder_is_synced;
    char names[DISK_NAMES][32];
    disk_file *named[DISK_NAMES];
    disk_file *synced_named[DISK_NAMES];
    disk_change changes[DISK_CHANGES];
    size_t change_count;
    disk_file files[DISK_FILES];
    size_t file_count;
    disk_sector *sectors;
    size_t sector_count;
} disk;

void disk_open(disk *drive, const file_path *parent, uint64_t seed);
void disk_close(disk *drive);

/* Records what has happened to the folder's names since the last call. */
void disk_notice_names(disk *drive);
/* Null for a folder. */
disk_file *disk_file_of(disk *drive, int descriptor);
disk_file *disk_file_named(disk *drive, const char *name);

void disk_before_write(disk *drive, disk_file *file, uint64_t offset, uint64_t size);
/* The bytes are on disk, whatever happened to them before. */
void disk_sync_range(disk *drive, disk_file *file, uint64_t offset, uint64_t size);
void disk_sync_size(disk_file *file);
/* Of a file or a folder. */
void disk_sync(disk *drive, int descriptor);
void disk_fail_sync(disk *drive, const disk_file *file);
void disk_drop_cache(disk *drive, const disk_file *file);

/* Makes the real files one of the states that the disk could be in. No file may be in use. */
void disk_lose_power(disk *drive);

#endif
