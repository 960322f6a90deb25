// Ranks side by side: stragglers, a heat map of ranks by steps, and each rank's time.

const HEAT_LEFT = 76;

// From dark blue to yellow, rising evenly in lightness.
const RAMP = [
  [0, 42, 94],
  [68, 79, 107],
  [125, 124, 120],
  [189, 174, 108],
  [254, 228, 62],
];

function rampAt(share) {
  const place = Math.min(1, Math.max(0, share)) * (RAMP.length - 1),
    low = Math.min(RAMP.length - 2, Math.floor(place));
  return `rgb(${RAMP[low].map((part, i) => Math.round(part + (RAMP[low + 1][i] - part) * (place - low)))})`;
}

// The colours span all but the extremes, so that one slow start does not hide the rest; and at
// least a tenth, so that noise does not look like a pattern.
function heatRange(rows) {
  const values = Float64Array.from(rows.flat().filter((value) => value != null)).sort();
  const spare = Math.floor(values.length / 20);
  return [
    values[0],
    Math.max(1.1 * values[0], values[values.length - 1 - Math.min(spare, rows.length)]),
  ];
}

function paintHeat(canvas, { rows, ranks, first, width }, { low, high, rowHeight, wide, cursor }) {
  const pen = penOf(canvas, rows.length * rowHeight + 20),
    across = rows[0].length,
    gap = wide > 6 && rowHeight > 6 ? 1 : 0;
  const blank = colour("well");
  rows.forEach((row, y) =>
    row.forEach((value, x) => {
      pen.fillStyle = value == null ? blank : rampAt((value - low) / (high - low || 1));
      pen.fillRect(
        HEAT_LEFT + x * wide,
        y * rowHeight,
        gap ? wide - gap : wide + 0.5,
        rowHeight - gap,
      );
    }),
  );
  pen.fillStyle = colour("soft");
  for (let y = 0; y < rows.length; y += Math.ceil(16 / rowHeight))
    pen.fillText(rankName(ranks[y]), 0, y * rowHeight + Math.max(7, rowHeight / 2));
  for (let x = 0; x < across; x += Math.ceil(110 / wide))
    pen.fillText(
      `step ${count(first + x * width)}`,
      HEAT_LEFT + x * wide,
      rows.length * rowHeight + 11,
    );
  pen.strokeStyle = colour("red");
  pen.lineWidth = 2;
  if (cursor) pen.strokeRect(HEAT_LEFT + cursor.x * wide, cursor.y * rowHeight, wide, rowHeight);
}

function heatMap(view) {
  const { rows, ranks, first, width } = view,
    across = rows[0].length,
    rowHeight = Math.max(1, Math.min(28, Math.floor(420 / rows.length)));
  const [low, high] = heatRange(rows),
    readout = el("p.note.readout", { role: "status" }, "Point at a cell, or use the arrow keys.");
  const cellWidth = () => Math.min(120, (canvas.clientWidth - HEAT_LEFT) / across);
  let cursor = null;
  const paint = () => paintHeat(canvas, view, { low, high, rowHeight, wide: cellWidth(), cursor });

  function point(x, y) {
    if (rows[y]?.[x] === undefined || (cursor?.x === x && cursor.y === y)) return;
    cursor = { x, y };
    const step = first + x * width;
    fill(
      readout,
      joined(
        rankName(ranks[y]),
        width > 1 ? `mean of steps ${step} to ${step + width - 1}` : `step ${step}`,
        time(rows[y][x]),
      ),
    );
    paint();
  }

  const onpointermove = (event) =>
    point(
      Math.floor((event.offsetX - HEAT_LEFT) / cellWidth()),
      Math.floor(event.offsetY / rowHeight),
    );
  const onkeydown = (event) => {
    const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[
      event.key
    ];
    if (!move) return;
    event.preventDefault();
    point(cursor ? cursor.x + move[0] : 0, cursor ? cursor.y + move[1] : 0);
  };
  const canvas = el("canvas.own", {
    tabindex: 0,
    role: "img",
    "aria-label": "Heat map of ranks by steps",
    onpointermove,
    onkeydown,
  });
  const ramp = el("span.ramp", {
    style: `background:linear-gradient(90deg,${[0, 0.25, 0.5, 0.75, 1].map(rampAt)})`,
  });
  return [
    el("div.tools.note", null, time(low), ramp, `${time(high)} or more`),
    keepPainted(canvas, paint),
    readout,
    width > 1 && note(`Each cell is the mean of up to ${count(width)} steps.`),
  ];
}

// The host's figures are known for every step, and the GPU's for those that were traced.
function heatViews(heat) {
  const ranks = heat.ranks.map((row) => row.rank),
    { first_step: first, steps_a_point: width } = heat.ranks[0];
  return [
    ["Step time", "step_ns"],
    ["The host's wait for the GPU", "sync_ns"],
    ["GPU compute", "compute_ns"],
    ["Exposed communication", "exposed_communication_ns"],
  ]
    .map(([label, key]) => ({
      label,
      key,
      ranks,
      first,
      width,
      rows: heat.ranks.map((row) => row[key]),
    }))
    .filter((view) => view.rows.some((row) => row.some(Boolean)));
}

// Ranks in lockstep have equal step times, so a straggler shows only in the other figures.
function tellingView(views, [straggler]) {
  const onGpu = ["slower_kernels", "throttled_clocks"].includes(straggler?.cause);
  const wanted = straggler ? [onGpu && "compute_ns", "exposed_communication_ns", "sync_ns"] : [];
  return (
    wanted.map((key) => views.findIndex((view) => view.key === key)).find((index) => index >= 0) ??
    0
  );
}

function stragglerAlert(row) {
  return el(
    "p.alert",
    null,
    el("b", null, `The others wait for ${rankName(row.rank)}`),
    row.host && ` on ${row.host}`,
    `: it is ${time(row.late_ns)} late (${percent(row.late_percent)})`,
    row.cause ? `. The cause: ${spaced(row.cause)}.` : ", and no one cause stands out.",
  );
}

function ranksSection({ ranks, heat }) {
  if (!ranks)
    return empty(
      "This is one process. A folder with a trace for each rank (`GPUSHIM_RANKS=all`) is compared here.",
    );
  const views = heat ? heatViews(heat) : [],
    box = el("div");
  const show = (index) => fill(box, heatMap(views[index]));
  const chooser = choice(
    "What the heat map shows",
    views.map((view) => view.label),
    show,
  );
  if (views.length) show((chooser.selectedIndex = tellingView(views, ranks.stragglers)));
  return [
    ranks.stragglers.slice(0, 5).map(stragglerAlert),
    views.length ? [tools(chooser), box] : empty(NO_STEPS),
    heat && leftOut(heat, "ranks", "rank", "steps"),
    table(
      [
        numberColumn("Rank", "rank", count),
        textColumn("Host", (row) => row.host),
        numberColumn("Median step", "step_ns", time),
        numberColumn("Compute", "compute_ns", time),
        numberColumn("Exposed communication", "exposed_communication_ns", time),
        numberColumn("Idle", "idle_ns", time),
        numberColumn("Waiting", "waiting_ns", time),
        numberColumn("Transfer", "transfer_ns", time),
      ],
      ranks.ranks,
      { first: 8 },
    ),
    note(
      "All but the median step are totals over the traced time. Waiting and transfer are in collectives.",
    ),
    leftOut(ranks, "ranks", "rank", "ranks"),
  ];
}
