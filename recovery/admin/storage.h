/* An open database's files, as the layers below see them. */
#ifndef PAWL_RECOVERY_ADMIN_STORAGE_H
#define PAWL_RECOVERY_ADMIN_STORAGE_H

#include "db/api/db.h"

extern const db_storage writer_storage;
extern const db_storage reader_storage;

#endif
