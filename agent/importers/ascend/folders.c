/* Which files belong together. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "agent/importers/ascend/capture.h"
#include "agent/importers/ascend/names.h"
#include "common/memory.h"

typedef struct {
    const cw_claimed_file *file;
    const cw_ascend_form *form;
    char *root;
    bool is_in_inner_folder; /* Where all that the profiler writes is of one capture. */
    int64_t slice;
    int64_t number; /* Which of the folder's ranks its name says that it is of. */
    size_t turn;    /* How many of its like come before it. */
} entry;

static void find(const char *folder, const char *pattern, glob_t *found)
{
    cw_array quoted = {0};
    for (const char *at = folder; *at; at++) {
        if (strchr("\\*?[]{},", *at))
            *CW_PUSH(&quoted, char) = '\\';
        *CW_PUSH(&quoted, char) = *at;
    }
    *CW_PUSH(&quoted, char) = '/';
    cw_array_append(&quoted, pattern, strlen(pattern) + 1);
    *found = (glob_t){0};
    glob(quoted.items, GLOB_BRACE, NULL, found);
    cw_array_free(&quoted);
}

void cw_ascend_look_in(cw_ascend_import *import, const char *folder, const char *pattern,
                       cw_array *files)
{
    glob_t found;
    find(folder, pattern, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *path = *CW_PUSH(&import->paths, char *) = cw_strdup(found.gl_pathv[i]);
        *CW_PUSH(files, cw_claimed_file) =
            (cw_claimed_file){.name = path, .path = path, .format = cw_ascend_recognise_name(path)};
    }
    globfree(&found);
}

static bool holds(const char *folder, const char *pattern)
{
    glob_t found;
    find(folder, pattern, &found);
    bool any = found.gl_pathc > 0;
    globfree(&found);
    return any;
}

static void go_up(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
}

static char *folder_of(const char *path)
{
    char *folder = cw_format("%s%s", *path == '/' ? "" : "./", path);
    go_up(folder);
    char *real = realpath(folder, NULL);
    if (!real)
        return folder;
    free(folder);
    return real;
}

/* Whatever a folder is called, it is a part of the capture that is described just above it. */
static bool belongs_to_parent(const char *folder)
{
    if (holds(folder, "profiler_info*.json*") || cw_ascend_named_rank(folder) != CW_NULL)
        return false;
    char *parent = cw_strdup(folder);
    go_up(parent);
    bool belongs = holds(parent, "{profiler_info*.json*,device_*/info.json.*}") ||
                   cw_ascend_is_called(parent, "*_ascend_@(pt|ms)");
    free(parent);
    return belongs;
}

static void find_root(entry *each)
{
    each->root = folder_of(each->file->path);
    if (each->form && cw_ascend_is_merged(each->form))
        return;
    /* With a final slash, a folder is judged as the files in it are. */
    for (bool is_binary = !each->form; is_binary;) {
        go_up(each->root);
        char *inside = cw_format("%s/", each->root);
        is_binary = cw_ascend_judge_path(inside) == CW_BYPRODUCT_PATH;
        free(inside);
    }
    each->is_in_inner_folder = cw_ascend_is_inner_folder(each->root);
    if (each->is_in_inner_folder)
        go_up(each->root);
    if (belongs_to_parent(each->root))
        go_up(each->root);
}

/* The list is in sorted order, and looking around is slow. */
static bool lies_beside(const entry *a, const entry *b)
{
    size_t size = (size_t)(basename(a->file->path) - a->file->path);
    return !a->file->is_copy && !a->form == !b->form &&
           (!a->form || cw_ascend_is_merged(a->form) == cw_ascend_is_merged(b->form)) &&
           basename(b->file->path) == b->file->path + size &&
           strncmp(a->file->path, b->file->path, size) == 0;
}

static void list_entries(const cw_array *files, cw_array *entries)
{
    CW_EACH (const cw_claimed_file, file, files) {
        entry *each = CW_PUSH(entries, entry);
        *each = (entry){file, file->format, .slice = CW_NULL, .number = CW_NULL};
        if (file->is_copy)
            continue;
        if (each != entries->items && lies_beside(each - 1, each)) {
            each->root = cw_strdup(each[-1].root);
            each->is_in_inner_folder = each[-1].is_in_inner_folder;
        } else {
            find_root(each);
        }
        if (!each->form || cw_ascend_is_merged(each->form))
            continue;
        each->number = cw_ascend_named_rank(file->path);
        if (each->form->format && cw_ascend_is_raw(each->form))
            each->slice = cw_ascend_slice_number(file->path);
    }
}

