/* The agent between real rings and the ledger. Each rank is this program, run again. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/collectors/commwatch.h"
#include "common/memory.h"
#include "tests/agent/ledger.h"

enum {
    OP_COUNT = 40000 /* More than one batch. */
};

#define AMPLE_NS (30 * CW_SECOND)

/* Records its operations, and then leaves or hangs in one more. */
static int be_rank(bool hangs)
{
    commwatch_rank *rank =
        commwatch_init(&(commwatch_options){.size = sizeof(commwatch_options), .world_size = 1});
    commwatch_group *group = commwatch_group_open(
        rank, &(commwatch_group_options){
                  .size = sizeof(commwatch_group_options), .member_count = 1, .id = "world"});
    commwatch_op op = {.size = sizeof op, .group = group, .type = COMMWATCH_BARRIER};
    for (int i = 0; i < OP_COUNT; i++)
        commwatch_op_record(&op, COMMWATCH_NOW, COMMWATCH_NOW);
    if (hangs) {
        commwatch_op_begin(&op, COMMWATCH_NOW);
        alarm(60); /* In case the test fails before it kills us. */
        pause();
    }
    commwatch_finish(rank);
    return 0;
}

static pid_t start_rank(const cw_agent_options *options, const char *fate)
{
    char *rings = cw_format("COMMWATCH_RINGS=%s", options->rings);
    char *arguments[] = {"rank", (char *)fate, NULL},
         *variables[] = {rings, "COMMWATCH_JOB=j", NULL};
    pid_t pid;
    assert_int_equal(posix_spawn(&pid, "/proc/self/exe", NULL, NULL, arguments, variables), 0);
    free(rings);
    return pid;
}

static void run_rank(const cw_agent_options *options)
{
    int status;
    waitpid(start_rank(options, "leaves"), &status, 0);
    assert_int_equal(status, 0);
}

static size_t count_files(const char *folder)
{
    char *pattern = cw_format("%s/*", folder);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    free(pattern);
    return count;
}

static cw_agent_options new_options(const ledger *l)
{
    char *root = scratch_folder();
    cw_agent_options options = {.server = l->address,
                                .rings = cw_format("%s/a/rings", root),
                                .spool = cw_format("%s/spool", root),
                                .node = "node-7"};
    free(root);
    return options;
}

static cw_agent *start_agent(const cw_agent_options *options)
{
    cw_agent *agent;
    assert_ok(cw_agent_start(options, &agent));
    return agent;
}

static void expect_all_delivered(cw_agent *agent, ledger *l, cw_agent_options *options,
                                 cw_liveness liveness)
{
    cw_agent_leftovers left = cw_agent_stop(agent, AMPLE_NS, AMPLE_NS);
    assert_int_equal(left.rings + left.spooled_bytes, 0);
    ledger_assert_ops(l, OP_COUNT);
    assert_int_equal(l->ops_before_definitions, 0);
    assert_int_equal(l->host, cw_symbol_of("node-7"));
    assert_int_equal(l->liveness, liveness);
    assert_int_equal(l->pending, 0);
    assert_int_equal(count_files(options->rings) + count_files(options->spool), 0);
    ledger_free(l);
    free((char *)options->rings);
    free((char *)options->spool);
}

TEST(a_killed_rank_is_reported_and_cleaned_up)
{
    ledger *l = ledger_new();
    ledger_start(l);
    cw_agent_options options = new_options(l);
    cw_agent *agent = start_agent(&options);
    pid_t pid = start_rank(&options, "hangs");
    WAIT_FOR(l->ops == OP_COUNT && l->pending == 1 && l->liveness == CW_ALIVE);
    assert_int_equal(count_files(options.rings), 1);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    WAIT_FOR(count_files(options.rings) == 0);
    WAIT_FOR(l->liveness == CW_DIED);
    assert_int_equal(l->loose_ops, 1); /* The one that never ended. */
    expect_all_delivered(agent, l, &options, CW_DIED);
}

TEST(what_cannot_be_delivered_waits_in_the_ring_or_the_spool)
{
    ledger *l = ledger_new();
    cw_agent_options options = new_options(l), without_spool = options;
    without_spool.spool = NULL;
    run_rank(&options);
    cw_agent_leftovers left = cw_agent_stop(start_agent(&without_spool), 0, 0);
    assert_true(left.rings == 1 && left.spooled_bytes == 0 && count_files(options.rings) == 1);
    left = cw_agent_stop(start_agent(&options), 0, 0);
    assert_true(left.rings == 0 && left.spooled_bytes > 0 && count_files(options.rings) == 0);
    ledger_start(l);
    expect_all_delivered(start_agent(&options), l, &options, CW_EXITED);
}

TEST(the_rings_folder_is_open_to_all_users_and_one_agent)
{
    ledger *l = ledger_new();
    ledger_start(l);
    cw_agent_options options = new_options(l);
    cw_agent *agent = start_agent(&options), *second;
    assert_fails(cw_agent_start(&options, &second), CW_FAILED, "another agent is using the rings");

    struct stat status;
    assert_int_equal(rmdir(options.rings), 0);
    WAIT_FOR(stat(options.rings, &status) == 0 && (status.st_mode & 07777) == 01777);
    char *junk = cw_format("%s/junk.ring", options.rings);
    close(creat(junk, 0600));
    free(junk);
    run_rank(&options);
    expect_all_delivered(agent, l, &options, CW_EXITED);
}

TEST(each_rings_folder_has_one_default_spool)
{
    char *root = scratch_folder(), *spools[4];
    assert_int_equal(chdir(root), 0);
    setenv("XDG_STATE_HOME", "/state", 1);
    char *absolute = cw_format("%s/a/", root);
    assert_ok(cw_agent_default_spool("b", &spools[0]));
    assert_ok(cw_agent_default_spool("a", &spools[1]));
    assert_ok(cw_agent_default_spool(absolute, &spools[2]));
    assert_int_equal(mkdir("a", 0700), 0);
    assert_ok(cw_agent_default_spool("./a", &spools[3]));
    assert_string_not_equal(spools[0], spools[1]);
    assert_string_equal(spools[1], spools[2]);
    assert_string_equal(spools[1], spools[3]);
    assert_ptr_equal(strstr(spools[0], "/state/commwatch/spool/"), spools[0]);
    for (size_t i = 0; i < CW_COUNT(spools); i++)
        free(spools[i]);
    free(absolute);
    free(root);
}

int main(int argc, char **argv)
{
    if (argc == 2)
        return be_rank(strcmp(argv[1], "hangs") == 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_killed_rank_is_reported_and_cleaned_up),
        cmocka_unit_test(what_cannot_be_delivered_waits_in_the_ring_or_the_spool),
        cmocka_unit_test(the_rings_folder_is_open_to_all_users_and_one_agent),
        cmocka_unit_test(each_rings_folder_has_one_default_spool),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
