/* X.509 certificates in PEM, by GnuTLS. */
#pragma once

#include <gnutls/gnutls.h>

#include "common/array.h"
#include "common/error.h"

/* The files of one end of a TLS connection. Each may be NULL, but `cert` and `key` go together. */
typedef struct {
    const char *cert, *key;
    const char *ca; /* The authorities that vouch for the other end. */
} cw_tls_files;

/* Their content, NULL where there is no file. */
typedef struct {
    char *cert, *key, *ca;
} cw_tls_texts;

/* Both accept what the first leaves after an error. */
CW_MUST_USE cw_error *cw_tls_read(const cw_tls_files *files, cw_tls_texts *texts);
void cw_tls_texts_free(cw_tls_texts *texts);

/* Fails unless the texts parse and the key is the certificate's; `files` names them in the error.
 * The caller releases the result with gnutls_certificate_free_credentials(). */
CW_MUST_USE cw_error *cw_tls_parse(const cw_tls_files *files, const cw_tls_texts *texts,
                                   gnutls_certificate_credentials_t *parsed);

/* Checks a client's `chain`, its own certificate first, against the authorities of `trust` and
 * today's date. Then appends its DNS, URI, mail and common names to an array of char *, which the
 * caller frees. */
CW_MUST_USE cw_error *cw_tls_verify_client(gnutls_certificate_credentials_t trust,
                                           const char *chain, cw_array *names);

/* The chain that a session's peer has shown, or NULL. The caller frees it. */
char *cw_tls_peer_chain(gnutls_session_t session);
