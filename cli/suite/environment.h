/* What a log records of its surroundings. The suite and the scripts of `bench plan` agree on it. */
#pragma once

#include <stdbool.h>

/* Extended regular expressions over NAME=VALUE. A log has what matches the first and not the
 * second. */
#define CW_LIBRARY_SETTINGS                                                                        \
    "^(NCCL_|RCCL_|OFI_NCCL_|FI_|UCX_|HSA_|MPICH_|MPIR_CVAR_|OMPI_MCA_(btl|coll|mtl|pml))"
#define CW_SECRET_SETTINGS "^[^=]*(KEY|TOKEN|SECRET|PASS|CRED|AUTH)|://[^/]*@"

#define CW_HOST_MAPPING "no accelerators: each rank uses its host's memory"

/* Whether NAME=VALUE belongs in a log. */
bool cw_is_library_setting(const char *variable);
