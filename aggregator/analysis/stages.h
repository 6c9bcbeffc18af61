/* Which ranks hold the same place in a pipeline. Only those do the same work, so only those may be
 * compared by how busy they are. */
#pragma once

#include "aggregator/analysis/catalog.h"
#include "aggregator/analysis/summary.h"

/* Makes `stages` a map for cw_stage_of(), from the op totals of all groups. A pipeline is a group
 * with the role pp, or one without a role that only passes messages and is not the whole job. */
void cw_find_stages(const cw_catalog *catalog, const cw_summary *summary, cw_map *stages);

/* Equal for ranks of one stage; 0 for a rank in no pipeline. */
uint64_t cw_stage_of(const cw_map *stages, int64_t rank);
