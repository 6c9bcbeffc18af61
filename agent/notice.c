#include "agent/notice.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/collectors/reader/glance.h"
#include "common/clock.h"
#include "common/version.h"

#define MAGIC "CWAGENT\n"
#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

static bool is_in_place(const cw_notice_board *board, int folder_fd)
{
    struct stat ours, named;
    return board->is_posted && fstat(board->fd, &ours) == 0 &&
           fstatat(folder_fd, CW_NOTICE_NAME, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           ours.st_ino == named.st_ino && ours.st_dev == named.st_dev;
}

/* Always a new file, so that nothing that another user has left under the name is written to. */
static void create(cw_notice_board *board, int folder_fd)
{
    cw_notice_withdraw(board, folder_fd);
    unlinkat(folder_fd, CW_NOTICE_NAME, 0);
    board->fd = openat(folder_fd, CW_NOTICE_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    board->is_posted = board->fd >= 0;
    if (board->is_posted)
        fchmod(board->fd, 0644);
}

void cw_notice_post(cw_notice_board *board, int folder_fd, cw_notice *notice)
{
    memcpy(notice->magic, MAGIC, sizeof notice->magic);
    CW_NOTICE_SET(notice->release, CW_VERSION);
    notice->ring_format = cw_newest_ring_format();
    notice->written_ns = cw_wall_ns();
    if (!is_in_place(board, folder_fd))
        create(board, folder_fd);
    if (board->is_posted && pwrite(board->fd, notice, sizeof *notice, 0) != sizeof *notice)
        cw_notice_withdraw(board, folder_fd);
}

void cw_notice_withdraw(cw_notice_board *board, int folder_fd)
{
    if (is_in_place(board, folder_fd))
        unlinkat(folder_fd, CW_NOTICE_NAME, 0);
    if (board->is_posted)
        close(board->fd);
    board->is_posted = false;
}

bool cw_notice_read(int folder_fd, cw_found_notice *found)
{
    *found = (cw_found_notice){0};
    cw_notice *notice = &found->notice;
    struct stat status;
    int fd = cw_open_plain_file(folder_fd, CW_NOTICE_NAME, &status);
    if (fd < 0)
        return false;
    bool is_sound = pread(fd, notice, sizeof *notice, 0) > 0 &&
                    memcmp(notice->magic, MAGIC, sizeof notice->magic) == 0;
    found->owner = status.st_uid;
    close(fd);
    TERMINATE(notice->release);
    TERMINATE(notice->node);
    TERMINATE(notice->server);
    TERMINATE(notice->spool);
    TERMINATE(notice->delivery_trouble);
    TERMINATE(notice->spool_trouble);
    return is_sound;
}
