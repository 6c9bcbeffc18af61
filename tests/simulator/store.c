#include "tests/simulator/store.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/json_sink.h"
#include "tests/support.h"

void cw_sim_store_open(cw_sim_store *at)
{
    *at = (cw_sim_store){.folder = scratch_folder()};
    sem_init(&at->committed, 0, 0);
    assert_ok(cw_engine_open(at->folder, &at->options, &at->engine));
}

static void on_committed(void *context, uint64_t request_id, const cw_array *undefined,
                         const cw_error *error)
{
    (void)request_id, (void)undefined;
    cw_sim_store *at = context;
    if (error)
        print_error("%s\n", error->message);
    at->failures += error != NULL;
    sem_post(&at->committed);
}

static void submit(cw_sim_store *at, cw_packer *packer)
{
    for (cw_packed request; cw_packer_take(packer, true, &request); at->in_flight++) {
        cw_engine_submit(at->engine, request.bytes.items, request.bytes.count, on_committed, at);
        cw_array_free(&request.bytes);
    }
}

static void settle(cw_sim_store *at)
{
    for (; at->in_flight; at->in_flight--)
        assert_int_equal(sem_wait(&at->committed), 0);
    assert_int_equal(at->failures, 0);
}

void cw_sim_store_restart(cw_sim_store *at)
{
    cw_engine_close(at->engine);
    assert_ok(cw_engine_open(at->folder, &at->options, &at->engine));
}

void cw_sim_store_close(cw_sim_store *at)
{
    cw_engine_close(at->engine);
    sem_destroy(&at->committed);
    free(at->folder);
}

static cw_error *append_text(void *text, const char *piece, size_t size)
{
    cw_array_append(text, piece, size);
    return NULL;
}

char *cw_sim_store_ask(cw_sim_store *at, const cw_view *view, const cw_argument *filter,
                       size_t filter_count)
{
    cw_argument arguments[8] = {{"job", "job"}, {"baseline", "job"}};
    size_t count = view->opens_two_jobs ? 2 : view->needs_job;
    for (size_t i = 0; i < filter_count; i++)
        arguments[count++] = filter[i];
    cw_array text = {0};
    cw_json_sink json;
    cw_json_sink_init(&json, append_text, &text);
    settle(at);
    cw_error *error = cw_engine_query(
        at->engine, &(cw_query){view->name, arguments, count, .wait_for_analysis = true},
        &json.sink);
    if (error && error->code == CW_NOT_FOUND) {
        cw_array_append(&text, "not found", strlen("not found"));
        cw_error_free(error);
    } else {
        assert_ok(error);
        assert_ok(cw_json_sink_finish(&json));
    }
    cw_json_sink_free(&json);
    cw_array_append(&text, "", 1);
    return text.items;
}

bool cw_sim_is_about_jobs(const cw_view *view)
{
    return strcmp(view->name, "status") != 0 && strcmp(view->name, "storage") != 0 &&
           strcmp(view->name, "evidence") != 0 && strncmp(view->name, "bench-", 6) != 0;
}

static const cw_view *any_view(uint64_t *seed)
{
    size_t count = 1;
    while (cw_views[count])
        count++;
    const cw_view *view;
    do
        view = cw_views[random_below(seed, count)];
    while (!cw_sim_is_about_jobs(view));
    return view;
}

/* With a seed, requests are small and there are queries and restarts between them. */
static void deliver(cw_sim_store *at, const cw_sim_replay *replay, cw_array pieces,
                    const cw_view *view, uint64_t *seed)
{
    cw_packer packer = {0};
    CW_EACH (const cw_sim_piece, piece, &pieces) {
        cw_sim_replay_pack(replay, piece, &packer);
        if (!seed)
            continue;
        if (random_below(seed, 4) == 0)
            submit(at, &packer);
        if (random_below(seed, pieces.count) < 24)
            free(cw_sim_store_ask(at, view ? view : any_view(seed), NULL, 0));
        if (random_below(seed, pieces.count) < 3)
            cw_sim_store_restart(at);
    }
    submit(at, &packer);
    cw_packer_free(&packer);
    cw_array_free(&pieces);
}

void cw_sim_store_deliver(cw_sim_store *at, const cw_sim_replay *replay, const cw_sim_piece *pieces,
                          size_t count)
{
    cw_array copy = {0};
    memcpy(cw_array_grow(&copy, sizeof *pieces, count), pieces, count * sizeof *pieces);
    deliver(at, replay, copy, NULL, NULL);
}

void cw_sim_store_fill(cw_sim_store *clean, cw_sim_store *messy, const cw_sim_replay *replay,
                       double lateness, const cw_view *view, uint64_t *seed)
{
    cw_sim_store_open(clean);
    cw_sim_store_open(messy);
    deliver(clean, replay, cw_sim_replay_in_order(replay), NULL, NULL);
    deliver(messy, replay, cw_sim_replay_in_disorder(replay, seed, lateness), view, seed);
}

static void show_difference(const char *label, const char *text, size_t at)
{
    while (at && text[at - 1] != '\n')
        at--;
    /* Not print_error(), which cuts long rows short. */
    fprintf(stderr, "%s: %.*s\n", label, (int)strcspn(text + at, "\n"), text + at);
}

bool cw_sim_stores_agree(cw_sim_store *clean, cw_sim_store *messy, const cw_view *view,
                         const cw_argument *filter, size_t filter_count)
{
    char *expected = cw_sim_store_ask(clean, view, filter, filter_count),
         *got = cw_sim_store_ask(messy, view, filter, filter_count);
    size_t at = 0;
    while (expected[at] && expected[at] == got[at])
        at++;
    bool same = expected[at] == got[at];
    if (!same) {
        print_error("%s differs\n", view->name);
        for (size_t i = 0; i < filter_count; i++)
            print_error("  with --%s %s\n", filter[i].name, filter[i].value);
        show_difference("  clean", expected, at);
        show_difference("  messy", got, at);
    }
    if (!filter_count)
        assert_string_not_equal(expected, "not found");
    free(expected);
    free(got);
    return same;
}
