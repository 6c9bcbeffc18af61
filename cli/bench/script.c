#include "cli/bench/script.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/render/text.h"
#include "cli/suite/environment.h"
#include "common/version.h"

static const char fixed_part[] = {
#include "cli/bench/script.inc"
    0,
};

/* Any text is one word on one line. The form $'...' leaves nothing for ShellCheck to mistake for an
 * expansion or a typographic quote. */
static void write_word(const char *word, FILE *out)
{
    bool is_plain = *word, is_simple = true;
    for (const unsigned char *c = (const unsigned char *)word; *c; c++) {
        is_plain &= isalnum(*c) || strchr("_-./", *c);
        is_simple &= *c >= ' ' && *c < '~' && !strchr("'\"$`\\", *c);
    }
    if (is_simple) {
        fprintf(out, is_plain ? "%s" : "'%s'", word);
        return;
    }
    fputs("$'", out);
    for (const unsigned char *c = (const unsigned char *)word; *c; c++)
        fprintf(out, *c < ' ' || *c > '~' ? "\\%03o" : strchr("'\\", *c) ? "\\%c" : "%c", *c);
    fputc('\'', out);
}

static void write_text(const char *name, const char *text, FILE *out)
{
    fprintf(out, "%s=", name);
    write_word(text, out);
    fputc('\n', out);
}

static void write_list(const char *name, const cw_array *words, FILE *out)
{
    fprintf(out, "%s=(", name);
    CW_EACH (char *const, word, words) {
        fputs("\n    ", out);
        write_word(*word, out);
    }
    fputs(words->count ? "\n)\n" : ")\n", out);
}

/* The hosts' names have been checked, so they need no quotes. */
static void write_directives(const cw_plan *plan, FILE *out)
{
    fprintf(out,
            "#SBATCH --job-name=commwatch-bench\n#SBATCH --nodes=%" PRId64
            "\n#SBATCH --ntasks-per-node=%" PRId64 "\n#SBATCH --exclusive\n#SBATCH --no-kill\n",
            plan->nodes, plan->ranks_per_node);
    for (size_t i = 0; i < plan->hosts.count; i++)
        fprintf(out, "%s%s%s", i ? "," : "#SBATCH --nodelist=", *CW_AT(&plan->hosts, char *, i),
                i + 1 == plan->hosts.count ? "\n" : "");
}

static void write_settings(const cw_plan *plan, FILE *out)
{
    write_text("suite", plan->suite, out);
    write_text("memory", plan->uses_host_memory ? "host" : "accelerator", out);
    write_text("programs", plan->programs, out);
    write_text("launcher", plan->is_slurm ? "slurm" : "mpirun", out);
    write_list("launch_with", &plan->launch_with, out);
    fprintf(out,
            "nodes=%" PRId64 "\nranks_per_node=%" PRId64 "\nrounds=%" PRId64 "\nlimit_s=%" PRId64
            "\n",
            plan->nodes, plan->ranks_per_node, plan->rounds, plan->limit_s);
    write_list("hosts", &plan->hosts, out);
    write_list("notes", &plan->notes, out);
    write_text("library_settings", CW_LIBRARY_SETTINGS, out);
    write_text("secret_settings", CW_SECRET_SETTINGS, out);
}

static void write_task(const cw_plan *plan, const cw_task *task, FILE *out)
{
    char *label = cw_task_label(task);
    char *from = cw_size_word(task->from), *to = cw_size_word(task->to);
    fprintf(out, "task %-42s %-7s %-14s %-8s 0x%-2" PRIx64 " %-4s %-4s %-8" PRId64 " %" PRId64 "\n",
            label, plan->rounds ? "pair" : cw_task_purpose(task), task->collective, task->type,
            task->mask, from, to, task->warmups, task->iterations);
    free(label);
    free(from);
    free(to);
}

void cw_plan_write(const cw_plan *plan, FILE *out)
{
    fputs("#!/usr/bin/env bash\n", out);
    if (plan->is_slurm)
        write_directives(plan, out);
    fprintf(
        out,
        "# Acceptance runs, written by commwatch " CW_VERSION " (bench plan).\n"
        "# usage: %s THIS_FILE [FOLDER]\n"
        "# Each run leaves a log in FOLDER, or else in a new one. A run that fails does not stop "
        "the\n# rest, and one that has ended well in FOLDER is not repeated.\n\n",
        plan->is_slurm ? "sbatch" : "bash");
    write_settings(plan, out);
    fputs(fixed_part, out);
    fprintf(out,
            "\nbegin \"$@\"\n#    %-42s purpose collective     type     mask from to   "
            "warm-ups iterations\n",
            "label");
    CW_EACH (const cw_task, task, &plan->tasks)
        write_task(plan, task, out);
    fputs("end\n", out);
}

void cw_plan_free(cw_plan *plan)
{
    free(plan->programs);
    cw_texts_free(&plan->launch_with);
    cw_texts_free(&plan->hosts);
    cw_texts_free(&plan->notes);
    cw_array_free(&plan->tasks);
}
