/* Decides which of a batch's records are stored, and counts in the catalog what was lost. */
#pragma once

#include "aggregator/analysis/catalog.h"
#include "aggregator/ingest/log.h"

/* Replaces the rows of `records` by those that are new and usable, as they are to be stored, and
 * adds to its text. `kinds` is as for cw_records_decode_kinds(). */
void cw_screen_batch(cw_catalog *catalog, const cw_logged_batch *batch, unsigned kinds,
                     cw_records *records);

/* For a loss that the source itself has counted. */
void cw_screen_loss(cw_catalog *catalog, const cw_loss *loss, const cw_symbols *symbols);
