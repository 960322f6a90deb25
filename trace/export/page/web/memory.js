// Memory over time, what made up the peak, leaks, and a failed allocation.
const HOLDER_PAINTS = ["blue", "orange", "green", "purple", "sky", "red", "yellow", "grey"];
const HOLDER_LISTS = ["line", "module", "phase", "size"];
const HOST_BYTES_SHOWN = 1 << 20;

function memoryByStep({ points, steps_a_point }, top) {
  const line = (label, paint, key) => ({
    label,
    paint,
    points: points.map((point) => [point.first, point.bytes[key]]),
  });
  const hasPhases = points.some((point) => point.bytes.forward != null);
  const chart = lineChart({
    title: "Peak memory in each step",
    ...stepAxis,
    sayY: bytes,
    top,
    series: [
      line("reserved", "grey.dashed", "reserved"),
      ...(hasPhases
        ? [
            line("whole step", "sky", "peak"),
            line("forward", "blue", "forward"),
            line("backward", "orange", "backward"),
            line("optimizer", "green", "optimizer"),
          ]
        : [line("allocated", "blue", "peak")]),
      line("at the step's end", "purple.dashed", "end"),
    ],
  });
  return (
    chart && [
      heading(hasPhases ? "Peak in each step, by phase" : "Peak in each step"),
      chart,
      steps_a_point > 1 &&
        note(`Each point is the highest of up to ${count(steps_a_point)} steps.`),
    ]
  );
}

function memoryOverTime({ samples, sample_ns }, device) {
  const own = samples.filter(([number]) => number === device);
  const line = (label, paint, column) => ({
    label,
    paint,
    points: own.map((sample) => [sample[1], sample[column]]).reverse(),
  });
  const chart = lineChart({
    title: "Memory over time",
    sayX: time,
    nameX: time,
    sayY: bytes,
    stepped: true,
    series: [
      line("CUDA's allocations", "sky", 2),
      line("reserved", "grey.dashed", 4),
      line("allocated", "blue", 3),
    ],
  });
  return (
    chart && [
      heading(`Over time, on GPU ${device}`),
      chart,
      note(`The highest level in each ${time(sample_ns)}.`),
    ]
  );
}

function holders(held, nameless) {
  const lists = HOLDER_LISTS.filter((by) => held[`by_${by}`]?.some((row) => row.name));
  const box = el("div");
  const show = (index) =>
    fill(
      box,
      table(
        [
          nameColumn(`By ${lists[index]}`, (row) => row.name ?? nameless[lists[index]]),
          numberColumn("Share", (row) => shareOf(row.bytes, held.bytes), meter),
          numberColumn("Size", "bytes", bytes),
          numberColumn("Blocks", "blocks", count),
        ],
        held[`by_${lists[index]}`],
        { first: 6 },
      ),
      leftOut(held, `by_${lists[index]}`, "row", `memory --by ${lists[index]}`),
    );
  if (lists.length) show(0);
  const roles = held.by_role?.map((row, i) => [
    row.name ?? "unknown",
    HOLDER_PAINTS[i % HOLDER_PAINTS.length],
    row.bytes,
  ]);
  return [
    roles && stackedBar(roles, bytes),
    lists.length > 1 &&
      tools(
        choice(
          "Group the blocks",
          lists.map((by) => `By ${by}`),
          show,
        ),
      ),
    box,
  ];
}

const momentOf = ({ step, phase }) =>
  (step != null ? `, in step ${step}` : "") + (phase ? ` (${phase})` : "");

function peakOf({ device, held, held_at_peak }, several, nameless) {
  const where = several ? ` on ${device == null ? "the host" : `GPU ${device}`}` : "";
  const what = held_at_peak ? "What made up the peak" : "What was held, short of the peak,";
  return [
    heading(`${what}${where}: ${bytes(held.bytes)}${momentOf(held)}`),
    holders(held, nameless),
  ];
}

function leakAlert(leak) {
  const place = joined(leak.line, leak.module, leak.phase);
  return el(
    "p.alert",
    null,
    el("b", null, `Leak: ${bytes(leak.bytes_per_step)} a step`),
    ` of ${spaced(leak.kind)}; ${bytes(leak.bytes)} in steps ${leak.first_step} to ${leak.last_step}. `,
    place && el("code", null, place),
  );
}

function failureAlert({ rank, out_of_memory: failure }) {
  return el(
    "p.alert",
    null,
    el("b", null, `An allocation failed in ${rankName(rank)}`),
    `: ${bytes(failure.bytes)} was asked for${momentOf(failure)}, with ${bytes(failure.free_bytes)} free. `,
    el("code", null, joined(failure.line, failure.module)),
  );
}

function memorySection({ process, run }) {
  const { memory } = process,
    failure = memory.out_of_memory;
  const devices = memory.devices.filter(
    ({ device, held }) => held?.bytes >= (device == null ? HOST_BYTES_SHOWN : 1),
  );
  const fullest = memory.devices
    .filter((device) => device.device != null)
    .sort((a, b) => b.peak_allocated_bytes - a.peak_allocated_bytes)[0];
  const charts = [
    memoryByStep(process),
    memoryOverTime(process, fullest?.device ?? process.samples[0]?.[0]),
  ];
  if (!charts.some(Boolean) && !devices.length && !failure)
    return empty(
      "Memory was not recorded. `GPUSHIM_RECORD=+memory` records it; in torch.profiler, `profile_memory=True`.",
    );
  return [
    failure && failureAlert(memory),
    memory.leaks.map(leakAlert),
    leftOut(memory, "leaks", "leak", "memory --by leak"),
    columns(...charts),
    failure?.held && [
      heading(`What was held when it failed: ${bytes(failure.held.bytes)}`),
      holders(failure.held, run.nameless),
    ],
    devices.map((device) => peakOf(device, devices.length > 1, run.nameless)),
    !devices.some(({ held }) => held.by_line) &&
      note(
        withCode(
          "`GPUSHIM_RECORD=+ops,+stacks` names the module and the line that hold each tensor.",
        ),
      ),
    leftOut(memory, "devices", "GPU", "memory"),
  ];
}
