#include "aggregator/analysis/pairing.h"

#include <string.h>

#include "aggregator/analysis/digest.h"
#include "common/memory.h"

/* What must agree, besides the members. */
enum {
    ROLE = 1,
    TYPES = 2,
    ID = 4,
    NO_ROLE_IN_A = 8,
    NO_ROLE_IN_B = 16,
};

#define BY_ROLE "role and members"
#define BY_TYPES "members and types"
#define BY_ID "members and id"

/* From the surest. Two groups that both have roles are never paired against them. */
static const struct {
    int traits;
    const char *reason;
} rules[] = {
    {ROLE | TYPES | ID, BY_ROLE},
    {ROLE | TYPES, BY_ROLE},
    {ROLE | ID, BY_ROLE},
    {ROLE, BY_ROLE},
    {NO_ROLE_IN_A | TYPES | ID, BY_TYPES},
    {NO_ROLE_IN_B | TYPES | ID, BY_TYPES},
    {NO_ROLE_IN_A | TYPES, BY_TYPES},
    {NO_ROLE_IN_B | TYPES, BY_TYPES},
    {NO_ROLE_IN_A | ID, BY_ID},
    {NO_ROLE_IN_B | ID, BY_ID},
};

/* A set's digest is the sum of its items', which does not depend on their order. */
void cw_describe_groups(const cw_catalog *catalog, const cw_summary *summary, cw_map *traits)
{
    *traits = CW_MAP(cw_group_traits, 1);
    CW_EACH (const cw_group, group, &catalog->groups.items) {
        cw_group_traits *own = cw_map_insert(traits, &group->group, NULL);
        own->role = group->role;
        own->id = cw_symbols_text(&catalog->symbols, group->group);
        own->partner = CW_NULL;
        CW_EACH (const int64_t, rank, &group->members)
            own->members += cw_digest(0, *rank);
    }
    cw_map seen = CW_MAP(cw_symbol[2], 2);
    CW_EACH (const cw_op_total, total, &summary->ops.items) {
        cw_group_traits *own = cw_map_find(traits, &total->group);
        bool is_new;
        cw_map_insert(&seen, (cw_symbol[]){total->group, total->type}, &is_new);
        own->types += is_new ? cw_digest(0, total->type) : 0;
        own->ops = cw_sum(own->ops, total->count);
        own->bytes = cw_sum(own->bytes, total->bytes);
    }
    cw_map_free(&seen);
}

typedef struct {
    uint64_t likeness;
    cw_group_traits *traits;
} candidate;

/* Groups that nothing else tells apart are paired in the order of their operations' mean size. */
static int by_likeness(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->likeness != b->likeness)
        return a->likeness < b->likeness ? -1 : 1;
    int order = cw_compare(a->traits->bytes / cw_max(a->traits->ops, 1),
                           b->traits->bytes / cw_max(b->traits->ops, 1));
    return order ? order : strverscmp(a->traits->id, b->traits->id);
}

static cw_array list_candidates(cw_map *groups, int traits, bool without_role)
{
    cw_array list = {0};
    CW_EACH (cw_group_traits, group, &groups->items) {
        bool has_role = group->role != CW_NULL;
        if (group->partner != CW_NULL || (has_role ? without_role : traits & ROLE))
            continue;
        uint64_t likeness = cw_digest(group->members, traits & ROLE ? group->role : 0);
        likeness = cw_digest(likeness, traits & TYPES ? (int64_t)group->types : 0);
        likeness = cw_digest(likeness, traits & ID ? group->group : 0);
        *CW_PUSH(&list, candidate) = (candidate){likeness, group};
    }
    cw_array_sort(&list, sizeof(candidate), by_likeness);
    return list;
}

static void apply_rule(cw_map *a, cw_map *b, int traits, const char *reason)
{
    cw_array of_a = list_candidates(a, traits, traits & NO_ROLE_IN_A);
    cw_array of_b = list_candidates(b, traits, traits & NO_ROLE_IN_B);
    for (size_t i = 0, j = 0; i < of_a.count && j < of_b.count;) {
        const candidate *x = CW_AT(&of_a, candidate, i), *y = CW_AT(&of_b, candidate, j);
        if (x->likeness == y->likeness) {
            x->traits->partner = y->traits->group;
            y->traits->partner = x->traits->group;
            x->traits->reason = y->traits->reason = reason;
        }
        i += x->likeness <= y->likeness;
        j += y->likeness <= x->likeness;
    }
    cw_array_free(&of_a);
    cw_array_free(&of_b);
}

void cw_pair_groups(cw_map *a, cw_map *b)
{
    for (size_t i = 0; i < CW_COUNT(rules); i++)
        apply_rule(a, b, rules[i].traits, rules[i].reason);
}

cw_symbol cw_partner_of(const cw_map *traits, cw_symbol group)
{
    const cw_group_traits *own = cw_map_find(traits, &group);
    return own ? own->partner : CW_NULL;
}
