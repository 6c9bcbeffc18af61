#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/access/gate_state.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"

/* A stranger must not be able to fill the log. */
#define LOG_REFUSALS_EVERY_NS (10 * CW_SECOND)

/* What one of a caller's credentials is worth. */
typedef struct {
    unsigned rights;
    char *who;       /* If it has any. */
    cw_error *fault; /* If it was shown and has none. */
} standing;

/* Moves `header` past the scheme, if it begins with that one. */
static bool take_scheme(gnutls_datum_t *header, const char *scheme)
{
    size_t size = strlen(scheme);
    if (header->size <= size || strncasecmp((char *)header->data, scheme, size) != 0)
        return false;
    while (size < header->size && header->data[size] == ' ')
        size++;
    header->data += size;
    header->size -= (unsigned)size;
    return true;
}

static void show_token(cw_caller *caller, const unsigned char *token, size_t size)
{
    caller->has_token = true;
    caller->token = cw_digest_of(token, size);
}

void cw_caller_authorize(cw_caller *caller, const char *header, size_t size)
{
    gnutls_datum_t rest = {(unsigned char *)header, (unsigned)size}, pair;
    if (take_scheme(&rest, "Bearer ")) {
        show_token(caller, rest.data, rest.size);
    } else if (take_scheme(&rest, "Basic ") && gnutls_base64_decode2(&rest, &pair) == 0) {
        const unsigned char *colon = memchr(pair.data, ':', pair.size);
        if (colon)
            show_token(caller, colon + 1, pair.size - (size_t)(colon + 1 - pair.data));
        explicit_bzero(pair.data, pair.size);
        gnutls_free(pair.data);
    }
}

void cw_caller_free(cw_caller *caller)
{
    free(caller->chain);
    free(caller->peer);
    *caller = (cw_caller){0};
}

static const char *prefix_of(const cw_gate_options *options)
{
    return options->flag_prefix ? options->flag_prefix : "";
}

cw_error *cw_gate_check_flags(const cw_gate_options *options)
{
    const char *prefix = prefix_of(options);
    if (!options->tls.cert != !options->tls.key)
        return cw_error_new(CW_USAGE, "--%stls-cert and --%stls-key go together", prefix, prefix);
    if (options->tls.ca && !options->tls.cert)
        return cw_error_new(CW_USAGE, "--%stls-client-ca needs --%stls-cert and --%stls-key",
                            prefix, prefix, prefix);
    if (options->tls.ca && !options->access)
        return cw_error_new(CW_USAGE,
                            "--%stls-client-ca needs --%saccess FILE, which gives certificates "
                            "their rights with lines such as 'cert * read'",
                            prefix, prefix);
    return NULL;
}

static bool is_locked(const cw_gate_options *options)
{
    return options->tls.cert && options->access;
}

cw_error *cw_gate_check_exposure(const cw_gate_options *options, const char *address)
{
    if (options->insecure || is_locked(options))
        return NULL;
    const char *prefix = prefix_of(options);
    return cw_error_new(CW_USAGE,
                        "other machines can reach %s, so it needs TLS and credentials: give "
                        "--%stls-cert, --%stls-key and --%saccess, or else --insecure",
                        address, prefix, prefix, prefix);
}

cw_error *cw_gate_open(const cw_gate_options *options, cw_gate **gate)
{
    *gate = NULL;
    CW_TRY(cw_gate_check_flags(options));
    cw_gate *opened = cw_alloc(sizeof *opened);
    opened->options = *options;
    pthread_mutex_init(&opened->lock, NULL);
    pthread_cond_init(&opened->wake, NULL);
    cw_error *error = cw_gate_follow_files(opened);
    if (error)
        cw_gate_close(opened);
    else
        *gate = opened;
    return error;
}

void cw_gate_close(cw_gate *gate)
{
    if (!gate)
        return;
    pthread_mutex_lock(&gate->lock);
    gate->closing = true;
    pthread_cond_signal(&gate->wake);
    pthread_mutex_unlock(&gate->lock);
    if (gate->has_thread)
        pthread_join(gate->thread, NULL);
    cw_grants_free(&gate->grants);
    cw_identity_release(gate->identity);
    pthread_cond_destroy(&gate->wake);
    pthread_mutex_destroy(&gate->lock);
    free(gate);
}

