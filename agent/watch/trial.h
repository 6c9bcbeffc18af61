/* An import whose results are held on disk until it is known that they are worth sending. Nothing
 * can be taken back from the aggregator, and files may change while they are read. */
#pragma once

#include <stdio.h>

#include "agent/importers/importer.h"

typedef struct {
    cw_import_totals totals;
    cw_array warnings; /* char * */
    cw_error *failure; /* What cw_import() returned. */
    FILE *batches;
    int errnum; /* From writing those. */
} cw_trial;

/* The errors are those of the scratch file; the import's own are in the result. Free it either way.
 */
CW_MUST_USE cw_error *cw_trial_run(const char *path, const char *job, const char *comm_kernels,
                                   cw_trial *trial);

/* Without losses, where what is missing may yet come. */
CW_MUST_USE cw_error *cw_trial_send(cw_trial *trial, bool with_losses,
                                    const cw_import_options *options);

void cw_trial_free(cw_trial *trial);
