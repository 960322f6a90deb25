// The commands. Each returns the exit status. Main thread.
#ifndef GPUSHIM_CLI_COMMANDS_H
#define GPUSHIM_CLI_COMMANDS_H

#include "trace/cli/options.h"

int command_run(const struct options *options);
int command_ranks(const struct options *options);
int command_report(const struct options *options);
int command_findings(const struct options *options);
int command_kernels(const struct options *options);
int command_tree(const struct options *options);
int command_breakdown(const struct options *options);
int command_steps(const struct options *options);
int command_memory(const struct options *options);
int command_hang(const struct options *options);
int command_diff(const struct options *options);
int command_sweep(const struct options *options);
int command_export(const struct options *options);
int export_parquet(const struct options *options);
int command_start(const struct options *options);
int command_stop(const struct options *options);
int command_status(const struct options *options);
int command_top(const struct options *options);
int command_verify(const struct options *options);
int command_doctor(const struct options *options);

#endif
