#include "common/access/certificates.h"

#include <gnutls/x509.h>
#include <stdlib.h>
#include <string.h>

#include "common/access/secret_file.h"
#include "common/memory.h"

enum {
    MAX_CHAIN_LENGTH = 8,
    MAX_NAMES = 64,
    MAX_NAME_SIZE = 2048,
};

static gnutls_datum_t datum_of(const char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

cw_error *cw_tls_read(const cw_tls_files *files, cw_tls_texts *texts)
{
    *texts = (cw_tls_texts){0};
    if (files->cert) {
        CW_TRY(cw_secret_read(files->cert, &texts->cert));
        CW_TRY(cw_secret_read(files->key, &texts->key));
    }
    return files->ca ? cw_secret_read(files->ca, &texts->ca) : NULL;
}

void cw_tls_texts_free(cw_tls_texts *texts)
{
    free(texts->cert);
    cw_secret_free(texts->key);
    free(texts->ca);
    *texts = (cw_tls_texts){0};
}

static cw_error *parse_pair(const cw_tls_files *files, const cw_tls_texts *texts,
                            gnutls_certificate_credentials_t parsed)
{
    if (!strstr(texts->cert, "BEGIN CERTIFICATE"))
        return cw_error_new(CW_FAILED, "%s holds no certificate in PEM", files->cert);
    if (!strstr(texts->key, "PRIVATE KEY") || strstr(texts->key, "ENCRYPTED"))
        return cw_error_new(CW_FAILED, "%s holds no private key in PEM without a passphrase",
                            files->key);
    gnutls_datum_t cert = datum_of(texts->cert), key = datum_of(texts->key);
    int status = gnutls_certificate_set_x509_key_mem(parsed, &cert, &key, GNUTLS_X509_FMT_PEM);
    if (status == GNUTLS_E_CERTIFICATE_KEY_MISMATCH)
        return cw_error_new(CW_FAILED, "%s is not the key of %s", files->key, files->cert);
    if (status < 0)
        return cw_error_new(CW_FAILED, "cannot use %s with %s (%s)", files->cert, files->key,
                            gnutls_strerror(status));
    return NULL;
}

static cw_error *parse_authorities(const char *path, const char *text,
                                   gnutls_certificate_credentials_t parsed)
{
    gnutls_datum_t ca = datum_of(text);
    if (gnutls_certificate_set_x509_trust_mem(parsed, &ca, GNUTLS_X509_FMT_PEM) <= 0)
        return cw_error_new(CW_FAILED, "%s holds no certificate in PEM, or a damaged one", path);
    return NULL;
}

cw_error *cw_tls_parse(const cw_tls_files *files, const cw_tls_texts *texts,
                       gnutls_certificate_credentials_t *parsed)
{
    if (gnutls_certificate_allocate_credentials(parsed) != 0)
        abort();
    cw_error *error = texts->cert ? parse_pair(files, texts, *parsed) : NULL;
    if (!error && texts->ca)
        error = parse_authorities(files->ca, texts->ca, *parsed);
    if (error) {
        gnutls_certificate_free_credentials(*parsed);
        *parsed = NULL;
    }
    return error;
}

/* A name with a NUL in it would pass for its beginning. */
static void add_name(cw_array *names, const char *name, size_t size)
{
    if (size && strnlen(name, size) == size)
        *CW_PUSH(names, char *) = cw_format("%.*s", (int)size, name);
}

static void add_names(gnutls_x509_crt_t cert, cw_array *names)
{
    char name[MAX_NAME_SIZE];
    size_t size = sizeof name;
    if (gnutls_x509_crt_get_dn_by_oid(cert, GNUTLS_OID_X520_COMMON_NAME, 0, 0, name, &size) == 0)
        add_name(names, name, size);
    for (unsigned i = 0; i < MAX_NAMES; i++) {
        size = sizeof name;
        int type = gnutls_x509_crt_get_subject_alt_name(cert, i, name, &size, NULL);
        if (type == GNUTLS_E_REQUESTED_DATA_NOT_AVAILABLE)
            return;
        if (type == GNUTLS_SAN_DNSNAME || type == GNUTLS_SAN_URI || type == GNUTLS_SAN_RFC822NAME)
            add_name(names, name, size);
    }
}

/* NULL if it is good. */
static const char *fault_of(gnutls_certificate_credentials_t trust, gnutls_x509_crt_t *chain,
                            unsigned length)
{
    gnutls_x509_trust_list_t authorities;
    gnutls_certificate_get_trust_list(trust, &authorities);
    gnutls_typed_vdata_st purpose = {GNUTLS_DT_KEY_PURPOSE_OID,
                                     (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT, 0};
    unsigned faults = 0;
    if (gnutls_x509_trust_list_verify_crt2(authorities, chain, length, &purpose, 1, 0, &faults,
                                           NULL) != 0)
        return "cannot be checked";
    if (faults & (GNUTLS_CERT_SIGNER_NOT_FOUND | GNUTLS_CERT_SIGNATURE_FAILURE))
        return "is not from an authority that this server trusts";
    if (faults & GNUTLS_CERT_EXPIRED)
        return "has expired";
    if (faults & GNUTLS_CERT_NOT_ACTIVATED)
        return "is not valid yet";
    if (faults & GNUTLS_CERT_PURPOSE_MISMATCH)
        return "is not meant for a client";
    return faults ? "is not valid" : NULL;
}

cw_error *cw_tls_verify_client(gnutls_certificate_credentials_t trust, const char *chain,
                               cw_array *names)
{
    gnutls_x509_crt_t certs[MAX_CHAIN_LENGTH];
    unsigned length = MAX_CHAIN_LENGTH;
    gnutls_datum_t text = datum_of(chain);
    if (gnutls_x509_crt_list_import(certs, &length, &text, GNUTLS_X509_FMT_PEM, 0) <= 0)
        return cw_error_new(CW_DENIED, "the certificate does not parse");
    const char *fault = fault_of(trust, certs, length);
    if (!fault)
        add_names(certs[0], names);
    for (unsigned i = 0; i < length; i++)
        gnutls_x509_crt_deinit(certs[i]);
    return fault ? cw_error_new(CW_DENIED, "the certificate %s", fault) : NULL;
}

char *cw_tls_peer_chain(gnutls_session_t session)
{
    unsigned length = 0;
    const gnutls_datum_t *certs = gnutls_certificate_get_peers(session, &length);
    cw_array chain = {0};
    for (unsigned i = 0; certs && i < length; i++) {
        gnutls_datum_t pem;
        if (gnutls_pem_base64_encode2("CERTIFICATE", &certs[i], &pem) != 0)
            break;
        cw_array_append(&chain, pem.data, pem.size);
        gnutls_free(pem.data);
    }
    if (chain.count)
        *CW_PUSH(&chain, char) = '\0';
    return chain.items;
}
