/* The rule of advice that holds a job's collectives against a system's benchmarks. */
#pragma once

#include "aggregator/views/advice/advice.h"
#include "aggregator/views/request.h"

extern const cw_parameter cw_reference_system_parameter;

/* Takes the advice over. Its finding and `symbols` last for the call. */
typedef cw_error *cw_advice_writer(cw_request *request, const cw_symbols *symbols,
                                   cw_advice advice);

/* Writes the rule's row, unless no benchmarks have been imported at all. */
CW_MUST_USE cw_error *cw_advise_on_acceptance(cw_request *request, const cw_advice_facts *facts,
                                              cw_advice_writer *write);
