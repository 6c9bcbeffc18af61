/* An incident in words, from a row of the view `incidents` (see answer.h). */
#pragma once

#include "cli/render/answer.h"
#include "cli/render/terminal.h"

#define CW_STYLE_ALARM "1;31"
#define CW_STYLE_WARNING "1;33"

/* A heading that starts with `label`, and then either a few lines or all that is known. */
void cw_write_incident(const cw_terminal *terminal, const cw_value *incident, const char *label,
                       bool in_full);

/* For one that is no longer listed. */
void cw_write_withdrawal(const cw_terminal *terminal, const cw_value *incident, const char *label);

/* Its state, as a label. */
const char *cw_incident_label(const cw_value *incident);

/* An alarm for an open one that blames something, a warning for another that is open. */
const char *cw_incident_style(const char *kind, bool is_open);

/* Appends nothing if no figure is known. */
void cw_add_incident_cost(cw_array *text, const cw_value *incident);

/* Such as "850 ms", "42.0 s", "7 min" or "3.5 h". */
void cw_add_duration(cw_array *text, double seconds);
