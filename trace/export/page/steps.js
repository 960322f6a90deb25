// Step time over the whole run.
const GROUPS = ["untraced", "traced", "partly_traced"];
const NO_STEPS =
  "No step was recorded. `GPUSHIM_STEP_ON` says what ends one, and `--detect` looks for them in this trace.";
const STAGE_PAINTS = { prefill: "orange", decode: "blue", unknown: "purple" };

function tracedBands(points) {
  const bands = [];
  for (const { first, last } of points.filter((point) => point.group === "traced").sort((a, b) => a.first - b.first)) {
    if (bands.length && first - 0.5 <= bands.at(-1)[1]) bands.at(-1)[1] = Math.max(bands.at(-1)[1], last + 0.5);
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
    const paint = group === "partly_traced" ? "grey" : aside ? "green" : STAGE_PAINTS[stage] ?? "blue";
    if (!series.has(label)) series.set(label, { label, paint, points: [], dots: aside || stage === "prefill" });
    series.get(label).points.push([first, mean_ns]);
  }
  const slowest = points.filter((point) => point.count).map((point) => [point.first, point.max_ns]);
  return [...series.values(), { label: "slowest", paint: "red", dots: true, points: slowest }];
}

// The first step often holds the job's start-up, and would flatten all the others.
function stepScale(points) {
  const highest = (point) => point.max_ns ?? point.mean_ns;
  const rest = points.filter((point) => point.first > 0).reduce((most, point) => Math.max(most, highest(point)), 0);
  const start = points.filter((point) => point.first === 0).map(highest)[0];
  return rest && start > 2 * rest ? { top: 1.15 * rest, start } : { top: 1.1 * Math.max(rest, start ?? 0, 1) };
}

const stepAxis = { sayX: count, nameX: (step) => `step ${count(step)}` };

function stepChart({ points, steps_a_point }, { top = stepScale(points).top, onpick } = {}) {
  const { start } = stepScale(points);
  return [
    lineChart({ title: "Step time", series: stepSeries(points), bands: tracedBands(points), ...stepAxis, sayY: time, top, onpick }),
    start > top && note(`The run's start is off the scale: its slowest step took ${time(start)}.`),
    steps_a_point > 1 && note(`Each point sums up to ${count(steps_a_point)} steps, by their mean and their slowest.`),
    points.some((point) => point.rolled_up) && note("The oldest steps survive only in roll-ups, which are a point each."),
  ];
}

// A row for each stage and each way of tracing that has steps.
function stepKinds(statistics) {
  const stages = Object.entries(statistics.stages);
  return (stages.length ? stages : [[null, statistics]])
    .flatMap(([stage, own]) => GROUPS.map((group) =>
      ({ ...own[group], stage, group, name: [spaced(group), stage].filter(Boolean).join(" ") })))
    .filter((row) => row.count);
}

function stepsSection({ process, showStep }) {
  if (!process.points.length) return empty(NO_STEPS);
  const kinds = stepKinds(process.report.steps);
  return [
    stepChart(process, { onpick: showStep }),
    table([
      textColumn("Steps", (row) => row.name),
      numberColumn("Count", "count", count),
      ...["median", "mean", "min", "p90", "p99", "max"].map((key) => numberColumn(key, `${key}_ns`, time)),
    ], kinds),
    kinds.some((row) => row.estimated) && note("The percentiles are estimates."),
  ];
}
