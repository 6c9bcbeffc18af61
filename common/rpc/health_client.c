#include "common/rpc/health_client.h"

#include "common/rpc/client.h"
#include "common/rpc/core.h"
#include "common/rpc/health.pb-c.h"

static cw_error *take_status(void *is_serving, const void *reply, size_t size)
{
    Grpc__Health__V1__HealthCheckResponse *response =
        grpc__health__v1__health_check_response__unpack(NULL, size, reply);
    *(bool *)is_serving =
        response &&
        response->status == GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVING;
    grpc__health__v1__health_check_response__free_unpacked(response, NULL);
    return NULL;
}

cw_error *cw_check_health(const char *address, const char *service, int64_t deadline_ns)
{
    Grpc__Health__V1__HealthCheckRequest message = GRPC__HEALTH__V1__HEALTH_CHECK_REQUEST__INIT;
    message.service = (char *)service;
    cw_array request = {0};
    size_t size = grpc__health__v1__health_check_request__get_packed_size(&message);
    grpc__health__v1__health_check_request__pack(&message, cw_array_grow(&request, 1, size));
    bool is_serving = false;
    cw_error *error = cw_call_run(address, CW_HEALTH_CHECK_METHOD, deadline_ns, &request,
                                  take_status, &is_serving);
    cw_array_free(&request);
    return error || is_serving ? error : cw_error_new(CW_UNAVAILABLE, "%s is not serving", address);
}
