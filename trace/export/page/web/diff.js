// The page of two runs, side by side.
const FIGURES = [
  ["median_ns", "Step time, median", time],
  ["mean_ns", "Step time, mean", time],
  ["forward_ns", "Forward", time],
  ["backward_ns", "Backward", time],
  ["optimizer_ns", "Optimizer", time],
  ["rest_ns", "Rest of the step", time],
  ["sync_ns", "Waiting for the GPU", time],
  ["launches", "Launches", count],
  ["kernels", "Kernels", count],
  ["compute_ns", "GPU compute", time],
  ["communication_ns", "GPU communication", time],
  ["copies_ns", "GPU copies", time],
  ["peak_allocated_bytes", "Peak allocated", bytes],
  ["peak_reserved_bytes", "Peak reserved", bytes],
];
const HEADLINES = ["median_ns", "compute_ns", "launches", "peak_allocated_bytes"];
const WORSE = ["more", "slower", "more_calls", "added"],
  BETTER = ["less", "faster", "fewer_calls", "removed"];

function verdictChip(verdict) {
  if (WORSE.includes(verdict)) return el("span.chip.worse", null, `▲ ${spaced(verdict)}`);
  if (BETTER.includes(verdict)) return el("span.chip.better", null, `▼ ${spaced(verdict)}`);
  return el("span.chip.soft", null, spaced(verdict));
}

const figuresOf = (stage) =>
  FIGURES.map(([key, label, say]) => ({ ...stage[key], key, label, say })).filter(
    (figure) => figure.a || figure.b,
  );
const ofStage = (label, stage) => (stage ? `${label} (${stage})` : label);
const sideName = (diff, side) =>
  `${side.toUpperCase()}: ${diff[side].path}${diff[side].steps ? `, steps ${diff[side].steps}` : ""}`;

function diffOverview({ diff }) {
  const { gate } = diff;
  return [
    el("h1", null, "What changed from A to B"),
    ["a", "b"].map((side) =>
      el("p.soft", null, joined(sideName(diff, side), `run ${diff[side].run}`)),
    ),
    gate &&
      el(
        gate.outcome === "passed" ? "p.empty" : "p.alert",
        null,
        el("b", null, `Gate at ${percent(gate.limit_percent)}: ${spaced(gate.outcome)}. `),
        gate.reason,
      ),
    diff.stages.map((stage) =>
      el(
        "div.tiles",
        null,
        figuresOf(stage)
          .filter(({ key }) => HEADLINES.includes(key))
          .map((figure) =>
            tile(ofStage(figure.label, stage.stage), signed(percent, figure.percent), [
              `${figure.say(figure.a)} → ${figure.say(figure.b)} `,
              verdictChip(figure.verdict),
            ]),
          ),
      ),
    ),
  ];
}

function comparedSteps(stage, side) {
  const { steps, warm_up } = stage[side];
  return `${side.toUpperCase()}: ${counted(steps.count, "step")}${steps.tracing ? `, ${steps.tracing}` : ""}, after ${warm_up} of warm-up.`;
}

function changesSection({ diff }) {
  const own = (label, key) => numberColumn(label, key, (value, row) => row.say(value));
  return diff.stages.map((stage) => [
    stage.stage && heading(stage.stage),
    diff.per_step
      ? el("p.soft", null, `${comparedSteps(stage, "a")} ${comparedSteps(stage, "b")}`)
      : empty(`These are totals. ${NO_STEPS}`),
    table(
      [
        textColumn(diff.per_step ? "A step's" : "Figure", (row) => row.label),
        own("A", "a"),
        own("B", "b"),
        numberColumn("Change", "percent", (value) => signed(percent, value)),
        numberColumn("99% interval", "low", (low, row) =>
          low == null ? UNKNOWN : `${signed(row.say, low)} to ${signed(row.say, row.high)}`,
        ),
        textColumn("Verdict", (row) => row.verdict, verdictChip),
      ],
      figuresOf(stage),
      { first: FIGURES.length },
    ),
  ]);
}

function sideBySide({ diff, sides }, draw) {
  return columns(
    ...sides.map((side, i) => [heading(clipped(sideName(diff, "ab"[i]), 90)), draw(side)]),
  );
}

