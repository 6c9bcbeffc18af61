/* The commands that are not views. */
#pragma once

#include "cli/command.h"

extern const cw_command cw_run_command, cw_env_command, cw_deliver_command, cw_serve_command;
extern const cw_command cw_import_command, cw_analyze_command, cw_export_command;
extern const cw_command cw_delete_command, cw_backup_command, cw_restore_command, cw_doctor_command;
extern const cw_command cw_bench_command, cw_bench_import_command;
extern const cw_command cw_bench_plan_command, cw_bench_run_command;
extern const cw_command cw_bench_describe_command, cw_bench_delete_command;
