#include "agent/watch/watcher.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "agent/folder_lock.h"
#include "agent/servers.h"
#include "agent/watch/intake.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/thread.h"

#define POLL_NS (250 * CW_MILLISECOND)
#define IMPORTS_NS (500 * CW_MILLISECOND) /* Between two polls, when there is a backlog. */
#define SAVE_NS (2 * CW_SECOND)

struct cw_watcher {
    cw_intake intake;
    int lock;
    char *state_path;
    bool cannot_save;
    pthread_t thread;
};

static void save(cw_watcher *watcher)
{
    cw_intake *intake = &watcher->intake;
    if (!intake->is_unsaved || !cw_sender_drain(&intake->sender))
        return;
    cw_tree_update_bookmarks(&intake->tree);
    cw_error *error = cw_intake_save(intake, watcher->state_path);
    if (error && !watcher->cannot_save)
        cw_log(CW_LOG_WARNING, "%s; the next start will read files again", error->message);
    watcher->cannot_save = intake->is_unsaved = error != NULL;
    cw_error_free(error);
}

static void *run(void *argument)
{
    cw_watcher *watcher = argument;
    cw_intake *intake = &watcher->intake;
    for (int64_t save_at_ns = 0; !intake->sender.give_up_ns;) {
        cw_tree_poll(&intake->tree);
        cw_intake_follow(intake);
        cw_intake_sample(intake);
        cw_sender_wait(&intake->sender, 0);
        bool has_more = cw_intake_import(intake, cw_monotonic_ns() + IMPORTS_NS);
        if (intake->is_unsaved && cw_monotonic_ns() >= save_at_ns) {
            save(watcher);
            save_at_ns = cw_monotonic_ns() + SAVE_NS;
        }
        cw_sender_wait(&intake->sender, has_more ? 0 : cw_monotonic_ns() + POLL_NS);
    }
    save(watcher);
    return NULL;
}

static void free_watcher(cw_watcher *watcher)
{
    cw_intake *intake = &watcher->intake;
    cw_outbox_close(intake->sender.outbox);
    cw_intake_free(intake);
    if (watcher->lock >= 0)
        close(watcher->lock);
    free(watcher->state_path);
    free(watcher);
}

static cw_watcher *new_watcher(const cw_watch_options *options)
{
    cw_watcher *watcher = cw_alloc(sizeof *watcher);
    watcher->lock = -1;
    watcher->state_path = cw_format("%s/state", options->state);
    cw_intake_init(&watcher->intake, options);
    return watcher;
}

static cw_error *open_outbox(const cw_watch_options *options, cw_outbox **outbox)
{
    char *spool = cw_format("%s/spool", options->state);
    cw_agent_options agent = {.server = options->server,
                              .spool = spool,
                              .spool_size = options->spool_size,
                              .node = options->node,
                              .role = CW_AGENT_OF_FOLDERS};
    cw_error *error = cw_outbox_open(&agent, outbox);
    free(spool);
    return error;
}

static cw_error *prepare(cw_watcher *watcher, const cw_watch_options *options)
{
    CW_TRY(cw_servers_check(options->server));
    CW_TRY(cw_make_writable_folder(options->state));
    CW_TRY(cw_folder_lock(options->state, "state", &watcher->lock));
    CW_TRY(open_outbox(options, &watcher->intake.sender.outbox));
    cw_error *error = cw_intake_load(&watcher->intake, watcher->state_path);
    if (error)
        cw_log(CW_LOG_WARNING, "%s; all files are read again", error->message);
    cw_error_free(error);
    for (size_t i = 0; i < options->folder_count; i++)
        cw_tree_add_root(&watcher->intake.tree, options->folders[i]);
    return NULL;
}

cw_error *cw_watcher_start(const cw_watch_options *options, cw_watcher **watcher)
{
    cw_watcher *started = new_watcher(options);
    cw_error *error = prepare(started, options);
    if (error) {
        free_watcher(started);
        return error;
    }
    started->thread = cw_thread_start("watcher", run, started);
    *watcher = started;
    return NULL;
}

bool cw_watcher_stop(cw_watcher *watcher, int64_t limit_ns)
{
    watcher->intake.sender.give_up_ns = cw_monotonic_ns() + limit_ns / 2;
    int64_t until_ns = cw_wall_ns() + limit_ns;
    struct timespec until = {until_ns / CW_SECOND, until_ns % CW_SECOND};
    if (pthread_timedjoin_np(watcher->thread, NULL, &until) != 0)
        return false;
    free_watcher(watcher);
    return true;
}
