#include "cli/doctor/exam.h"

#include <stdlib.h>

void cw_exam_find(cw_exam *exam, cw_soundness state, const char *check, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    *CW_PUSH(&exam->findings, cw_exam_finding) =
        (cw_exam_finding){exam->link, state, check, cw_vformat(format, args), NULL};
    va_end(args);
}

void cw_exam_advise(cw_exam *exam, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    CW_AT(&exam->findings, cw_exam_finding, exam->findings.count - 1)->remedy =
        cw_vformat(format, args);
    va_end(args);
}

void cw_exam_free(cw_exam *exam)
{
    CW_EACH (cw_exam_finding, finding, &exam->findings) {
        free(finding->text);
        free(finding->remedy);
    }
    cw_array_free(&exam->findings);
}
