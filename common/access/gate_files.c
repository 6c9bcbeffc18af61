/* Following a gate's files. They are compared by content, since a swapped link or a copy that keeps
 * its dates changes nothing else. */
#include <stdlib.h>
#include <string.h>

#include "common/access/gate_state.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/thread.h"

#define READ_EVERY_NS (500 * CW_MILLISECOND)
#define JUDGE_EVERY_NS (600 * CW_SECOND)

/* Folds one more part into a digest. */
static void mix(cw_digest *digest, const void *data, size_t size)
{
    cw_digest pair[] = {*digest, cw_digest_of(data, size)};
    *digest = cw_digest_of(pair, sizeof pair);
}

static void mix_text(cw_digest *digest, const char *text)
{
    mix(digest, text ? text : "", text ? strlen(text) : 0);
}

static bool is_due(cw_readings *readings, cw_digest now, bool is_first)
{
    bool due = is_first || (memcmp(&now, &readings->last_read, sizeof now) == 0 &&
                            memcmp(&now, &readings->last_acted_on, sizeof now) != 0);
    readings->last_read = now;
    if (due)
        readings->last_acted_on = now;
    return due;
}

static cw_digest digest_of_grants(const cw_grants *grants, const cw_error *error)
{
    cw_digest digest = {0};
    mix_text(&digest, error ? error->message : NULL);
    mix_text(&digest, grants->omission ? grants->omission->message : NULL);
    CW_EACH (const cw_grant, grant, &grants->all) {
        mix_text(&digest, grant->name);
        mix(&digest, &grant->digest, sizeof grant->digest);
        mix(&digest, &grant->rights, sizeof grant->rights);
    }
    return digest;
}

/* Leaves the old ones in `grants`. */
static void adopt_grants(cw_gate *gate, cw_grants *grants)
{
    pthread_mutex_lock(&gate->lock);
    cw_grants old = gate->grants;
    gate->grants = *grants;
    gate->edition++;
    pthread_mutex_unlock(&gate->lock);
    if (grants->omission)
        cw_log(CW_LOG_WARNING, "%s; that token grants nothing", grants->omission->message);
    cw_log(grants->all.count ? CW_LOG_INFO : CW_LOG_WARNING, "read %zu grant%s from %s",
           grants->all.count, grants->all.count == 1 ? "" : "s", gate->options.access);
    *grants = old;
}

/* This and the next give each error once. */
static cw_error *follow_access(cw_gate *gate, bool is_first)
{
    if (!gate->options.access)
        return NULL;
    cw_grants grants;
    cw_error *error = cw_grants_read(gate->options.access, &grants);
    if (!is_due(&gate->access_readings, digest_of_grants(&grants, error), is_first)) {
        cw_error_free(error);
        error = NULL;
    } else if (!error) {
        adopt_grants(gate, &grants);
    }
    cw_grants_free(&grants);
    return error;
}

/* Takes over the texts, unless it fails. */
static cw_error *adopt_identity(cw_gate *gate, cw_tls_texts *texts)
{
    gnutls_certificate_credentials_t parsed;
    CW_TRY(cw_tls_parse(&gate->options.tls, texts, &parsed));
    cw_identity *identity = cw_alloc(sizeof *identity);
    *identity = (cw_identity){.texts = *texts, .parsed = parsed, .holders = 1};
    *texts = (cw_tls_texts){0};
    pthread_mutex_lock(&gate->lock);
    cw_identity *old = gate->identity;
    gate->identity = identity;
    identity->serial = ++gate->edition;
    pthread_mutex_unlock(&gate->lock);
    cw_identity_release(old);
    cw_log(CW_LOG_INFO, "read the certificate in %s", gate->options.tls.cert);
    return NULL;
}

static cw_error *follow_tls(cw_gate *gate, bool is_first)
{
    if (!gate->options.tls.cert)
        return NULL;
    cw_tls_texts texts;
    cw_error *error = cw_tls_read(&gate->options.tls, &texts);
    const char *parts[] = {texts.cert, texts.key, texts.ca, error ? error->message : NULL};
    cw_digest digest = {0};
    for (size_t i = 0; i < CW_COUNT(parts); i++)
        mix_text(&digest, parts[i]);
    if (!is_due(&gate->tls_readings, digest, is_first)) {
        cw_error_free(error);
        error = NULL;
    } else if (!error) {
        error = adopt_identity(gate, &texts);
    }
    cw_tls_texts_free(&texts);
    return error;
}

static void complain(cw_error *error, const char *kept)
{
    if (error)
        cw_log(CW_LOG_ERROR, "%s; keeping the %s from before", error->message, kept);
    cw_error_free(error);
}

static void *follow(void *argument)
{
    cw_gate *gate = argument;
    int64_t judged_ns = cw_monotonic_ns();
    pthread_mutex_lock(&gate->lock);
    while (!gate->closing) {
        if (cw_cond_wait_until(&gate->wake, &gate->lock, cw_monotonic_ns() + READ_EVERY_NS))
            continue;
        pthread_mutex_unlock(&gate->lock);
        complain(follow_access(gate, false), "grants");
        complain(follow_tls(gate, false), "certificates");
        if (cw_monotonic_ns() - judged_ns >= JUDGE_EVERY_NS) {
            judged_ns = cw_monotonic_ns();
            gate->edition++;
        }
        pthread_mutex_lock(&gate->lock);
    }
    pthread_mutex_unlock(&gate->lock);
    return NULL;
}

cw_error *cw_gate_follow_files(cw_gate *gate)
{
    CW_TRY(follow_tls(gate, true));
    CW_TRY(follow_access(gate, true));
    gate->has_thread = gate->options.tls.cert || gate->options.access;
    if (gate->has_thread)
        gate->thread = cw_thread_start("access-files", follow, gate);
    return NULL;
}

cw_identity *cw_gate_identity(cw_gate *gate)
{
    pthread_mutex_lock(&gate->lock);
    cw_identity *identity = gate->identity;
    identity->holders++;
    pthread_mutex_unlock(&gate->lock);
    return identity;
}

void cw_identity_release(cw_identity *identity)
{
    if (!identity || --identity->holders)
        return;
    gnutls_certificate_free_credentials(identity->parsed);
    cw_tls_texts_free(&identity->texts);
    free(identity);
}
