#include "disk.h"

#include "verdict.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HARDWARE_SECTOR_BYTES = 512, MAX_SECTORS = 1024 };

void disk_open(disk *drive, const file_path *parent, uint64_t seed) {
    *drive = (disk){.random = {seed}, .root = path_within(parent, "disk")};
    drive->folder = path_within(&drive->root, "world");
    drive->sectors = malloc(MAX_SECTORS * sizeof *drive->sectors);
    DEMAND_SYSTEM(drive->sectors != NULL && mkdir(drive->root.text, 0777) == 0);
}

void disk_close(disk *drive) {
    for (size_t i = 0; i < drive->file_count; i++) {
        close(drive->files[i].descriptor);
    }
    free(drive->sectors);
    remove_path(&drive->root);
}

static struct stat status_of(int descriptor) {
    struct stat status;
    DEMAND_SYSTEM(fstat(descriptor, &status) == 0);
    return status;
}

static file_path spare_link(const disk *drive, const disk_file *file) {
    char name[32];
    snprintf(name, sizeof name, "file-%td", file - drive->files);
    return path_within(&drive->root, name);
}

static disk_file *find_file(disk *drive, ino_t inode) {
    for (size_t i = 0; i < drive->file_count; i++) {
        if (drive->files[i].inode == inode) {
            return &drive->files[i];
        }
    }
    return NULL;
}

static disk_file *adopt_file(disk *drive, const char *name) {
    const file_path path = path_within(&drive->folder, name);
    struct stat status;
    DEMAND_SYSTEM(stat(path.text, &status) == 0);
    disk_file *file = find_file(drive, status.st_ino);
    if (file == NULL) {
        DEMAND_SYSTEM(drive->file_count < DISK_FILES);
        file = &drive->files[drive->file_count++];
        *file = (disk_file){.descriptor = open(path.text, O_RDWR), .inode = status.st_ino};
        DEMAND_SYSTEM(file->descriptor >= 0 && link(path.text, spare_link(drive, file).text) == 0);
    }
    return file;
}

static size_t number_of_name(disk *drive, const char *name) {
    size_t at = 0;
    while (drive->names[at][0] != '\0' && strcmp(drive->names[at], name) != 0) {
        DEMAND_SYSTEM(++at < DISK_NAMES);
    }
    snprintf(drive->names[at], sizeof drive->names[at], "%.31s", name);
    return at;
}

static void apply_change(disk_file **named, disk_change change) {
    named[change.name] = change.file;
    if (change.from < DISK_NAMES) {
        named[change.from] = NULL;
    }
}

static void add_change(disk *drive, disk_change change) {
    DEMAND_SYSTEM(drive->change_count < DISK_CHANGES);
    drive->changes[drive->change_count++] = change;
    apply_change(drive->named, change);
}

void disk_notice_names(disk *drive) {
    /* The order of a listing varies, and a seed must give the same run everywhere. */
    struct dirent **entries = NULL;
    const int count = scandir(drive->folder.text, &entries, NULL, alphasort);
    disk_file *now[DISK_NAMES] = {0};
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (name[0] != '.') {
            now[number_of_name(drive, name)] = adopt_file(drive, name);
        }
        free(entries[i]);
    }
    free((void *)entries);
    for (size_t name = 0; name < DISK_NAMES; name++) {
        if (now[name] != NULL && now[name] != drive->named[name]) {
            size_t from = 0;
            while (from < DISK_NAMES && drive->named[from] != now[name]) {
                from++;
            }
            add_change(drive, (disk_change){name, from, now[name]});
        }
    }
    for (size_t name = 0; name < DISK_NAMES; name++) {
        if (now[name] != drive->named[name]) {
            add_change(drive, (disk_change){name, DISK_NAMES, NULL});
        }
    }
}

disk_file *disk_file_of(disk *drive, int descriptor) {
    const struct stat status = status_of(descriptor);
    if (!S_ISDIR(status.st_mode) && find_file(drive, status.st_ino) == NULL) {
        disk_notice_names(drive);
    }
    return find_file(drive, status.st_ino);
}

disk_file *disk_file_named(disk *drive, const char *name) {
    const size_t number = number_of_name(drive, name);
    if (drive->named[number] == NULL) {
        disk_notice_names(drive);
    }
    return drive->named[number];
}

void disk_before_write(disk *drive, disk_file *file, uint64_t offset, uint64_t size) {
    for (uint64_t at = offset - offset % OS_SECTOR_BYTES; at < offset + size;
         at += OS_SECTOR_BYTES) {
        disk_sector *sector = drive->sectors;
        const disk_sector *end = sector + drive->sector_count;
        while (sector < end && (sector->file != file || sector->offset != at)) {
            sector++;
        }
        if (sector == end) {
            DEMAND(++drive->sector_count <= MAX_SECTORS, "megabytes were written and not synced");
            *sector = (disk_sector){.file = file, .offset = at};
            DEMAND_SYSTEM(pread(file->descriptor, sector->old, OS_SECTOR_BYTES, (off_t)at) >= 0);
        }
        sector->abandoned = false;
    }
}

static void forget_sector(disk *drive, size_t index) {
    if (index != --drive->sector_count) {
        drive->sectors[index] = drive->sectors[drive->sector_count];
    }
}

void disk_sync_range(disk *drive, disk_file *file, uint64_t offset, uint64_t size) {
    for (size_t i = drive->sector_count; i-- > 0;) {
        const disk_sector *sector = &drive->sectors[i];
        if (sector->file == file && sector->offset + OS_SECTOR_BYTES > offset &&
            sector->offset < offset + size) {
            forget_sector(drive, i);
        }
    }
    file->synced_size = offset + size > file->synced_size ? offset + size : file->synced_size;
}

