/* Many traces give whole microseconds, which the stored formats keep in ten bits less. */
#pragma once

enum {
    CW_UNIT_NS = 1000
};
