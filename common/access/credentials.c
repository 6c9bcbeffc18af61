#include "common/access/credentials.h"

#include "common/access/secret_file.h"
#include "common/memory.h"

bool cw_credentials_use_tls(const cw_credentials *credentials, bool to_loopback)
{
    return credentials->tls.ca || credentials->tls.cert || credentials->server_name ||
           (credentials->token_file && !to_loopback && !credentials->insecure);
}

/* gRPC would only say that it cannot connect. */
static cw_error *read_tls(const cw_tls_files *files, cw_tls_texts *texts)
{
    gnutls_certificate_credentials_t parsed;
    CW_TRY(cw_tls_read(files, texts));
    CW_TRY(cw_tls_parse(files, texts, &parsed));
    gnutls_certificate_free_credentials(parsed);
    return NULL;
}

cw_error *cw_credentials_read(const cw_credentials *credentials, bool to_loopback, cw_proof *proof)
{
    *proof = (cw_proof){.uses_tls = cw_credentials_use_tls(credentials, to_loopback)};
    if (!credentials->tls.cert != !credentials->tls.key)
        return cw_error_new(CW_USAGE, "--tls-cert and --tls-key go together");
    if (proof->uses_tls)
        CW_TRY(read_tls(&credentials->tls, &proof->texts));
    if (!credentials->token_file)
        return NULL;
    char *token;
    CW_TRY(cw_token_read(credentials->token_file, &token));
    proof->authorization = cw_format("Bearer %s", token);
    cw_secret_free(token);
    return NULL;
}

cw_error *cw_credentials_check(const cw_credentials *credentials)
{
    cw_proof proof;
    cw_error *error = cw_credentials_read(credentials, true, &proof);
    cw_proof_free(&proof);
    return error;
}

void cw_proof_free(cw_proof *proof)
{
    cw_tls_texts_free(&proof->texts);
    cw_secret_free(proof->authorization);
    proof->authorization = NULL;
}
