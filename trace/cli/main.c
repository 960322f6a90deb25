#include "trace/cli/commands.h"
#include "trace/common/version.h"
#include "trace/model/demangle.h"

#include <errno.h>
#include <string.h>

enum { TAKES_READING = TAKES_PATH | TAKES_FILTERS | TAKES_SHEET };

static const struct command commands[] = {
    {"run", "[flags] -- CMD...", "run a job with the profiler preloaded",
     "Runs CMD with libgpushim.so preloaded; each process that uses CUDA writes a trace. Each flag "
     "sets the variable named beside it. The exit status is the job's own.",
     TAKES_JOB, command_run},
    {"report", "[PATH] [options]", "one screen: step time, GPU time, kernels, memory, findings",
     "Says whether the trace is complete, what was traced, how long steps took, where GPU time "
     "went, how much memory was used, and what is most worth fixing.",
     TAKES_READING | TAKES_DETECT | TAKES_HTML, command_report},
    {"findings", "[PATH] [options]", "what to fix, ranked by what it could save",
     "Tries each rule on the steps after warm-up, and gives for each finding what it could save, "
     "the evidence, its place in the code and what to try. It also says which rules had too "
     "little to go by.",
     TAKES_READING | TAKES_TOP | TAKES_DETECT, command_findings},
    {"kernels", "[PATH] [options]", "GPU time by kernel",
     "Lists the traced kernels and copies by their total time on the GPU, over all selected ranks. "
     "--by takes one or more, with commas between, of name, class, operator, shape, module, label, "
     "phase, line, stack, stream and launch.",
     TAKES_READING | TAKES_TOP | TAKES_BY | TAKES_KERNELS | TAKES_DETECT, command_kernels},
    {"tree", "[PATH] [options]", "GPU and host time by phase, module, operator and label",
     "Shows nested scopes with the GPU time of the work that they launched, however late it ran. "
     "--by takes scope; class, for modules by their classes; or stack, for call stacks. JSON and "
     "CSV have every scope and every figure.",
     TAKES_READING | TAKES_TOP | TAKES_BY | TAKES_TREE | TAKES_DETECT, command_tree},
    {"breakdown", "[PATH] [options]", "where the time went, why GPUs were idle, the critical path",
     "Splits the GPUs' time into compute, exposed communication, exposed copies and idle; gives "
     "the "
     "causes of idle time, launch delay and the critical path. --by gives one table instead: step, "
     "device, path (what is on the critical path) or blocker (the blocking calls).",
     TAKES_READING | TAKES_TOP | TAKES_BY | TAKES_SKIP | TAKES_BREAKDOWN | TAKES_DETECT,
     command_breakdown},
    {"steps", "[PATH] [options]", "step times",
     "Gives percentiles, drift and outliers of step time over the whole run, apart by stage and "
     "for traced and untraced steps. JSON and CSV list each step.",
     TAKES_READING | TAKES_DETECT, command_steps},
    {"memory", "[PATH] [options]", "who holds the memory, what leaks, and why it ran out",
     "Gives the peaks and what made them up, memory around each module, growth from step to step, "
     "and any failed allocation. --by gives one table instead: the peak by role, phase, module, "
     "line, size or stack; or each step, window, reading (of a module) or leak.",
     TAKES_READING | TAKES_BY | TAKES_TOP, command_memory},
    {"hang", "[PATH] [options]", "which rank is stuck or has crashed, and in what",
     "Has each live process write what it is doing, groups the ranks by that, and names the odd "
     "ones. After the job has gone, it goes by what they wrote once GPUSHIM_HANG had passed, or at "
     "a CUDA error. Stalls that ended are shown as pauses.",
     TAKES_PATH | TAKES_SHEET | TAKES_HANG, command_hang},
    {"ranks", "[PATH] [options]", "which rank the others wait for, and why",
     "Names the stragglers with their causes, and the missing ranks. Gives each rank's step time, "
     "compute, communication and idle time, and splits collectives into waiting and transfer. --by "
     "gives one table instead: rank, collective, call (each collective by itself) or host (its "
     "clock).",
     TAKES_READING | TAKES_TOP | TAKES_BY | TAKES_DETECT, command_ranks},
    {"diff", "A B [options]", "what changed between two runs, per step",
     "Compares step time, kernels, scopes and memory, rank by rank and stage by stage, without "
     "warm-up, and tells change from noise. A and B are each a PATH; --steps-a and --steps-b "
     "compare two parts of one. With --fail-over it exits 1 if B is worse, and 2 if the runs "
     "cannot "
     "be compared.",
     TAKES_READING | TAKES_DETECT | TAKES_DIFF | TAKES_HTML, command_diff},
    {"sweep", "[flags] -- CMD...", "run a job over configurations and compare them",
     "Runs CMD once for each configuration, which it gets as environment variables and in place of "
     "{NAME} in its arguments. Lists step, forward and backward time and peak memory after "
     "warm-up, fastest first; traced steps give GPU times too. One that fails, hangs or runs out "
     "of memory is a row with its cause. Each has a folder under --dir, with its traces and its "
     "output; the same command again resumes. The job is only watched, unless a setting asks for "
     "tracing.",
     TAKES_JOB | TAKES_SWEEP | TAKES_SHEET | TAKES_HTML, command_sweep},
    {"export", "[PATH] -f FORMAT -o OUT [options]", "write a trace for another tool",
     "Writes what is selected in another format. chrome is torch.profiler's JSON, which "
     "ui.perfetto.dev and HolisticTraceAnalysis open; perfetto is the same timeline in far less "
     "room. parquet is typed tables by run and rank, in "
     "a folder that many exports can share. snapshot is for PyTorch's memory viewer. pprof and "
     "folded are sums --by scope, class or stack, for flame graphs. sqlite is parquet's tables in "
     "one file, and rpd is for AMD's tools.",
     TAKES_PATH | TAKES_FILTERS | TAKES_EXPORT | TAKES_BY, command_export},
    {"start", "[PATH] [options]", "have a running job trace a window",
     "Asks the running processes that write to PATH to trace: the given steps, stages or time, or "
     "else from now until `gpushim stop`. Exits 1 if some did not, and 2 if none did.",
     TAKES_PATH | TAKES_START, command_start},
    {"stop", "[PATH] [options]", "have a running job stop tracing",
     "Closes the open windows of the running processes that write to PATH, and drops requests that "
     "have yet to open one. The job runs on. Exits 1 if a process does not answer.",
     TAKES_PATH, command_stop},
    {"status", "[PATH] [options]", "whether a job is running, its step, and whether it is tracing",
     "Asks each process that writes to PATH how far it has got. One that neither answers within "
     "five seconds nor has ended its trace is called silent.",
     TAKES_PATH | TAKES_SHEET | TAKES_STATUS, command_status},
    {"top", "[PATH] [options]", "a live view of each rank's step rate, stage, memory and state",
     "Asks the processes that write to PATH again and again, until q is pressed or all have "
     "exited. If they do not fit the screen, those in trouble and the slowest come first.",
     TAKES_PATH | TAKES_LIVE | TAKES_TOP, command_top},
    {"verify", "[PATH] [options]", "check that a trace is whole",
     "Checks every chunk of each process's trace. Exits 0 if all are whole, 1 if one is cut or "
     "damaged, and 2 if one can't be read.",
     TAKES_PATH | TAKES_SHEET, command_verify},
    {"doctor", "[options]", "check what this machine can record",
     "Checks the shim, the driver, the GPUs, CUPTI, NVML, the output folder and the environment, "
     "and says what to do about each problem. It makes no CUDA context. Exits 1 if a job could not "
     "be traced here.",
     TAKES_SHEET, command_doctor},
};

