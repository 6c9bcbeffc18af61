#include "agent/watch/taking.h"

#include <stdlib.h>
#include <sys/vfs.h>

#include "common/log.h"
#include "common/memory.h"

enum {
    MAX_SAID = 1 << 16
};

/* What statfs() calls NFS, SMB in three versions, Lustre, GPFS, Ceph, BeeGFS, WekaFS, Panasas, AFS,
 * OCFS2, GFS2 and all that go through FUSE. */
static const uint32_t shared_file_systems[] = {
    0x6969,     0x517b,     0xff534d42, 0xfe534d42, 0x0bd00bd0, 0x47504653, 0x00c36400,
    0x19830326, 0x18031977, 0xaad7aaea, 0x5346414f, 0x7461636f, 0x01161970, 0x65735546,
};

/* There any node may have written the file, so this one's name would be a guess. */
static bool is_shared(const char *path)
{
    struct statfs system;
    bool shared = statfs(path, &system) != 0;
    for (size_t i = 0; i < CW_COUNT(shared_file_systems) && !shared; i++)
        shared = (uint32_t)system.f_type == shared_file_systems[i];
    return shared;
}

/* A capture is read again whenever one of its files changes, and has the same faults then. */
void cw_warn_once(void *context, const char *text)
{
    cw_intake *intake = context;
    if (intake->said.items.count == MAX_SAID)
        cw_map_clear(&intake->said);
    bool is_new;
    cw_map_insert(&intake->said, &(int64_t){cw_symbol_of(text)}, &is_new);
    if (is_new)
        cw_log(CW_LOG_WARNING, "%s", text);
}

void cw_warn_of(cw_intake *intake, const cw_entry *entry, const char *cause)
{
    char *text = cw_format("%s: %s", entry->path, cause);
    cw_warn_once(intake, text);
    free(text);
}

static cw_error *send_batch(void *context, const cw_import_batch *batch)
{
    return cw_sender_add(&((cw_intake *)context)->sender, batch);
}

cw_import_options cw_turn_to(cw_intake *intake, const cw_entry *entry)
{
    const char *node = intake->options.node;
    intake->sender.job = entry->job;
    intake->sender.host = node && !is_shared(entry->path) ? node : NULL;
    return (cw_import_options){.job = entry->job,
                               .attempt_token = CW_IMPORT_TOKEN,
                               .context = intake,
                               .batch = send_batch,
                               .warning = cw_warn_once};
}

bool cw_has_lain_for(const cw_entry *entry, int64_t time_ns)
{
    return cw_monotonic_ns() - entry->changed_ns >= time_ns;
}

/* A rotated file may well be gone. */
bool cw_put_off(cw_intake *intake, cw_entry *entry, cw_error *error)
{
    if (!error)
        return false;
    if (!intake->sender.has_given_up && !cw_tree_refresh(&intake->tree, entry)) {
        cw_warn_of(intake, entry, error->message);
        entry->retry_ns = cw_monotonic_ns() + intake->options.patience_ns;
    }
    cw_error_free(error);
    return true;
}