cw_error *cw_gate_expose(const cw_gate *gate, const char *address)
{
    const cw_gate_options *options = cw_gate_options_of(gate);
    if (!options->insecure || is_locked(options))
        return cw_gate_check_exposure(options, address);
    cw_log(CW_LOG_WARNING, "--insecure: %s has no %s", address,
           options->access     ? "encryption, so tokens and data travel in clear"
           : options->tls.cert ? "authentication, so whoever reaches it has every right"
                               : "authentication or encryption, so whoever reaches it has every "
                                 "right");
    return NULL;
}

const cw_gate_options *cw_gate_options_of(const cw_gate *gate)
{
    static const cw_gate_options none;
    return gate ? &gate->options : &none;
}

static standing judge_token(cw_gate *gate, const cw_caller *caller)
{
    standing token = {0};
    if (!caller->has_token)
        return token;
    const char *label = NULL;
    pthread_mutex_lock(&gate->lock);
    token.rights = cw_grants_of_token(&gate->grants, &caller->token, &label);
    if (token.rights)
        token.who = cw_format("the token '%s'", label);
    else
        token.fault = cw_error_new(CW_DENIED, "the token is not known, or has been revoked");
    pthread_mutex_unlock(&gate->lock);
    return token;
}

static standing judge_certificate(cw_gate *gate, const cw_caller *caller)
{
    standing cert = {0};
    if (!caller->chain || !gate->options.tls.ca)
        return cert;
    cw_array names = {0};
    cw_identity *identity = cw_gate_identity(gate);
    cert.fault = cw_tls_verify_client(identity->parsed, caller->chain, &names);
    cw_identity_release(identity);
    pthread_mutex_lock(&gate->lock);
    CW_EACH (char *, name, &names)
        cert.rights |= cw_grants_of_name(&gate->grants, *name);
    pthread_mutex_unlock(&gate->lock);
    const char *first = names.count ? *CW_AT(&names, char *, 0) : "";
    if (cert.rights)
        cert.who = cw_format("the certificate of '%s'", first);
    else if (!cert.fault)
        cert.fault = cw_error_new(CW_DENIED, "the certificate of '%s' has no rights", first);
    CW_EACH (char *, name, &names)
        free(*name);
    cw_array_free(&names);
    return cert;
}

static cw_error *refusal_of(const standing *token, const standing *cert, cw_right needs)
{
    const char *who = token->who ? token->who : cert->who;
    const cw_error *fault = token->fault ? token->fault : cert->fault;
    if (fault && who)
        return cw_error_new(CW_DENIED, "%s, and %s lacks the right '%s'", fault->message, who,
                            cw_right_name(needs));
    if (who)
        return cw_error_new(CW_DENIED, "%s lacks the right '%s'", who, cw_right_name(needs));
    if (fault)
        return cw_error_new(CW_DENIED, "%s", fault->message);
    return cw_error_new(CW_DENIED, "this needs a token or a certificate with the right '%s'",
                        cw_right_name(needs));
}

static void log_refusal(cw_gate *gate, const cw_caller *caller, const cw_error *refusal)
{
    int64_t now_ns = cw_monotonic_ns();
    pthread_mutex_lock(&gate->lock);
    bool is_due = now_ns >= gate->quiet_until_ns;
    uint64_t others = gate->unlogged_refusals;
    gate->unlogged_refusals = is_due ? 0 : others + 1;
    if (is_due)
        gate->quiet_until_ns = now_ns + LOG_REFUSALS_EVERY_NS;
    pthread_mutex_unlock(&gate->lock);
    cw_log_subject about = {.peer = caller->peer};
    if (is_due && others)
        cw_log_about(CW_LOG_WARNING, &about,
                     "refused %s: %s (and %" PRIu64 " more since the last such line)", caller->peer,
                     refusal->message, others);
    else if (is_due)
        cw_log_about(CW_LOG_WARNING, &about, "refused %s: %s", caller->peer, refusal->message);
}

cw_error *cw_gate_admit(cw_gate *gate, const cw_caller *caller, cw_right needs, bool *is_known)
{
    *is_known = true;
    if (needs == CW_RIGHT_ANYONE || !cw_gate_options_of(gate)->access)
        return NULL;
    standing token = judge_token(gate, caller);
    standing cert = token.rights & needs ? (standing){0} : judge_certificate(gate, caller);
    unsigned rights = token.rights | cert.rights;
    *is_known = rights != 0;
    cw_error *refusal = rights & needs ? NULL : refusal_of(&token, &cert, needs);
    if (refusal)
        log_refusal(gate, caller, refusal);
    free(token.who);
    free(cert.who);
    cw_error_free(token.fault);
    cw_error_free(cert.fault);
    return refusal;
}

uint64_t cw_gate_edition(const cw_gate *gate)
{
    return gate ? gate->edition : 0;
}
