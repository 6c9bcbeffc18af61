#include "agent/watch/tree.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "agent/watch/capture_folder.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"

#define LIVELY_NS (120 * CW_SECOND) /* msMonitor may write only once a minute. */

/* How many entries of a kind one poll looks at: of the quiet ones, and of the lively ones. */
static const size_t allowances[CW_ENTRY_GONE][2] = {
    [CW_ENTRY_FOLDER] = {256, 256},
    [CW_ENTRY_CAPTURE] = {8, 32},
    [CW_ENTRY_FILE] = {128, 1024},
};

typedef struct {
    int64_t key;
    cw_entry *entry;
} keyed_entry;

void cw_tree_init(cw_tree *tree, const char *job, size_t most_entries)
{
    *tree = (cw_tree){job, .most_entries = most_entries, .by_key = CW_MAP(keyed_entry, 1),
                      .bookmarks = CW_MAP(cw_bookmark, 1)};
}

static void free_entry(cw_entry *entry)
{
    free(entry->path);
    free(entry->job);
    free(entry);
}

void cw_tree_free(cw_tree *tree)
{
    CW_EACH (cw_entry *, entry, &tree->entries)
        free_entry(*entry);
    cw_array_free(&tree->entries);
    cw_map_free(&tree->by_key);
    cw_map_free(&tree->bookmarks);
}

static cw_entry *entry_at(const cw_tree *tree, size_t index)
{
    return *CW_AT(&tree->entries, cw_entry *, index);
}

static void note_full(cw_tree *tree, cw_entry *folder, const char *path)
{
    if (!tree->has_been_full)
        cw_log_about(CW_LOG_WARNING, &(cw_log_subject){.path = path},
                     "the watched folders hold more than %zu files and folders, so %s and any "
                     "further ones wait; move old ones away, or raise --watch-limit",
                     tree->most_entries, path);
    tree->has_been_full = folder->is_cut = true;
}

/* Takes over `path`. */
static void add(cw_tree *tree, cw_entry *parent, char *path, const char *job)
{
    int64_t key = (int64_t)XXH3_64bits_withSeed(path, strlen(path), (uint64_t)cw_symbol_of(job));
    bool is_known = cw_map_find(&tree->by_key, &key);
    bool has_room = !parent || tree->entries.count < tree->most_entries;
    if (!is_known && !has_room)
        note_full(tree, parent, path);
    if (is_known || !has_room) {
        free(path);
        return;
    }
    keyed_entry *keyed = cw_map_insert(&tree->by_key, &key, NULL);
    const cw_bookmark *kept = cw_map_find(&tree->bookmarks, &key);
    keyed->entry = *CW_PUSH(&tree->entries, cw_entry *) = cw_alloc(sizeof(cw_entry));
    *keyed->entry = (cw_entry){.bookmark = kept ? *kept : (cw_bookmark){.key = key},
                               .path = path,
                               .job = cw_strdup(job),
                               .parent = parent};
}

static const char *name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

void cw_tree_add_root(cw_tree *tree, const char *path)
{
    char *plain = cw_strdup(path);
    for (size_t size = strlen(plain); size > 1 && plain[size - 1] == '/';)
        plain[--size] = '\0';
    const char *name = name_of(plain);
    char *real = name[strspn(name, ".")] ? NULL : realpath(plain, NULL);
    add(tree, NULL, plain, tree->job ? tree->job : real ? name_of(real) : name);
    free(real);
}

static void report(cw_entry *entry, int errnum)
{
    if (!entry->reported)
        cw_log_about(CW_LOG_WARNING, &(cw_log_subject){.path = entry->path},
                     "cannot look into %s: %s", entry->path, strerror(errnum));
    entry->reported = true;
}

/* Hidden names are what rsync and editors give to files that they have not finished. */
static int is_visible(const struct dirent *item)
{
    return item->d_name[0] != '.';
}

static void list(cw_tree *tree, cw_entry *folder)
{
    struct dirent **items;
    int count = scandir(folder->path, &items, is_visible, NULL);
    if (count < 0) {
        report(folder, errno);
        folder->stamp = 1; /* Unlike any real one, so that it is tried again. */
        return;
    }
    for (int i = 0; i < count; i++) {
        if (cw_marks_capture(items[i]->d_name))
            folder->kind = CW_ENTRY_CAPTURE;
    }
    folder->is_cut = false;
    bool names_job = !tree->job && folder->parent && !folder->parent->parent;
    for (int i = 0; i < count; i++) {
        if (folder->kind == CW_ENTRY_FOLDER)
            add(tree, folder, cw_format("%s/%s", folder->path, items[i]->d_name),
                names_job ? name_of(folder->path) : folder->job);
        free(items[i]);
    }
    free(items);
}

static bool leads_back(const cw_entry *entry)
{
    const cw_entry *above = entry->parent;
    while (above && (above->device != entry->device || above->inode != entry->inode))
        above = above->parent;
    return above != NULL;
}

static bool set_stamp(const cw_tree *tree, cw_entry *entry, uint64_t stamp)
{
    if (stamp == entry->stamp)
        return false;
    entry->stamp = stamp;
    entry->changed_ns = cw_monotonic_ns();
    entry->lively_until_ns = tree->has_polled ? entry->changed_ns + LIVELY_NS : 0;
    return true;
}