static int compare_folders(const entry *a, const entry *b)
{
    int order = strcmp(a->root ? a->root : "", b->root ? b->root : "");
    return order ? order
                 : (a->form && cw_ascend_is_merged(a->form)) -
                       (b->form && cw_ascend_is_merged(b->form));
}

static int by_folder(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    int order = compare_folders(a, b);
    return order ? order : (a->file > b->file) - (a->file < b->file);
}

static int by_capture(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    if (a->number != b->number)
        return cw_compare(a->number, b->number);
    if (a->turn != b->turn)
        return a->turn < b->turn ? -1 : 1;
    return a->slice != b->slice ? cw_compare(a->slice, b->slice) : by_folder(a, b);
}

static bool is_packed_twin(const char *a, const char *b)
{
    size_t size = strlen(a);
    return strncmp(a, b, size) == 0 && (!b[size] || strcmp(b + size, ".gz") == 0);
}

/* Two files of one format, which cannot both be the same part of one capture. */
static bool are_rivals(const entry *a, const entry *b)
{
    return a != b && a->form && a->form->format && a->form == b->form && a->slice == b->slice &&
           !is_packed_twin(a->file->path, b->file->path) &&
           !is_packed_twin(b->file->path, a->file->path);
}

/* Files of several ranks may lie side by side, told apart by numbers in their names or not at all.
 */
static void tell_apart(entry *entries, size_t count)
{
    int64_t lowest = CW_NULL, highest = CW_NULL;
    for (entry *each = entries; each < entries + count; each++) {
        if (!each->form)
            continue;
        bool may_be_numbered = each->slice == CW_NULL && !each->file->is_copy;
        for (size_t i = 0; i < count && may_be_numbered && each->number == CW_NULL; i++) {
            if (!each->is_in_inner_folder && are_rivals(each, &entries[i]))
                each->number = cw_ascend_final_number(each->file->path);
        }
        lowest = cw_min(lowest, each->number);
        highest = cw_max(highest, each->number);
    }
    for (entry *each = entries; each < entries + count; each++) {
        if (lowest == highest)
            each->number = lowest;
        for (const entry *earlier = entries; earlier < each && each->form; earlier++) {
            each->turn += earlier->number == each->number && are_rivals(earlier, each) &&
                          (!each->is_in_inner_folder || each->slice != CW_NULL);
        }
    }
}

static cw_ascend_part *part_for(cw_ascend_capture *capture, const entry *each)
{
    CW_EACH (cw_ascend_part, part, &capture->parts) {
        const cw_ascend_file *last = CW_AT(&part->files, cw_ascend_file, part->files.count - 1);
        int64_t slice = cw_ascend_slice_number(last->path);
        if (part->form == each->form && slice != CW_NULL && slice < each->slice)
            return part;
    }
    return cw_ascend_add_part(capture, each->form);
}

static void add_entry(cw_ascend_capture *capture, const entry *each)
{
    const cw_claimed_file *file = each->file;
    if (!each->form) {
        capture->has_binaries = true;
    } else if (!each->form->format) {
        *CW_PUSH(&capture->descriptions, cw_claimed_file) = *file;
    } else {
        cw_ascend_part *part = part_for(capture, each);
        *CW_PUSH(&part->files, cw_ascend_file) = (cw_ascend_file){file->path, file->name};
        part->size += file->size;
        capture->is_merged = cw_ascend_is_merged(each->form);
        capture->name = cw_ascend_part_name(capture->parts.items);
    }
}

static void add_folder(cw_ascend_import *import, entry *entries, size_t count)
{
    tell_apart(entries, count);
    qsort(entries, count, sizeof *entries, by_capture);
    cw_ascend_capture *capture = NULL;
    for (const entry *each = entries; each < entries + count; each++) {
        if (!capture || each->number != each[-1].number || each->turn != each[-1].turn) {
            capture = cw_ascend_add_capture(import, each->root, each->file->name);
            capture->number = each->number;
        }
        add_entry(capture, each);
        if (!each->form || !each->form->format)
            cw_import_advance(import->run, each->file->size);
    }
}

void cw_ascend_find_captures(cw_ascend_import *import, const cw_array *files)
{
    cw_array list = {0};
    list_entries(files, &list);
    cw_array_sort(&list, sizeof(entry), by_folder);
    entry *entries = list.items;
    for (size_t first = 0, end = 0; first < list.count; first = end) {
        while (end < list.count && compare_folders(&entries[first], &entries[end]) == 0)
            end++;
        add_folder(import, entries + first, end - first);
    }
    CW_EACH (entry, each, &list)
        free(each->root);
    cw_array_free(&list);
}
