// Where the GPUs' time went.
const NO_GPU_WORK =
  "No GPU work was traced. `GPUSHIM_RECORD=gpu` records it, in a window such as `GPUSHIM_STEPS=10+5`.";
const SPENT = [
  ["compute", "blue", "compute_ns"],
  ["exposed communication", "orange", "exposed_communication_ns"],
  ["exposed copies", "green", "exposed_copies_ns"],
  ["idle", "grey.hatched", "idle_ns"],
];
const IDLE = [
  ["the host was late", "purple", "idle_host_late_ns"],
  ["a blocking call", "red", "idle_blocking_call_ns"],
  ["another stream", "yellow", "idle_other_stream_ns"],
  ["gaps between launches", "sky", "idle_launch_gap_ns"],
  ["unknown", "grey.hatched", "idle_unknown_ns"],
];
const ON_PATH = [
  ["compute", "blue", "compute"],
  ["communication", "orange", "communication"],
  ["copies", "green", "copy"],
  ["host code", "purple", "host"],
  ["CUDA calls", "sky", "call"],
  ["latency", "yellow", "latency"],
  ["unknown", "grey.hatched", "unknown"],
];

// The sums over whole traced steps, if there are any.
const spentOf = (breakdown) => (breakdown.in_steps.count ? breakdown.in_steps : breakdown.all);

function spentBar(kinds, sums, steps) {
  return stackedBar(
    kinds.map(([label, paint, key]) => [label, paint, sums[key] / (steps || 1)]),
    time,
  );
}

function spentSummary(breakdown) {
  const spent = spentOf(breakdown);
  if (!spent.total_ns) return empty(NO_GPU_WORK);
  return [
    el(
      "p.soft",
      null,
      spent.count
        ? `A GPU's mean step, of ${count(spent.count)} that were wholly traced: ${time(spent.total_ns / spent.count)}.`
        : `All traced time, summed over GPUs: ${time(spent.total_ns)}.`,
    ),
    spentBar(SPENT, spent, spent.count),
    breakdown.steps.some(({ step, whole }) => whole && step === 0) &&
      note(withCode("This includes step 0, which may be start-up; `--steps 1-` leaves it out.")),
  ];
}

function stepPillars(steps) {
  const most = Math.max(...steps.map((step) => step.total_ns));
  const pillar = (step) =>
    el(
      "div",
      {
        style: `height:${shareOf(step.total_ns, most)}%`,
        title: joined(
          `step ${step.step}`,
          ...SPENT.map(([label, , key]) => `${label} ${time(step[key])}`),
        ),
      },
      SPENT.map(([, paint, key]) =>
        painted("div", paint, `flex:${shareOf(step[key], step.total_ns)}`),
      ),
    );
  return el(
    "div",
    { style: `max-width:${steps.length * 57}px` },
    el("div.pillars", { role: "img", "aria-label": "Each traced step's time" }, steps.map(pillar)),
    el(
      "div.ends.note",
      null,
      [steps[0], steps.at(-1)].map((step) => el("span", null, `step ${step.step}`)),
    ),
  );
}

function eachStep(breakdown, rank) {
  const own = breakdown.steps.filter((step) => step.whole && step.rank === rank && step.step > 0);
  const steps = own.filter((step) => step.device === own[0].device).slice(0, 200);
  return (
    steps.length > 3 && [
      heading(
        `Traced steps ${steps[0].step} to ${steps.at(-1).step} of ${rankName(rank)}, GPU ${steps[0].device}`,
      ),
      stepPillars(steps),
      note(
        withCode(
          `The tallest took ${time(Math.max(...steps.map((step) => step.total_ns)))}; \`gpushim breakdown --by step\` lists every step.`,
        ),
      ),
    ]
  );
}

function breakdownSection({ breakdown, process }) {
  const spent = spentOf(breakdown);
  const blockers = breakdown.blockers.filter((row) =>
    spent.count ? row.in_steps.idle_ns : row.idle_ns,
  );
  const hasPath = Object.values(spent.path_ns).some(Boolean);
  return [
    spentSummary(breakdown),
    columns(
      spent.idle_ns && [heading("Why the GPU was idle"), spentBar(IDLE, spent, spent.count)],
      hasPath && [
        heading("On the critical path"),
        spentBar(ON_PATH, spent.path_ns, spent.path_count),
      ],
    ),
    eachStep(breakdown, process.report.rank),
    blockers.length > 0 && [
      heading("Blocking calls"),
      table(
        [
          nameColumn("Call", (row) => joined(row.function, row.line ?? row.scope)),
          numberColumn("Calls in all", "calls", count),
          numberColumn("Blocked in all", "blocked_ns", time),
          spent.count
            ? numberColumn("GPU idle a step", (row) => row.in_steps.idle_ns / spent.count, time)
            : numberColumn("GPU idle", "idle_ns", time),
        ],
        blockers,
        { first: 4 },
      ),
      leftOut(breakdown, "blockers", "call", "breakdown --by blocker"),
    ],
  ];
}
