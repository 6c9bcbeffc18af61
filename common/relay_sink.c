#include "common/relay_sink.h"

static cw_sink *out_of(cw_sink *sink)
{
    return ((cw_relay_sink *)sink)->out;
}

cw_error *cw_relay_columns(cw_sink *sink, const cw_column *columns, size_t count)
{
    return out_of(sink)->columns(out_of(sink), columns, count);
}

cw_error *cw_relay_row(cw_sink *sink, const cw_value *cells)
{
    return out_of(sink)->row(out_of(sink), cells);
}

cw_error *cw_relay_note(cw_sink *sink, const char *text)
{
    return out_of(sink)->note(out_of(sink), text);
}
