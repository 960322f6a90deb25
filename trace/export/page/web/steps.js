// Step time over the whole run.
const GROUPS = ["untraced", "traced", "partly_traced"];
const NO_STEPS =
  "No step was recorded. `GPUSHIM_STEP_ON` says what ends one, and `--detect` looks for them in this trace.";
const STAGE_PAINTS = { prefill: "orange", decode: "blue", unknown: "sky" };

function tracedBands(points) {
  const bands = [];
  for (const { first, last } of points
    .filter((point) => point.group === "traced" && !point.rolled_up)
    .sort((a, b) => a.first - b.first)) {
    if (bands.length && first - 0.5 <= bands.at(-1)[1])
      bands.at(-1)[1] = Math.max(bands.at(-1)[1], last + 0.5);
    else bands.push([first - 0.5, last + 0.5]);
  }
  return bands;
}

// Tracing slows a step, so no line joins traced steps with untraced ones.
function stepSeries(points) {
  const series = new Map();
  const hasUntraced = points.some((point) => point.group === "untraced");
  for (const { stage, group, first, mean_ns } of points) {
    const label = [spaced(group), stage].filter(Boolean).join(" ");
    const aside = hasUntraced && group !== "untraced";
    const paint =
      group === "partly_traced"
        ? "grey"
        : aside
          ? stage === "prefill"
            ? "purple"
            : "green"
          : (STAGE_PAINTS[stage] ?? "blue");
    if (!series.has(label))
      series.set(label, { label, paint, points: [], dots: aside || stage === "prefill" });
    series.get(label).points.push([first, mean_ns]);
  }
  const slowest = points
    .filter((point) => point.max_ns > 1.2 * point.mean_ns)
    .map((point) => [point.first, point.max_ns]);
  return [...series.values(), { label: "slowest", paint: "red", dots: true, points: slowest }];
}

// Start-up or one very slow step would flatten all the others, so then the scale is logarithmic.
function stepScale(points) {
  const means = points.map((point) => point.mean_ns).sort((a, b) => a - b);
  const most = points.reduce(
    (highest, point) => Math.max(highest, point.max_ns ?? point.mean_ns),
    1,
  );
  const logarithmic = means[0] > 0 && most > 5 * means[Math.floor((means.length - 1) / 2)];
  return logarithmic
    ? { logarithmic, bottom: means[0] / 1.5, top: 1.5 * most }
    : { top: 1.1 * most };
}

const stepAxis = { sayX: count, nameX: (step) => `step ${count(step)}` };

function stepChart({ points, steps_a_point }, { scale = stepScale(points), onpick }) {
  return [
    lineChart({
      title: "Step time",
      series: stepSeries(points),
      bands: tracedBands(points),
      ...stepAxis,
      sayY: time,
      ...scale,
      onpick,
    }),
    scale.logarithmic && note("The scale is logarithmic."),
    steps_a_point > 1 &&
      note(
        `Each point is the mean of up to ${count(steps_a_point)} steps; their slowest is marked if it stands out.`,
      ),
    points.some((point) => point.rolled_up) &&
      note("The oldest steps survive only in roll-ups, which are a point each."),
  ];
}

// A row for each stage and each way of tracing that has steps.
function stepKinds(statistics) {
  const stages = Object.entries(statistics.stages);
  return (stages.length ? stages : [[null, statistics]])
    .flatMap(([stage, own]) =>
      GROUPS.map((group) => ({
        ...own[group],
        stage,
        group,
        name: [spaced(group), stage].filter(Boolean).join(" "),
      })),
    )
    .filter((row) => row.count);
}

function stepsSection({ process, showStep }) {
  if (!process.points.length) return empty(NO_STEPS);
  const kinds = stepKinds(process.report.steps);
  return [
    stepChart(process, { onpick: showStep }),
    table(
      [
        textColumn("Steps", (row) => row.name),
        numberColumn("Count", "count", count),
        ...["median", "mean", "min", "p90", "p99", "max"].map((key) =>
          numberColumn(key, `${key}_ns`, time),
        ),
      ],
      kinds,
    ),
    kinds.some((row) => row.estimated) && note("The percentiles are estimates."),
  ];
}
