/* What a rank learns about its job, launch and device. */
#include <stdio.h>
#include <string.h>

#include "agent/collectors/device.h"
#include "agent/collectors/launcher.h"
#include "common/files.h"
#include "common/memory.h"
#include "tests/agent/collectors/rings.h"

static char *root;

/* Makes the environment consist of `settings`: name=value, separated by spaces. */
static void set_environment(const char *settings)
{
    char *copy = cw_strdup(settings), *rest = copy;
    clearenv();
    for (char *value; (value = strsep(&rest, " ")) && *value;) {
        const char *name = strsep(&value, "=");
        setenv(name, value, 1);
    }
    free(copy);
}

static const cw_ring_identity *identity_under(const char *settings)
{
    static cw_ring_identity identity;
    identity = (cw_ring_identity){0};
    set_environment(settings);
    cw_launcher_describe(&identity, getenv("TEST_WORLD_ID"));
    return &identity;
}

TEST(launchers_name_jobs_that_run_at_once_apart)
{
    static const char *const cases[][2] = {
        {"SLURM_JOB_NAME=llama SLURM_JOB_ID=4711", "llama-4711"},
        {"SLURM_JOB_NAME=llama SLURM_JOB_ID=4711 SLURM_RESTART_COUNT=2", "llama-4711"},
        {"SLURM_JOB_NAME=a SLURM_JOB_ID=9 SLURM_ARRAY_JOB_ID=7 SLURM_ARRAY_TASK_ID=3", "a-7_3"},
        {"SLURM_JOB_NAME= SLURM_JOB_ID=4711", "slurm-4711"},
        {"SLURM_JOB_NAME=llama SLURM_JOB_ID=4711 TORCHELASTIC_RUN_ID=29500", "llama-4711"},
        {"TORCHELASTIC_RUN_ID=llama COMMWATCH_NAMESPACE=team", "team/llama"},
        {"TORCHELASTIC_RUN_ID=none", "identity_test"},
        {"TORCHELASTIC_RUN_ID=5f0c1e9a-77b2-4d1c-9a30-0c6f2b8e4d11", "identity_test"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(identity_under(cases[i][0])->job, cases[i][1]);
}

TEST(jobs_and_hosts_are_named_by_precedence)
{
    assert_string_equal(identity_under("")->job, "identity_test");
    assert_string_equal(identity_under("SLURM_JOB_NAME=s COMMWATCH_JOB=")->job, "s");
    assert_string_equal(
        identity_under("SLURM_JOB_NAME=s COMMWATCH_JOB=j COMMWATCH_NAMESPACE=team")->job, "team/j");
    assert_string_equal(identity_under("COMMWATCH_NODE=n7")->host, "n7");
    assert_string_equal(identity_under("HOSTNAME=h")->pod, "");
    assert_string_equal(identity_under("HOSTNAME=h KUBERNETES_SERVICE_HOST=k")->pod, "h");
    set_environment("RANK=x OMPI_COMM_WORLD_RANK=12 SLURM_PROCID=1");
    assert_int_equal(cw_launcher_rank(), 12);
}

TEST(the_token_holds_what_is_equal_on_all_ranks)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"TORCHELASTIC_RUN_ID=none MASTER_PORT=29501", "torchrun:none@29501:0"},
        {"TEST_WORLD_ID=w", "w"},
        {"TEST_WORLD_ID=w TORCHELASTIC_RUN_ID=none", "torchrun:none:0 w"},
        {"COMMWATCH_ATTEMPT=mine SLURM_JOB_ID=9", "mine"},
        {"SLURM_JOB_ID=9 SLURM_STEP_ID=2 SLURM_RESTART_COUNT=1", "slurm:9.2:1"},
        {"SLURM_JOB_ID=9 SLURM_STEP_ID=2 PMIX_NAMESPACE=77", "pmix:77 slurm:9:0"},
        {"SLURM_JOB_ID=9 PMIX_NAMESPACE=77", "pmix:77 slurm:9:0"},
        {"TORCHELASTIC_RUN_ID=r TORCHELASTIC_RESTART_COUNT=3", "torchrun:r:3"},
        {"TORCHELASTIC_RUN_ID=r TORCHELASTIC_RESTART_COUNT=3 GROUP_WORLD_SIZE=2", "torchrun:r"},
        /* The published FNV-1a hash of "foobar" is 85944171f73967e8. */
        {"OMPI_MCA_orte_precondition_transports=foobar", "ompi:85944171"},
    };
    for (size_t i = 0; i < CW_COUNT(cases); i++)
        assert_string_equal(identity_under(cases[i][0])->attempt_token, cases[i][1]);
}

