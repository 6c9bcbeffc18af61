#include "agent/finder.h"

#include <stdlib.h>
#include <string.h>

#include "agent/links.h"
#include "common/clock.h"
#include "common/memory.h"
#include "proto/rendezvous.h"

#define ASK_AGAIN_NS (100 * CW_MILLISECOND)
/* Shards that have just started take nothing until they have greeted each other. */
#define SETTLING_NS (2 * CW_SECOND)

typedef struct {
    cw_links links;
    char *job;
    cw_error *trouble; /* The latest break. */
    char *found;
} search;

static void ask(search *self)
{
    CW_EACH (cw_link *, each, &self->links.open) {
        cw_link *link = *each;
        if (!cw_pipeline_is_connected(link->pipeline) || link->status_in_flight ||
            cw_monotonic_ns() < link->asked_ns + ASK_AGAIN_NS)
            continue;
        cw_array request = {0};
        cw_ask_about(self->job, &request);
        cw_pipeline_send(link->pipeline, 1, &request);
        cw_array_free(&request);
        link->status_in_flight = true;
        link->asked_ns = cw_monotonic_ns();
    }
}

static void ignore(void *context, cw_link *link)
{
    (void)context, (void)link;
}

static void take_event(search *self, int64_t until_ns)
{
    cw_link *link;
    cw_pipeline_event event = cw_links_next(&self->links, until_ns, &link);
    if (event.kind == CW_PIPELINE_ACKED) {
        cw_array taken = {0};
        cw_links_hear(&self->links, link, &taken);
        if (link->takes_all || taken.count)
            self->found = cw_strdup(link->address);
        cw_array_free(&taken);
        cw_error_free(event.error);
    } else if (event.kind == CW_PIPELINE_BROKEN) {
        cw_error_free(self->trouble);
        self->trouble = event.error;
    }
    if (event.kind != CW_PIPELINE_IDLE)
        link->status_in_flight = false;
    if (!self->found)
        cw_links_review(&self->links, ignore, NULL);
}

static bool is_hopeless(const search *self, int64_t began_ns)
{
    size_t away = 0, spoken = 0;
    CW_EACH (cw_link *, link, &self->links.open) {
        away += (*link)->is_away;
        spoken += (*link)->has_spoken;
    }
    return away && away + spoken == self->links.open.count &&
           (!spoken || cw_monotonic_ns() - began_ns > SETTLING_NS);
}

static cw_error *give_up(search *self)
{
    cw_error *trouble = self->trouble;
    self->trouble = NULL;
    if (self->links.shard_count == 1)
        return trouble ? trouble
                       : cw_error_new(CW_UNAVAILABLE, "%s does not answer", self->links.server);
    if (!trouble)
        trouble = cw_error_new(CW_UNAVAILABLE, "'commwatch shards' says how they are");
    return cw_error_wrap(trouble, "no shard that is up takes job '%s'", self->job);
}

cw_error *cw_find_aggregator(const char *server, const char *job, int64_t until_ns, char **address)
{
    search self = {.job = cw_clean_text(job, strlen(job))};
    cw_error *error = cw_links_open(&self.links, server, NULL, NULL, NULL);
    for (int64_t began_ns = cw_monotonic_ns(); !error && !self.found;) {
        ask(&self);
        take_event(&self, cw_min(until_ns, cw_monotonic_ns() + ASK_AGAIN_NS));
        if (!self.found && (is_hopeless(&self, began_ns) || cw_monotonic_ns() >= until_ns))
            error = give_up(&self);
    }
    *address = self.found;
    cw_links_close(&self.links);
    cw_error_free(self.trouble);
    free(self.job);
    return error;
}
