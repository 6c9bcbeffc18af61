/* The key under a heat map of picks: which operation each cell shows. Its size is bounded. */
#pragma once

#include <stdint.h>

#include "cli/render/terminal.h"
#include "common/array.h"

/* Zeroed, it is empty. */
typedef struct {
    cw_array operations; /* Private. */
    size_t left_out;     /* Cells. */
} cw_heat_picks;

/* `seq` is NaN if it is not known. */
void cw_heat_picks_add(cw_heat_picks *picks, const char *name, double seq, const char *src,
                       const char *dst);

/* Writes nothing if it is empty. */
void cw_heat_picks_write(const cw_heat_picks *picks, const cw_terminal *terminal);

void cw_heat_picks_free(cw_heat_picks *picks);
