/* A server's door, the same for gRPC and HTTP: its TLS identity, and who may do what.
 *
 * A thread reads the files again twice a second. A change counts once two readings agree, so a file
 * that is half written is never used; if it does not parse, what was there before stays. All
 * functions but open and close are safe from any thread and do no I/O but logging. A NULL gate has
 * no TLS, admits everybody, and keeps to loopback. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/access/certificates.h"
#include "common/access/grants.h"

typedef struct cw_gate cw_gate;

/* The text must outlive the gate. */
typedef struct {
    cw_tls_files tls;
    const char *access;
    bool insecure;
    const char
        *flag_prefix; /* What these flags begin with after "--", for messages. May be NULL. */
} cw_gate_options;

/* What a caller has shown. It keeps no token, only the digest. */
typedef struct {
    bool has_token;
    cw_digest token;
    char *
        chain; /* Its certificates in PEM, or NULL. TLS has proved that it holds the first's key. */
    char *peer; /* Its address, for the log. */
} cw_caller;

/* From the value of an Authorization header: a bearer token, or the password of Basic. */
void cw_caller_authorize(cw_caller *caller, const char *header, size_t size);
void cw_caller_free(cw_caller *caller);

/* CW_USAGE for flags that do not fit together. */
CW_MUST_USE cw_error *cw_gate_check_flags(const cw_gate_options *options);

/* For an address that other machines can reach: CW_USAGE without TLS and credentials, unless the
 * options are insecure. */
CW_MUST_USE cw_error *cw_gate_check_exposure(const cw_gate_options *options, const char *address);

CW_MUST_USE cw_error *cw_gate_open(const cw_gate_options *options, cw_gate **gate);
void cw_gate_close(cw_gate *gate);

/* A server calls it before it serves on such an address. It checks, and logs what is exposed. */
CW_MUST_USE cw_error *cw_gate_expose(const cw_gate *gate, const char *address);

/* Never NULL. */
const cw_gate_options *cw_gate_options_of(const cw_gate *gate);

/* CW_DENIED, which is also logged now and then, unless the caller has the right. `is_known` tells
 * one that only lacks the right from a stranger. */
CW_MUST_USE cw_error *cw_gate_admit(cw_gate *gate, const cw_caller *caller, cw_right needs,
                                    bool *is_known);

/* Rises when an admission may no longer hold: the files have changed, or some minutes have passed,
 * in which a certificate may have expired. */
uint64_t cw_gate_edition(const cw_gate *gate);

/* The TLS identity of the moment, of a gate that has one. It stays whole until it is released,
 * which may be after the gate has closed. */
typedef struct {
    cw_tls_texts texts;
    gnutls_certificate_credentials_t parsed;
    uint64_t serial; /* Above 0, and another for each identity of a gate. */
    _Atomic int holders;
} cw_identity;

cw_identity *cw_gate_identity(cw_gate *gate);
void cw_identity_release(cw_identity *identity); /* Accepts NULL. */
