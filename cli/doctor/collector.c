/* The first link: whether a job that starts here could load the collectors. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/doctor/exam.h"
#include "cli/doctor/trial.h"
#include "cli/job_environment.h"
#include "common/daemon.h"

static const struct {
    const char *file, *loss;
} parts[] = {
    {"libcommwatch.so", "the C API"},        {"libnccl-profiler-commwatch.so", "NCCL"},
    {"libcommwatch-python.so", "PyTorch"},   {"python/commwatch/_boot/sitecustomize.py", "PyTorch"},
    {"libcommwatch-openmpi.so", "Open MPI"}, {"libcommwatch-mpich.so", "MPICH"},
};

static cw_error *try_part(const char *path)
{
    if (access(path, R_OK) != 0)
        return cw_error_errno(errno, "cannot read %s", path);
    return strcmp(strrchr(path, '.'), ".so") == 0 ? cw_try_collector(path, NULL) : NULL;
}

static void examine_parts(cw_exam *exam, const char *folder)
{
    size_t before = exam->findings.count;
    for (size_t i = 0; i < CW_COUNT(parts); i++) {
        char *path = cw_format("%s/%s", folder, parts[i].file);
        cw_error *error = try_part(path);
        if (error) {
            cw_exam_find(exam, CW_BROKEN, "library", "%s would go unwatched: %s", parts[i].loss,
                         error->message);
            cw_exam_advise(exam, "install the collectors again, from a build for this machine");
        }
        cw_error_free(error);
        free(path);
    }
    if (exam->findings.count == before)
        cw_exam_find(exam, CW_SOUND, "library", "the collectors in %s load", folder);
}

static bool has_any_part(const char *folder)
{
    bool has_any = false;
    for (size_t i = 0; i < CW_COUNT(parts) && !has_any; i++) {
        char *path = cw_format("%s/%s", folder, parts[i].file);
        has_any = access(path, F_OK) == 0;
        free(path);
    }
    return has_any;
}

static void examine_environment(cw_exam *exam)
{
    if (cw_variable_is_on("COMMWATCH_DISABLE")) {
        cw_exam_find(exam, CW_BROKEN, "disabled", "COMMWATCH_DISABLE turns every collector off");
        cw_exam_advise(exam, "unset it where jobs start");
    }
    const char *choice = cw_daemon_setting("COMMWATCH_NCCL", "auto");
    char *other = strcmp(choice, "auto") == 0 ? cw_rival_nccl_profiler() : NULL;
    if (other) {
        cw_exam_find(exam, CW_DOUBTFUL, "nccl", "NCCL loads one profiler, and %s", other);
        cw_exam_advise(exam,
                       "to have ours time its operations instead, set COMMWATCH_NCCL=replace");
    }
    free(other);
}

void cw_examine_collector(cw_exam *exam)
{
    char *folder = cw_collectors_folder(cw_setting(exam->invocation, "lib"));
    if (has_any_part(folder)) {
        examine_parts(exam, folder);
    } else {
        cw_exam_find(exam, CW_BROKEN, "library", "there is no collector in %s", folder);
        cw_exam_advise(exam, "install them, or name their folder with --lib or COMMWATCH_LIB");
    }
    free(folder);
    examine_environment(exam);
}
