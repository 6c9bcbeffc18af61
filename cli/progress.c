#include "cli/progress.h"

#include "common/clock.h"

#define TERMINAL_DELAY_NS (300 * CW_MILLISECOND)
#define TERMINAL_PERIOD_NS (100 * CW_MILLISECOND)
#define PLAIN_DELAY_NS (2 * CW_SECOND)
#define PLAIN_PERIOD_NS (10 * CW_SECOND)

static int64_t first_due(const cw_progress_line *line)
{
    return line->started_ns + (line->on_terminal ? TERMINAL_DELAY_NS : PLAIN_DELAY_NS);
}

static void show(cw_progress_line *line, const char *text, int64_t now_ns)
{
    if (line->on_terminal)
        fprintf(line->stream, "\r%s\033[K", text);
    else
        fprintf(line->stream, "commwatch: %s\n", text);
    line->on_screen = line->on_terminal;
    line->next_ns = now_ns + (line->on_terminal ? TERMINAL_PERIOD_NS : PLAIN_PERIOD_NS);
}

cw_progress_line cw_progress_begin(FILE *stream, bool on_terminal, int64_t now_ns)
{
    cw_progress_line line = {.stream = stream, .on_terminal = on_terminal, .started_ns = now_ns};
    line.next_ns = first_due(&line);
    return line;
}

void cw_progress_update(cw_progress_line *line, uint64_t done, uint64_t total, int64_t now_ns)
{
    if (now_ns < line->next_ns || !done)
        return;
    double done_mb = (double)done / 1e6, total_mb = (double)total / 1e6;
    double rate = done_mb / ((double)(now_ns - line->started_ns) / CW_SECOND);
    char text[128];
    if (total >= done)
        snprintf(text, sizeof text, "read %.1f of %.1f MB (%d%%), %.0f s left", done_mb, total_mb,
                 (int)(100 * (double)done / (double)total), (total_mb - done_mb) / rate);
    else
        snprintf(text, sizeof text, "read %.1f MB (%.1f MB/s)", done_mb, rate);
    show(line, text, now_ns);
}

void cw_progress_stage(cw_progress_line *line, const char *stage, int64_t now_ns)
{
    if (now_ns >= first_due(line))
        show(line, stage, now_ns);
}

void cw_progress_clear(cw_progress_line *line)
{
    if (line->on_screen)
        fputs("\r\033[K", line->stream);
    line->on_screen = false;
}
