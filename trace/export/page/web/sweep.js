// The page of a sweep.
const configName = (sweep, { config }) =>
  sweep.variables
    .filter((name) => Object.hasOwn(config, name))
    .map((name) => `${name}=${config[name]}`)
    .join(" ");

// Numbers sort as numbers, and are shown as they were typed.
function variableColumn(name, rows) {
  const typed = ({ config }) => (Object.hasOwn(config, name) ? config[name] : null);
  const numeric = rows.every((row) => typed(row) == null || Number.isFinite(+typed(row)));
  const value = (row) => (numeric && typed(row) != null ? +typed(row) : typed(row));
  return textColumn(name, value, (_, row) => typed(row) ?? UNKNOWN);
}

function standingChip({ place, against_best: best, against_previous: previous }) {
  if (place === 1) return el("span.chip.better", null, "best");
  const tied = best.verdict === "within_noise" ? 1 : place - 1;
  return [best, previous].some(({ verdict }) => verdict === "within_noise")
    ? el("span.chip.soft", null, `within noise of ${tied}`)
    : verdictChip(best.verdict === "more" ? "slower" : best.verdict);
}

function sweepOverview({ sweep, measured }) {
  const [best] = measured;
  const [lightest] = sortedBy(measured, numberColumn("", "peak_allocated_bytes"), 1);
  const named = (row) => clipped(configName(sweep, row), 60);
  return [
    el("h1", null, `A sweep of ${counted(sweep.results.length, "configuration")}`),
    el("p.soft", null, clipped(sweep.command.join(" "), 400)),
    best
      ? el(
          "div.tiles",
          null,
          sweep.per
            ? tile(`Least step time ÷ ${sweep.per}`, time(best.step_per_ns), named(best))
            : tile("Shortest step", time(best.step_ns), named(best)),
          lightest.peak_allocated_bytes != null &&
            tile("Least memory", bytes(lightest.peak_allocated_bytes), named(lightest)),
          tile("Measured", `${measured.length} of ${sweep.results.length}`, "configurations"),
        )
      : el("p.alert", null, "No configuration gave figures."),
  ];
}

function standingsSection({ sweep, measured }) {
  const withBar = (label, key, say) => {
    const most = Math.max(...measured.map((row) => row[key] ?? 0));
    return numberColumn(label, key, (value) => [say(value), meter(shareOf(value, most))[1]]);
  };
  const traced = measured.some((row) => row.gpu.steps);
  const onGpu = (label, key) =>
    traced && numberColumn(`${label} on GPU`, (row) => row.gpu[key], time);
  const kinds = [
    textColumn("#", (row) => row.place, count),
    ...sweep.variables.map((name) => variableColumn(name, measured)),
    sweep.per && withBar(`Step ÷ ${sweep.per}`, "step_per_ns", time),
    (sweep.per ? numberColumn : withBar)("Step", "step_ns", time),
    numberColumn("Forward", "forward_ns", time),
    numberColumn("Backward", "backward_ns", time),
    onGpu("Step", "step_ns"),
    onGpu("Forward", "forward_ns"),
    onGpu("Backward", "backward_ns"),
    numberColumn("Waiting for the GPU", "sync_ns", time),
    withBar("Peak allocated", "peak_allocated_bytes", bytes),
    numberColumn("Peak reserved", "peak_reserved_bytes", bytes),
    numberColumn("Steps", "steps", (steps, row) => joined(count(steps), row.stage, row.tracing)),
    numberColumn(
      "Against 1",
      (row) => row.against_best.percent,
      (value) => signed(percent, value),
    ),
    textColumn(
      "Verdict",
      (row) => row.place,
      (_, row) => standingChip(row),
    ),
  ];
  return [
    table(kinds.filter(Boolean), measured, { first: 100 }),
    note(
      "Times are means after warm-up, on the host of the slowest rank. The host may run ahead of " +
        "the GPU: forward and backward may be just the time to launch their work. " +
        (traced
          ? "Times on GPU sum the kernels and copies that each launched, in traced steps. "
          : "For the GPU's times, trace some steps after warm-up: --steps 20+5. ") +
        "Peaks are the highest of any one rank.",
    ),
  ];
}

const failuresSection = ({ sweep, failed }) =>
  failed.map((row) =>
    el(
      "p.alert",
      null,
      el("b", null, `${configName(sweep, row)}: ${spaced(row.status)}. `),
      row.cause,
      el("br"),
      el("code", null, row.log),
    ),
  );

function showSweep({ sweep: [sweep] }) {
  const measured = sweep.results.filter((row) => row.status === "ok"),
    failed = sweep.results.filter((row) => row.status !== "ok");
  const sections = [
    ["overview", null, sweepOverview],
    measured.length > 0 && ["standings", "Best first", standingsSection],
    failed.length > 0 && ["failures", "Without figures", failuresSection],
    listedNotes(sweep.notes),
  ];
  showPage(`Sweep of ${sweep.variables.join(", ")}`, sections.filter(Boolean), {
    sweep,
    measured,
    failed,
  });
}
