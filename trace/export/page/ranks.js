// Ranks side by side: stragglers, a heat map of ranks by steps, and each rank's time.

// From dark blue to yellow, rising evenly in lightness.
const RAMP = [[0, 42, 94], [68, 79, 107], [125, 124, 120], [189, 174, 108], [254, 228, 62]];

function rampAt(share) {
  const place = Math.min(1, Math.max(0, share)) * (RAMP.length - 1), low = Math.min(RAMP.length - 2, Math.floor(place));
  return `rgb(${RAMP[low].map((part, i) => Math.round(part + (RAMP[low + 1][i] - part) * (place - low)))})`;
}

// The colours span all but the extremes, so that one slow start does not hide the rest.
function heatRange(rows) {
  const values = Float64Array.from(rows.flat().filter((value) => value != null)).sort();
  const spare = Math.floor(values.length / 20);
  return [values[0], values[values.length - 1 - Math.min(spare, rows.length)]];
}

function heatMap({ rows, ranks, first, width }) {
  const LEFT = 76, across = rows[0].length, rowHeight = Math.max(1, Math.min(28, Math.floor(420 / rows.length)));
  const [low, high] = heatRange(rows), readout = el("p.note.readout", { role: "status" }, "Point at a cell, or use the arrow keys.");
  const cellWidth = () => Math.min(120, (canvas.clientWidth - LEFT) / across);
  let cursor = null;

  function paint() {
    const pen = penOf(canvas, rows.length * rowHeight + 20), wide = cellWidth(), gap = wide > 6 && rowHeight > 6 ? 1 : 0;
    const blank = colour("well");
    rows.forEach((row, y) => row.forEach((value, x) => {
      pen.fillStyle = value == null ? blank : rampAt((value - low) / (high - low || 1));
      pen.fillRect(LEFT + x * wide, y * rowHeight, gap ? wide - gap : wide + 0.5, rowHeight - gap);
    }));
    pen.fillStyle = colour("soft");
    for (let y = 0; y < rows.length; y += Math.ceil(16 / rowHeight)) pen.fillText(rankName(ranks[y]), 0, y * rowHeight + Math.max(7, rowHeight / 2));
    for (let x = 0; x < across; x += Math.ceil(110 / wide)) pen.fillText(`step ${count(first + x * width)}`, LEFT + x * wide, rows.length * rowHeight + 11);
    pen.strokeStyle = colour("red");
    pen.lineWidth = 2;
    if (cursor) pen.strokeRect(LEFT + cursor.x * wide, cursor.y * rowHeight, wide, rowHeight);
  }

  function point(x, y) {
    if (rows[y]?.[x] === undefined || (cursor?.x === x && cursor.y === y)) return;
    cursor = { x, y };
    const step = first + x * width;
    fill(readout, joined(rankName(ranks[y]), width > 1 ? `mean of steps ${step} to ${step + width - 1}` : `step ${step}`, time(rows[y][x])));
    paint();
  }

  const onpointermove = (event) => point(Math.floor((event.offsetX - LEFT) / cellWidth()), Math.floor(event.offsetY / rowHeight));
  const onkeydown = (event) => {
    const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!move) return;
    event.preventDefault();
    point(cursor ? cursor.x + move[0] : 0, cursor ? cursor.y + move[1] : 0);
  };
  const canvas = el("canvas.own", { tabindex: 0, role: "img", "aria-label": "Heat map of ranks by steps", onpointermove, onkeydown });
  const ramp = el("span.ramp", { style: `background:linear-gradient(90deg,${[0, 0.25, 0.5, 0.75, 1].map(rampAt)})` });
  return [
    el("div.tools.note", null, time(low), ramp, `${time(high)} or more`),
    keepPainted(canvas, paint), readout,
    width > 1 && note(`Each cell is the mean of up to ${count(width)} steps.`),
  ];
}

// The host's figures are known for every step, and the GPU's for those that were traced.
function heatViews(heat, breakdown) {
  const ranks = heat.ranks.map((row) => row.rank), { first_step, steps_a_point } = heat.ranks[0];
  const views = [["Step time", "step_ns"], ["The host's wait for the GPU", "sync_ns"]].map(([label, key]) =>
    ({ label, ranks, first: first_step, width: steps_a_point, rows: heat.ranks.map((row) => row[key]) }));
  const numbers = breakdown.steps.map((step) => step.step), first = Math.min(...numbers), across = Math.max(...numbers) - first + 1;
  for (const [label, , key] of numbers.length && across <= 400 && !breakdown.steps_left_out ? SPENT : []) {
    const rows = ranks.map(() => Array(across).fill(null));
    for (const step of breakdown.steps) rows[ranks.indexOf(step.rank)][step.step - first] += step[key];
    views.push({ label: `GPU time: ${label}`, ranks, first, width: 1, rows });
  }
  return views.filter((view) => view.rows.some((row) => row.some(Boolean)));
}

function stragglerAlert(row) {
  return el("p.alert", null, el("b", null, `The others wait for ${rankName(row.rank)}`),
    row.host && ` on ${row.host}`, `: it is ${time(row.late_ns)} late (${percent(row.late_percent)})`,
    row.cause ? `. The cause: ${spaced(row.cause)}.` : ", and no one cause stands out.");
}

function ranksSection({ ranks, heat, breakdown }) {
  if (!ranks) return empty("This is one process. A folder with a trace for each rank (`GPUSHIM_RANKS=all`) is compared here.");
  const views = heat ? heatViews(heat, breakdown) : [], box = el("div");
  const show = (index) => fill(box, heatMap(views[index]));
  if (views.length) show(0);
  return [
    ranks.stragglers.slice(0, 5).map(stragglerAlert),
    views.length ? [tools(choice("What the heat map shows", views.map((view) => view.label), show)), box] : empty(NO_STEPS),
    heat && leftOut(heat, "ranks", "rank", "steps"),
    table([
      numberColumn("Rank", "rank", count),
      textColumn("Host", (row) => row.host),
      numberColumn("Median step", "step_ns", time),
      numberColumn("Compute", "compute_ns", time),
      numberColumn("Exposed communication", "exposed_communication_ns", time),
      numberColumn("Idle", "idle_ns", time),
      numberColumn("Waiting", "waiting_ns", time),
      numberColumn("Transfer", "transfer_ns", time),
    ], ranks.ranks, { first: 8 }),
    note("All but the median step are totals over the traced time. Waiting and transfer are in collectives."),
    leftOut(ranks, "ranks", "rank", "ranks"),
  ];
}
