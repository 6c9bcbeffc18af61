/* An incident as a row of the view `incidents`. */
#pragma once

#include "aggregator/views/incidents/listing.h"

enum {
    CW_INCIDENT_COLUMNS = 32
};

extern const cw_column cw_incident_columns[CW_INCIDENT_COLUMNS];

typedef struct {
    cw_value cells[CW_INCIDENT_COLUMNS]; /* Each has its column's name as its key. */
    cw_array blocks;                     /* void *: the memory behind them. */
} cw_incident_row;

/* The row borrows text from the incident. */
void cw_incident_row_init(cw_incident_row *row, const cw_listed_incident *listed);
void cw_incident_row_free(cw_incident_row *row);
