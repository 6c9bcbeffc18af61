/* What collectors say about a rank in words: what they do not watch, and where it stands. */
#include "agent/collectors/process.h"
#include "agent/collectors/text.h"

/* A place keeps its subject for good, so two threads that note one subject find the same place. */
void commwatch_note(commwatch_rank *rank, commwatch_name subject, commwatch_name text)
{
    if (!rank || !subject || subject >= CW_RING_NAMES || text >= CW_RING_NAMES)
        return;
    uint32_t note = subject << 16 | text;
    for (size_t i = 0; i < CW_RING_NOTES; i++) {
        _Atomic uint32_t *place = &rank->held->shared->notes[i];
        uint32_t found = atomic_load(place);
        if (found == note || (!found && !text))
            return;
        bool claimed = !found && atomic_compare_exchange_strong(place, &found, note);
        if (claimed || found >> 16 == subject) {
            atomic_store(place, note);
            cw_revise(rank->held);
            return;
        }
    }
}

void commwatch_stack(commwatch_rank *rank, const char *text)
{
    if (!rank)
        return;
    cw_ring_stack stack = {.rank = rank->held->index};
    cw_text_set(stack.text, sizeof stack.text, text);
    cw_ring_file *file = rank->writer->ring.file;
    int saved_errno = cw_process_lock();
    /* Every change has the agent go through all definitions, so none is made in vain. */
    if (*stack.text || (file->stack.rank == stack.rank && *file->stack.text))
        cw_publish(rank->writer, &file->stack_version, &file->stack, &stack, sizeof stack);
    cw_process_unlock(saved_errno);
}
