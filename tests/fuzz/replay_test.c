/* Every input on which the fuzzer once found a fault, from findings/TARGET/, and the first seeds.
 */
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "common/memory.h"
#include "tests/fuzz/tools.h"
#include "tests/support.h"

#define FINDINGS "tests/fuzz/findings/"

TEST(no_finding_has_come_back)
{
    glob_t found;
    assert_int_equal(glob(FINDINGS "*/*", 0, NULL, &found), 0);
    for (char **path = found.gl_pathv; *path; path++) {
        const char *folder = *path + strlen(FINDINGS);
        char *name = cw_format("%.*s", (int)strcspn(folder, "/"), folder);
        const cw_fuzz_target *target = cw_fuzz_find(name);
        assert_non_null(target);
        print_message("%s\n", *path);
        cw_array input = {0};
        cw_fuzz_read(*path, &input);
        target->run(target, input.items, input.count);
        cw_array_free(&input);
        free(name);
    }
    globfree(&found);
}

TEST(each_target_passes_its_first_seeds)
{
    cw_array input = {0};
    for (const cw_fuzz_target *target = cw_fuzz_targets; target->name; target++) {
        for (size_t i = 0; target->seed && i < 3; i++) {
            input.count = 0;
            if (target->seed(i, &input))
                target->run(target, input.items, input.count);
        }
    }
    cw_array_free(&input);
}

int main(void)
{
    cw_log_set_level(CW_LOG_ERROR);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_finding_has_come_back),
        cmocka_unit_test(each_target_passes_its_first_seeds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