static void look_at_folder(cw_tree *tree, cw_entry *entry, const struct stat *status)
{
    entry->device = status->st_dev;
    entry->inode = status->st_ino;
    if (entry->kind != CW_ENTRY_CAPTURE)
        entry->kind = cw_names_capture(name_of(entry->path)) ? CW_ENTRY_CAPTURE : CW_ENTRY_FOLDER;
    if (entry->kind == CW_ENTRY_FOLDER && !leads_back(entry)) {
        set_stamp(tree, entry, cw_stamp_of(status));
        if (entry->listed_ns < entry->changed_ns + CW_COARSEST_TIME_NS) {
            entry->listed_ns = cw_monotonic_ns();
            list(tree, entry);
        }
    }
    if (entry->kind == CW_ENTRY_CAPTURE) {
        cw_outline outline = cw_outline_of(entry->path, false);
        entry->is_finished = outline.is_finished;
        set_stamp(tree, entry, outline.stamp);
        if (outline.is_unwritten || outline.is_empty) /* Its output may come hours later. */
            entry->lively_until_ns = cw_monotonic_ns() + LIVELY_NS;
    }
}

bool cw_tree_refresh(cw_tree *tree, cw_entry *entry)
{
    uint64_t before = entry->stamp;
    struct stat status;
    if (stat(entry->path, &status) != 0) {
        bool is_gone = errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
        if (!is_gone)
            report(entry, errno);
        entry->kind = is_gone ? CW_ENTRY_GONE : entry->kind;
        set_stamp(tree, entry, 1);
    } else if (S_ISDIR(status.st_mode)) {
        look_at_folder(tree, entry, &status);
    } else {
        entry->kind = S_ISREG(status.st_mode) ? CW_ENTRY_FILE : CW_ENTRY_GONE;
        entry->inode = S_ISREG(status.st_mode) ? status.st_ino : 0;
        set_stamp(tree, entry, cw_stamp_of(&status));
    }
    return entry->stamp != before;
}

static void take_turns(cw_tree *tree, cw_entry_kind kind, bool lively)
{
    int64_t now_ns = cw_monotonic_ns();
    size_t *turn = &tree->turns[kind][lively], left = allowances[kind][lively];
    size_t count = tree->entries.count;
    for (size_t passed = 0; passed < count && left; passed++) {
        *turn = (*turn + 1) % count;
        cw_entry *entry = entry_at(tree, *turn);
        if (entry->parent && entry->stamp && entry->kind == kind &&
            (now_ns < entry->lively_until_ns) == lively) {
            cw_tree_refresh(tree, entry);
            left--;
        }
    }
}

/* A watched folder itself stays, for it may come back. */
static void drop_gone(cw_tree *tree)
{
    size_t kept = 0;
    bool any = false;
    CW_EACH (cw_entry *, each, &tree->entries) {
        cw_entry *entry = *each;
        if (entry->parent && entry->parent->kind != CW_ENTRY_FOLDER)
            entry->kind = CW_ENTRY_GONE;
        if (entry->parent && entry->kind == CW_ENTRY_GONE) {
            if (entry->inode) /* It may have been back when its folder was last listed. */
                entry->parent->listed_ns = 0;
            any = true;
        }
    }
    if (!any)
        return;
    cw_map_clear(&tree->by_key);
    CW_EACH (cw_entry *, each, &tree->entries) {
        cw_entry *entry = *each;
        if (entry->parent && entry->kind == CW_ENTRY_GONE) {
            free_entry(entry);
            continue;
        }
        if (entry->is_cut)
            entry->listed_ns = 0;
        *CW_AT(&tree->entries, cw_entry *, kept++) = entry;
        ((keyed_entry *)cw_map_insert(&tree->by_key, &entry->bookmark.key, NULL))->entry = entry;
    }
    tree->entries.count = kept;
    tree->has_been_full &= kept > tree->most_entries / 2;
}

/* Files come after folders, so that a rotated file's last lines are noticed with its successor. */
void cw_tree_poll(cw_tree *tree)
{
    take_turns(tree, CW_ENTRY_FOLDER, true);
    take_turns(tree, CW_ENTRY_FOLDER, false);
    for (size_t i = 0; i < tree->entries.count; i++) {
        cw_entry *entry = entry_at(tree, i);
        if (!entry->parent || !entry->stamp)
            cw_tree_refresh(tree, entry);
    }
    for (cw_entry_kind kind = CW_ENTRY_CAPTURE; kind <= CW_ENTRY_FILE; kind++) {
        take_turns(tree, kind, true);
        take_turns(tree, kind, false);
    }
    drop_gone(tree);
    tree->has_polled = true;
}

void cw_tree_update_bookmarks(cw_tree *tree)
{
    bool sees_all = true; /* A file system that is not mounted yet must not be forgotten. */
    CW_EACH (cw_entry *, entry, &tree->entries)
        sees_all &= (*entry)->kind != CW_ENTRY_GONE;
    if (sees_all || tree->bookmarks.items.count / 2 > tree->most_entries)
        cw_map_clear(&tree->bookmarks);
    CW_EACH (cw_entry *, entry, &tree->entries) {
        const cw_bookmark *bookmark = &(*entry)->bookmark;
        if (bookmark->done || bookmark->place.format || bookmark->versions.holds_statistics)
            *(cw_bookmark *)cw_map_insert(&tree->bookmarks, bookmark, NULL) = *bookmark;
    }
}
