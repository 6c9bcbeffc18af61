/* NCCL's other outputs, which are not read and must not be taken for something else. */
#pragma once

#include "agent/importers/input.h"

/* Static text that says what the file is and what to do, or NULL if it is none of them. */
const char *cw_nccl_relative(cw_bytes head);
