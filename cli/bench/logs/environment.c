#include "cli/bench/logs/environment.h"

#include <string.h>

#include "aggregator/analysis/phrase.h"
#include "common/memory.h"

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

enum {
    MOST_VARIABLES = 256,
    LONGEST_NAME = 64,
    LONGEST_NUMBER = 11,
    LONGEST_VALUE = 200,
};

/* clang-format off */
static const char *const worded[] = {
    "NCCL_ALGO", "NCCL_PROTO", "NCCL_DEBUG", "NCCL_NET", "NCCL_NET_PLUGIN", "NCCL_TUNER_PLUGIN",
    "NCCL_NET_GDR_LEVEL", "NCCL_P2P_LEVEL", "NCCL_IB_HCA", "NCCL_SOCKET_IFNAME",
    "NCCL_TESTS_SPLIT", "NCCL_TESTS_SPLIT_MASK", "OFI_NCCL_PROTOCOL", "FI_PROVIDER",
    "FI_CXI_RX_MATCH_MODE", "FI_CXI_RDZV_PROTO", "FI_MR_CACHE_MONITOR", "UCX_TLS",
    "UCX_NET_DEVICES", "OMPI_MCA_pml", "OMPI_MCA_btl", "CUDA_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
};
/* clang-format on */

static const char *const families[] = {"NCCL_", "RCCL_", "OFI_NCCL_", "FI_",
                                       "UCX_",  "HSA_",  "MPICH_"};

/* A number may be a secret too. */
static const char *const suspect[] = {"KEY",  "TOKEN", "SECRET", "PASS", "PWD",  "CRED",
                                      "AUTH", "PIN",   "PRIV",   "OTP",  "_ID_", "COOKIE"};

static bool is_worded(const char *name)
{
    for (size_t i = 0; i < CW_COUNT(worded); i++) {
        if (strcmp(name, worded[i]) == 0)
            return true;
    }
    return false;
}

static bool is_tuning_number(const char *name, const char *value)
{
    bool is_known = false;
    for (size_t i = 0; i < CW_COUNT(families); i++)
        is_known |= strncmp(name, families[i], strlen(families[i])) == 0;
    for (size_t i = 0; i < CW_COUNT(suspect); i++)
        is_known &= !strstr(cw_phrase_of("%s_", name).text, suspect[i]);
    return is_known && !name[strspn(name, CAPITALS DIGITS "_")] &&
           strlen(value) <= LONGEST_NUMBER && !value[strspn(value, DIGITS "-")];
}

void cw_keep_variable(cw_log_reading *reading, cw_array *facts, const char *assignment)
{
    size_t length = strcspn(assignment, "=");
    if (!assignment[length] || length > LONGEST_NAME || facts->count >= MOST_VARIABLES)
        return;
    cw_phrase name = cw_phrase_of("%.*s", (int)length, assignment);
    const char *value = assignment + length + 1;
    bool is_plain = strlen(value) <= LONGEST_VALUE && !strstr(value, "://") && !strchr(value, '@');
    if (*value && is_plain && (is_worded(name.text) || is_tuning_number(name.text, value)))
        cw_bench_set_fact(facts, cw_bench_text(reading->texts, name.text),
                          cw_bench_text(reading->texts, value));
}
