/* A rank's definition, which puts together what each of its collectors knows. */
#pragma once

#include "agent/collectors/process.h"

/* Under the lock: takes in what one of them says now, and publishes the whole. */
void cw_define_rank(commwatch_rank *handle, const commwatch_options *options);
