/* The second link: whether this user's jobs can make rings. The trial ring lies in a folder of its
 * own inside the real one, where no agent takes it for a job's. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "cli/doctor/exam.h"
#include "cli/doctor/trial.h"
#include "cli/job_environment.h"
#include "cli/paths.h"

enum {
    ROOM_FOR_A_NODE = 256 << 20 /* Below it, the collectors make their rings smaller. */
};

static void examine_room(cw_exam *exam, const char *folder)
{
    struct statvfs system;
    if (statvfs(folder, &system) != 0 || !system.f_blocks ||
        system.f_bavail * system.f_frsize >= ROOM_FOR_A_NODE)
        return;
    cw_exam_find(exam, CW_DOUBTFUL, "room",
                 "only %.0f MB are free there, so rings are small and a burst may overflow them",
                 (double)(system.f_bavail * system.f_frsize) / 1e6);
    cw_exam_advise(exam, "enlarge that file system, or name another folder in COMMWATCH_RINGS");
}

/* NULL if it does not load, which is the first link's finding. The caller frees it. */
static char *find_collector(const cw_exam *exam)
{
    char *folder = cw_collectors_folder(cw_setting(exam->invocation, "lib"));
    char *path = cw_format("%s/libcommwatch.so", folder);
    free(folder);
    cw_error *error = cw_try_collector(path, NULL);
    if (!error)
        return path;
    cw_error_free(error);
    free(path);
    return NULL;
}

static cw_error *make_ring(cw_exam *exam, const char *collector, const char *scratch)
{
    CW_TRY(cw_try_collector(collector, scratch));
    int fd = open(scratch, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    exam->collector_format = cw_glance_at_rings(fd).newest_format;
    close(fd);
    return NULL;
}

static void examine_folder(cw_exam *exam, const char *folder, const char *scratch)
{
    char *collector = find_collector(exam);
    cw_error *error = collector ? make_ring(exam, collector, scratch) : NULL;
    if (error) {
        const char *cause = strrchr(error->message, ':');
        cw_exam_find(exam, CW_BROKEN, "ring", "the collector cannot make a ring in %s%s",
                     exam->rings, cause ? cause : "");
        cw_exam_advise(exam,
                       "rings leave a quarter of their file system free: make room in %s, or name "
                       "another folder in COMMWATCH_RINGS",
                       folder);
    } else {
        cw_exam_find(exam, CW_SOUND, "ring",
                     collector ? "a collector can make a ring in %s"
                               : "this user can make files in %s",
                     exam->rings);
        examine_room(exam, folder);
    }
    free(collector);
    cw_error_free(error);
}

void cw_examine_rings(cw_exam *exam)
{
    /* The first job makes a folder that is missing. */
    char *folder = cw_existing_ancestor(exam->rings), *scratch;
    cw_error *error = cw_scratch_folder(folder, ".trial", &scratch);
    if (error) {
        cw_exam_find(exam, CW_BROKEN, "folder", "jobs of user %d cannot write to %s%s",
                     (int)geteuid(), exam->rings, strrchr(error->message, ':'));
        cw_exam_advise(exam,
                       "make it a folder like /tmp (chmod 1777) on a writable file system with "
                       "room, or name another in COMMWATCH_RINGS for the jobs and the agent");
    } else {
        examine_folder(exam, folder, scratch);
        cw_remove_tree(scratch);
        free(scratch);
    }
    cw_error_free(error);
    free(folder);
}
