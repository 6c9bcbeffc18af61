/* The paths of proto/admin.proto, for its server and its clients. */
#pragma once

#define CW_BACKUP_METHOD "/commwatch.v1.Admin/Backup"
#define CW_RESTORE_METHOD "/commwatch.v1.Admin/Restore"
#define CW_DELETE_METHOD "/commwatch.v1.Admin/Delete"
