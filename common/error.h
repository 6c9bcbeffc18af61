/* The one error convention: a function that can fail returns a cw_error, or NULL on success.
 * The caller owns the error. Code inside a training process does not use this module. */
#pragma once

#define CW_MUST_USE __attribute__((warn_unused_result))
#define CW_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

typedef enum {
    CW_FAILED = 1,  /* Anything without a code of its own. */
    CW_USAGE,       /* The request itself is wrong: exit status 2. */
    CW_NOT_FOUND,   /* No such job, attempt, group or file. */
    CW_CORRUPT,     /* Bytes that do not decode. Sending them again cannot help. */
    CW_UNAVAILABLE, /* The peer is away, or another process holds the store. Worth a retry. */
    CW_FULL,        /* A disk has no room. A retry helps only once someone has made some. */
    CW_TIMED_OUT,   /* The deadline has passed. */
    CW_DENIED,      /* The caller lacks the credentials or the right. */
} cw_code;

typedef struct cw_error {
    cw_code code;
    char *message; /* One line for a person, without a final full stop. */
} cw_error;

CW_MUST_USE __attribute__((returns_nonnull)) cw_error *cw_error_new(cw_code code,
                                                                    const char *format, ...)
    CW_PRINTF(2);

/* An error whose message ends in ": " and the text of `errnum`: CW_FULL or CW_FAILED. */
CW_MUST_USE __attribute__((returns_nonnull)) cw_error *cw_error_errno(int errnum,
                                                                      const char *format, ...)
    CW_PRINTF(2);

/* Puts "context: " before the message of `error` and returns it. NULL stays NULL. */
CW_MUST_USE cw_error *cw_error_wrap(cw_error *error, const char *format, ...) CW_PRINTF(2);

/* NULL stays NULL. */
CW_MUST_USE cw_error *cw_error_copy(const cw_error *error);

void cw_error_free(cw_error *error);

/* Returns from the calling function if `call` fails. */
#define CW_TRY(call)                                                                               \
    do {                                                                                           \
        cw_error *try_error = (call);                                                              \
        if (try_error)                                                                             \
            return try_error;                                                                      \
    } while (0)