function diffStepsSection(page) {
  const scale = stepScale(page.sides.flatMap(({ points }) => points));
  return sideBySide(page, (side) =>
    side.points.length
      ? [
          stepChart(side, { scale }),
          page.diff.ranks.length > page.diff.stages.length &&
            note(`Of ${rankName(side.report.rank)}.`),
        ]
      : empty(NO_STEPS),
  );
}

function diffMemorySection(page) {
  const top =
    1.1 *
    Math.max(
      1,
      ...page.sides.flatMap(({ points }) =>
        points.map((point) => Math.max(...Object.values(point.bytes))),
      ),
    );
  return sideBySide(
    page,
    (side) =>
      memoryByStep(side, top) ||
      memoryOverTime(side, side.samples[0]?.[0]) ||
      empty("Memory was not recorded. `GPUSHIM_RECORD=+memory` records it."),
  );
}

function changedItems(diff, key, noun, lacking) {
  if (!diff[key].length) return empty(lacking);
  const figure = (label, measure, part, say) =>
    numberColumn(label, (row) => row[measure][part], say);
  return [
    table(
      [
        nameColumn("Name", (row) => ofStage(row.name, row.stage)),
        figure("GPU, A", "gpu_ns", "a", time),
        figure("GPU, B", "gpu_ns", "b", time),
        figure("Change", "gpu_ns", "change", (value) => signed(time, value)),
        ...(key === "scopes"
          ? [figure("Host, A", "host_ns", "a", time), figure("Host, B", "host_ns", "b", time)]
          : []),
        figure("Calls, A", "calls", "a", count),
        figure("Calls, B", "calls", "b", count),
        textColumn("Verdict", (row) => row.verdict, verdictChip),
      ],
      diff[key],
      { search: `Search ${key}` },
    ),
    leftOut(diff, key, noun, "diff --json"),
  ];
}

function diffRanksSection({ diff }) {
  const change = (label, key) =>
    numberColumn(
      label,
      (row) => row[key].percent,
      (value, row) => [`${signed(percent, value)} `, verdictChip(row[key].verdict)],
    );
  return [
    table(
      [
        numberColumn("Rank", "rank", count),
        textColumn("Hosts", (row) =>
          joined(
            row.host_a,
            row.host_b,
            row.stage,
            row.only_in && `only in ${row.only_in.toUpperCase()}`,
          ),
        ),
        change("Median step", "median_ns"),
        change("GPU compute", "compute_ns"),
        change("Peak allocated", "peak_allocated_bytes"),
      ],
      diff.ranks,
    ),
    leftOut(diff, "ranks", "rank", "diff --json"),
  ];
}

function showDiff(parts) {
  const [diff] = parts.diff;
  const sides = parts.detail.map((detail, i) => ({
    ...detail,
    breakdown: parts.breakdown[i],
    report: parts.report[i].ranks[0],
  }));
  const sections = [
    ["overview", null, diffOverview],
    ["changes", "Changes", changesSection],
    ["steps", "Steps", diffStepsSection],
    [
      "breakdown",
      "Breakdown",
      (page) => [
        sideBySide(page, (side) => spentSummary(side.breakdown)),
        note("These include warm-up."),
      ],
    ],
    [
      "kernels",
      "Kernels",
      () => [
        changedItems(diff, "kernels", "kernel", NO_GPU_WORK),
        diff.copies.length > 0 && [
          heading("Copies and memsets"),
          changedItems(diff, "copies", "kind"),
        ],
      ],
    ],
    [
      "scopes",
      "Scopes",
      () =>
        changedItems(
          diff,
          "scopes",
          "scope",
          "No scope was recorded. `GPUSHIM_RECORD=+ops` records PyTorch's modules and operators.",
        ),
    ],
    ["memory", "Memory", diffMemorySection],
    (diff.a.processes > 1 || diff.b.processes > 1) && ["ranks", "Ranks", diffRanksSection],
    listedNotes(diff.notes),
  ];
  showPage(`${diff.a.path} against ${diff.b.path}`, sections.filter(Boolean), { diff, sides });
}
