/* With a tolerance, the last note of bench-compare starts with one of these. */
#pragma once

#define CW_PASS_NOTE "pass: "
#define CW_FAIL_NOTE "fail: "
