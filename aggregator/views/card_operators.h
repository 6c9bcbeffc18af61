/* For each slow card, the operations in which it differs most from its group's fastest card. */
#pragma once

#include "aggregator/analysis/slow_cards.h"
#include "aggregator/views/request.h"

/* The fastest card's leads over the slow one, longest first; unused places have lead_ns CW_NULL. */
typedef struct {
    cw_lead leads[CW_KEPT_LEADS];
} cw_card_operators;

/* Fills one entry of `operators` for each card, with their text in summary->symbols.
 *
 * A small selection is paired operation by operation, from raw events. A large one is answered from
 * the rollups' leads, and `*partial` is set if that may have left some operations out. */
CW_MUST_USE cw_error *cw_find_card_operators(cw_request *request, const cw_filter *filter,
                                             cw_summary *summary, const cw_array *cards,
                                             cw_card_operators *operators, bool *partial);