static void print_help(FILE *out) {
    fputs("gpushim: a GPU profiler that any CUDA job can carry\n\n"
          "usage: gpushim COMMAND [arguments]\n\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-9s %s\n", commands[i].name, commands[i].summary);
    fputs("\nTo start:  gpushim run -- python train.py\n"
          "           gpushim report\n\n"
          "`gpushim COMMAND --help` gives a command's options, and --version the version.\n",
          out);
}

static const struct command *command_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    fail("there is no command '%s'; see `gpushim --help`", name);
}

static int dispatch(char **arguments) {
    static struct options options;
    const char *first = arguments[0];
    if (strcmp(first, "--version") == 0) {
        puts("gpushim " GPUSHIM_VERSION);
    } else if (!strcmp(first, "--help") || !strcmp(first, "-h") || !strcmp(first, "help")) {
        if (arguments[1])
            options_help(command_named(arguments[1]));
        else
            print_help(stdout);
    } else {
        const struct command *command = command_named(first);
        if (options_parse(command, arguments + 1, &options))
            return command->act(&options);
    }
    return STATUS_DONE;
}

int main(int count, char **arguments) {
    if (count < 2) {
        print_help(stderr);
        return STATUS_UNUSABLE;
    }
    int status = dispatch(arguments + 1);
    demangle_stop();
    if (fflush(stdout) != 0 || ferror(stdout))
        fail("cannot write to standard output: %s", strerror(errno));
    return status;
}
