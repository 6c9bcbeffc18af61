#include "aggregator/ingest/following.h"

#include "common/clock.h"

/* With the second for which an agent gathers, an event is still answered within 2 s. */
#define SUMMARIES_AGE_NS (700 * CW_MILLISECOND)
/* A verdict takes several steps anyway. */
#define INCIDENTS_AGE_NS (4 * CW_SECOND)
#define INTEREST_NS (10 * CW_SECOND) /* After the last question. */

typedef struct {
    cw_topic topic;
    int64_t as_of_ns, asked_ns, took_ns;
    bool is_renewing;
} followed;

static int64_t greatest_age_ns(cw_topic topic)
{
    return topic.incidents ? INCIDENTS_AGE_NS : SUMMARIES_AGE_NS;
}

void cw_following_init(cw_following *following)
{
    following->topics = CW_MAP(followed, 2);
}

void cw_following_free(cw_following *following)
{
    cw_map_free(&following->topics);
}

static bool ask_one(cw_following *following, cw_topic topic, int64_t now_ns)
{
    followed *known = cw_map_find(&following->topics, &topic);
    if (!known)
        return false;
    known->asked_ns = now_ns;
    return now_ns - known->as_of_ns <= greatest_age_ns(topic);
}

bool cw_following_ask(cw_following *following, cw_topic topic, int64_t now_ns)
{
    bool has_incidents = !topic.incidents || ask_one(following, topic, now_ns);
    return ask_one(following, (cw_topic){topic.job, 0}, now_ns) && has_incidents;
}

static followed *advance(cw_following *following, cw_topic topic, int64_t as_of_ns)
{
    bool added;
    followed *known = cw_map_insert(&following->topics, &topic, &added);
    if (added)
        known->asked_ns = as_of_ns;
    known->as_of_ns = cw_max(known->as_of_ns, as_of_ns);
    return known;
}

void cw_following_note(cw_following *following, cw_topic topic, int64_t as_of_ns, int64_t took_ns)
{
    followed *known = advance(following, topic, as_of_ns);
    known->took_ns = took_ns;
    known->is_renewing = false;
    if (topic.incidents)
        advance(following, (cw_topic){topic.job, 0}, as_of_ns);
    /* One for all jobs serves for each, and any has filed the log, which is all that "" asks. */
    CW_EACH (followed, other, &following->topics.items) {
        if ((topic.job == CW_NULL && other->topic.incidents <= topic.incidents) ||
            (other->topic.job == cw_symbol_of("") && !other->topic.incidents))
            other->as_of_ns = cw_max(other->as_of_ns, as_of_ns);
    }
}

static void drop(cw_following *following, followed *known)
{
    cw_array *all = &following->topics.items;
    *known = *CW_AT(all, followed, --all->count);
    cw_map_reindex(&following->topics);
}

void cw_following_forget(cw_following *following, cw_topic topic)
{
    followed *known = cw_map_find(&following->topics, &topic);
    if (known)
        drop(following, known);
}

bool cw_following_next(cw_following *following, int64_t now_ns, cw_topic *topic, int64_t *due_ns)
{
    followed *first = NULL;
    for (size_t i = following->topics.items.count; i > 0; i--) {
        followed *each = CW_AT(&following->topics.items, followed, i - 1);
        if (!each->is_renewing && now_ns - each->asked_ns > INTEREST_NS)
            drop(following, each);
    }
    CW_EACH (followed, each, &following->topics.items) {
        int64_t age_ns = greatest_age_ns(each->topic), renewal_ns = each->as_of_ns + age_ns / 2;
        /* One that would not be ready in time is done only when a question waits for it. */
        if (each->is_renewing || each->topic.incidents != topic->incidents ||
            each->took_ns > age_ns / 2)
            continue;
        if (renewal_ns > now_ns)
            *due_ns = cw_min(*due_ns, renewal_ns);
        else if (!first || each->topic.job == CW_NULL)
            first = each;
    }
    if (!first)
        return false;
    first->is_renewing = true;
    *topic = first->topic;
    return true;
}