void disk_sync_size(disk_file *file) {
    file->synced_size = (uint64_t)status_of(file->descriptor).st_size;
}

static void sync_names(disk *drive) {
    memcpy((void *)drive->synced_named, (void *)drive->named, sizeof drive->named);
    drive->change_count = 0;
}

static bool is_at(int descriptor, const file_path *path) {
    struct stat status;
    return stat(path->text, &status) == 0 && status.st_ino == status_of(descriptor).st_ino;
}

void disk_sync(disk *drive, int descriptor) {
    disk_file *file = disk_file_of(drive, descriptor);
    if (file != NULL) {
        for (size_t i = drive->sector_count; i-- > 0;) {
            if (drive->sectors[i].file == file && !drive->sectors[i].abandoned) {
                forget_sector(drive, i);
            }
        }
        disk_sync_size(file);
    } else if (is_at(descriptor, &drive->folder)) {
        disk_notice_names(drive);
        sync_names(drive);
    } else if (is_at(descriptor, &drive->root)) {
        drive->folder_is_synced = path_exists(&drive->folder);
    }
}

void disk_fail_sync(disk *drive, const disk_file *file) {
    for (size_t i = 0; i < drive->sector_count; i++) {
        drive->sectors[i].abandoned |= drive->sectors[i].file == file;
    }
}

static void garble(dice *random, uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        bytes[i] = (uint8_t)dice_roll(random);
    }
}

/* Keeps, drops, tears or garbles the sector, and forgets it. */
static void decide_sector(disk *drive, size_t index) {
    enum { KEEP, DROP, TEAR, GARBLE, GARBLE_PART, FATES };
    dice *random = &drive->random;
    const disk_sector *sector = &drive->sectors[index];
    const int descriptor = sector->file->descriptor;
    uint8_t bytes[OS_SECTOR_BYTES] = {0};
    const ssize_t size = pread(descriptor, bytes, sizeof bytes, (off_t)sector->offset);
    const uint32_t fate = sector->file->whole_sectors ? dice_below(random, TEAR)
                          : dice_one_in(random, 3)    ? KEEP
                                                      : dice_below(random, FATES);
    for (size_t at = 0; at < sizeof bytes; at += HARDWARE_SECTOR_BYTES) {
        if (fate == DROP || (fate == TEAR && dice_one_in(random, 2))) {
            memcpy(bytes + at, sector->old + at, HARDWARE_SECTOR_BYTES);
        }
    }
    if (fate == GARBLE) {
        garble(random, bytes, sizeof bytes);
    } else if (fate == GARBLE_PART) {
        /* Most frames are short, so the start of a sector is where it hurts. */
        const size_t reach = dice_one_in(random, 2) ? 256 : sizeof bytes - 8;
        const size_t start = dice_below(random, reach);
        garble(random, bytes + start, 1 + dice_below(random, 8));
    }
    DEMAND_SYSTEM(size >= 0 &&
                  pwrite(descriptor, bytes, (size_t)size, (off_t)sector->offset) == size);
    forget_sector(drive, index);
}

void disk_drop_cache(disk *drive, const disk_file *file) {
    for (size_t i = drive->sector_count; i-- > 0;) {
        if (drive->sectors[i].file == file && drive->sectors[i].abandoned) {
            decide_sector(drive, i);
        }
    }
}

static void decide_size(disk *drive, disk_file *file) {
    const uint64_t size = (uint64_t)status_of(file->descriptor).st_size;
    if (size > file->synced_size && !dice_one_in(&drive->random, 3)) {
        const uint64_t sectors = (size - file->synced_size) / OS_SECTOR_BYTES;
        const uint64_t kept =
            dice_one_in(&drive->random, 2) ? 0 : dice_below(&drive->random, sectors);
        DEMAND_SYSTEM(
            ftruncate(file->descriptor, (off_t)(file->synced_size + kept * OS_SECTOR_BYTES)) == 0);
    }
    disk_sync_size(file);
}

/* Any of the changes may be lost, whatever their order, and a new folder with all that it holds. */
static void decide_names(disk *drive) {
    const bool has_folder = drive->folder_is_synced || dice_one_in(&drive->random, 2);
    for (size_t i = 0; i < drive->change_count; i++) {
        if (dice_one_in(&drive->random, 2)) {
            apply_change(drive->synced_named, drive->changes[i]);
        }
    }
    for (size_t name = 0; name < DISK_NAMES; name++) {
        disk_file *kept = has_folder ? drive->synced_named[name] : NULL;
        if (kept != drive->named[name]) {
            const file_path path = path_within(&drive->folder, drive->names[name]);
            remove_path(&path);
            DEMAND_SYSTEM(kept == NULL || link(spare_link(drive, kept).text, path.text) == 0);
            drive->named[name] = kept;
        }
    }
    sync_names(drive);
    if (!has_folder) {
        remove_path(&drive->folder);
    }
    drive->folder_is_synced = path_exists(&drive->folder);
}

void disk_lose_power(disk *drive) {
    disk_notice_names(drive);
    while (drive->sector_count > 0) {
        decide_sector(drive, drive->sector_count - 1);
    }
    for (size_t i = 0; i < drive->file_count; i++) {
        decide_size(drive, &drive->files[i]);
    }
    decide_names(drive);
}