TEST(settings_are_allowed_by_name_and_never_secret)
{
    const cw_ring_identity *identity = identity_under(
        "NCCL_ALGO=Ring HOME=/home NCCL_NET_AUTH_TOKEN=a UCX_TLS=rc FI_CXI_VNI_KEY=b "
        "OMPI_MCA_orte_precondition_transports=c OMPI_MCA_btl=self NCCL_URL=https://me:d@host "
        "NCCL_OPTIONS=password:e");
    assert_string_equal(identity->settings, "NCCL_ALGO=Ring\nUCX_TLS=rc\nOMPI_MCA_btl=self\n");
}

static void put(const char *folder, const char *name, const char *text)
{
    char *parent = cw_format("%s/%s", root, folder), *path = cw_format("%s/%s", parent, name);
    assert_ok(cw_make_writable_folder(parent));
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
    free(parent);
    free(path);
}

static void assert_device(const char *settings, int64_t local_rank, const char *expected)
{
    cw_ring_rank_definition rank = {0};
    set_environment(settings);
    cw_device_describe(&rank, -1, local_rank, root);
    char *found =
        cw_format("%d,%s,%s", (int)cw_or(rank.device, -1), rank.device_uuid, rank.device_pci);
    assert_string_equal(found, expected);
    free(found);
}

static void use_root(const char *name)
{
    free(root);
    root = cw_format("%s/%s", cw_rings_folder(), name);
}

TEST(without_a_driver_only_the_environment_speaks)
{
    use_root("bare");
    assert_device("", 3, "-1,,");
    assert_device("CUDA_VISIBLE_DEVICES=", 0, "-1,,");
    assert_device("CUDA_VISIBLE_DEVICES=-1", 0, "-1,,");
    assert_device("CUDA_VISIBLE_DEVICES=4,6", 1, "6,,");
    assert_device("CUDA_VISIBLE_DEVICES=4,6", -1, "-1,,");
    assert_device("ASCEND_RT_VISIBLE_DEVICES=5", 3, "5,,");
    assert_device("ROCR_VISIBLE_DEVICES=2,3,7 HIP_VISIBLE_DEVICES=2,0", 0, "7,,");
    assert_device("CUDA_VISIBLE_DEVICES=GPU-aa,GPU-bb", 1, "-1,GPU-bb,");
}

static void put_nvidia(const char *pci, const char *model, const char *uuid, int minor)
{
    char *folder = cw_format("proc/driver/nvidia/gpus/%s", pci);
    char *text = cw_format("Model: \t\t %s\nIRQ: \t 9\nGPU UUID: \t %s\nDevice Minor: \t %d\n",
                           model, uuid, minor);
    put(folder, "information", text);
    free(folder);
    free(text);
}

TEST(nvidia_cards_are_counted_by_address_among_those_allowed)
{
    use_root("nvidia");
    put_nvidia("0000:9a:00.0", "H100", "GPU-cccc", 0);
    put_nvidia("0000:18:00.0", "H100", "GPU-aaaa", 1);
    put_nvidia("0000:2a:00.0", "H100", "GPU-bbbb", 2);
    put("dev", "nvidia0", "");
    put("dev", "nvidia2", "");
    assert_device("", 0, "0,GPU-bbbb,0000:2a:00.0");
    assert_device("CUDA_VISIBLE_DEVICES=1", 0, "1,GPU-cccc,0000:9a:00.0");
    assert_device("CUDA_VISIBLE_DEVICES=GPU-cc", 0, "1,GPU-cccc,0000:9a:00.0");

    put_nvidia("0000:2a:00.0", "A100", "GPU-bbbb", 2);
    assert_device("", 0, "0,,");
    assert_device("CUDA_DEVICE_ORDER=PCI_BUS_ID", 0, "0,GPU-bbbb,0000:2a:00.0");
}

TEST(amd_cards_are_the_topology_nodes_that_compute)
{
    use_root("amd");
    put("sys/class/kfd/kfd/topology/nodes/0", "properties", "cpu_cores_count 64\nsimd_count 0\n");
    put("sys/class/kfd/kfd/topology/nodes/1", "properties",
        "simd_count 440\nlocation_id 49408\ndomain 0\ndrm_render_minor 128\nunique_id 255\n");
    put("dev/dri", "renderD128", "");
    assert_device("", 0, "0,GPU-00000000000000ff,0000:c1:00.0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RING_TEST(launchers_name_jobs_that_run_at_once_apart),
        RING_TEST(jobs_and_hosts_are_named_by_precedence),
        RING_TEST(the_token_holds_what_is_equal_on_all_ranks),
        RING_TEST(settings_are_allowed_by_name_and_never_secret),
        RING_TEST(without_a_driver_only_the_environment_speaks),
        RING_TEST(nvidia_cards_are_counted_by_address_among_those_allowed),
        RING_TEST(amd_cards_are_the_topology_nodes_that_compute),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
