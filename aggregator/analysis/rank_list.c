#include "aggregator/analysis/rank_list.h"

#include <stdint.h>

enum {
    MOST_RUNS = 6
};

cw_phrase cw_ranks_phrase(const cw_array *ranks)
{
    const int64_t *all = ranks->items;
    cw_phrase phrase = cw_phrase_of(ranks->count == 1 ? "rank" : "ranks");
    size_t first = 0;
    for (size_t runs = 0, last; first < ranks->count && runs < MOST_RUNS;
         runs++, first = last + 1) {
        for (last = first; last + 1 < ranks->count && all[last + 1] == all[last] + 1; last++)
            continue;
        phrase = cw_phrase_of("%s%s %ld", phrase.text, runs ? "," : "", (long)all[first]);
        if (last > first)
            phrase = cw_phrase_of("%s-%ld", phrase.text, (long)all[last]);
    }
    return first < ranks->count ? cw_phrase_of("%s and %zu more", phrase.text, ranks->count - first)
                                : phrase;
}
