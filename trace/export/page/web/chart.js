// Line charts, drawn by dygraphs, with a legend and a readout of our own, and keys for the mouse's work.

// About five round numbers between two limits.
function roundTicks(from, to, { base = 10, least = 0, wanted = 5 } = {}) {
  const rough = (to - from) / wanted,
    unit = base ** Math.floor(Math.log(rough) / Math.log(base));
  const gap = Math.max(
    least,
    [1, 2, 5, 10].map((n) => n * unit).find((size) => size >= rough),
  );
  const ticks = [];
  for (let n = Math.ceil(from / gap); n * gap <= to && ticks.length < 50; n++) ticks.push(n * gap);
  return ticks;
}

// Ones, twos and fives of each power of ten, or just the ones if there are many.
function logarithmicTicks(from, to) {
  const ticks = [];
  for (let power = 10 ** Math.floor(Math.log10(from)); power <= to; power *= 10)
    ticks.push(...(to > 300 * from ? [power] : [power, 2 * power, 5 * power]));
  return ticks.filter((tick) => from <= tick && tick <= to);
}

function axisOf(say, options) {
  const ticksIn = options.logarithmic ? logarithmicTicks : roundTicks;
  const ticker = (from, to) =>
    ticksIn(Math.min(from, to), Math.max(from, to), options).map((v) => ({
      v,
      label: v ? say(v) : "0",
    }));
  return { ticker, axisLabelWidth: 64, logscale: Boolean(options.logarithmic) };
}

function rowsOfSeries(series) {
  const rows = new Map();
  series.forEach(({ points }, i) => {
    for (const [x, y] of points) {
      if (!rows.has(x)) rows.set(x, [x, ...series.map(() => null)]);
      rows.get(x)[i + 1] = y;
    }
  });
  return [...rows.values()].sort((a, b) => a[0] - b[0]);
}

function styleOfSeries({ paint, dots, points }, stepped) {
  const [hue, pattern] = paint.split(".");
  return {
    color: colour(hue),
    strokeWidth: dots ? 0 : 1.75,
    strokePattern: pattern ? [6, 4] : null,
    drawPoints: dots || (!stepped && points.length <= 80),
    pointSize: dots && points.length > 200 ? 1.5 : 2.5,
  };
}

function paintBands(pen, area, graph, bands) {
  for (const [from, to] of bands) {
    const left = Math.max(area.x, graph.toDomXCoord(from)),
      right = graph.toDomXCoord(to);
    if (right < left) continue;
    pen.fillStyle = colour("band");
    pen.fillRect(left, area.y, Math.max(3, right - left), area.h);
    pen.fillStyle = colour("sky");
    pen.fillRect(left, area.y, Math.max(3, right - left), 3);
  }
}

function chartKey(graph, key, rows, { onpick, read }) {
  const row = graph.getSelection(),
    [from, to] = graph.xAxisRange();
  const move = { ArrowLeft: -1, ArrowRight: 1 }[key],
    scale = { "+": 0.5, "=": 0.5, "-": 2 }[key];
  if (move) {
    const next = Math.min(rows.length - 1, Math.max(0, row + move));
    graph.setSelection(next);
    read(next);
  } else if (scale) {
    const middle = rows[row]?.[0] ?? (from + to) / 2;
    graph.updateOptions({
      dateWindow: [middle - (middle - from) * scale, middle + (to - middle) * scale],
    });
  } else if (key === "0") graph.resetZoom();
  else if (key === "Enter" && rows[row]) onpick?.(rows[row][0]);
  else return false;
  return true;
}

function lookOfChart(chart, series, rows) {
  const { sayX, sayY, bands = [], stepped, bottom = 0, top, logarithmic } = chart;
  return {
    labels: ["x", ...series.map((_, i) => `y${i}`)],
    series: Object.fromEntries(series.map((one, i) => [`y${i}`, styleOfSeries(one, stepped)])),
    axes: {
      x: { ...axisOf(sayX, { least: 1, wanted: 8 }), drawGrid: false },
      y: axisOf(sayY, { base: sayY === bytes ? 2 : 10, least: 1, logarithmic }),
    },
    dateWindow: rows.length === 1 ? [rows[0][0] - 1, rows[0][0] + 1] : null,
    valueRange: [
      bottom,
      top ?? 1.1 * rows.reduce((most, row) => Math.max(most, ...row.slice(1)), 1),
    ],
    xRangePad: 12,
    legend: "never",
    connectSeparatedPoints: true,
    stepPlot: stepped,
    gridLineColor: colour("grey"),
    axisLineColor: colour("line"),
    underlayCallback: (pen, area, own) => paintBands(pen, area, own, bands),
  };
}

// A series is { label, paint, points: [[x, y]], dots }. The y axis runs from `bottom` to `top`.
function lineChart(chart) {
  const { title, series: given, sayY, nameX, bands = [], onpick } = chart;
  if (!window.Dygraph)
    return empty(
      "This gpushim was built without its chart library; `make setup-build` installs it.",
    );
  const series = given
    .map((one) => ({ ...one, points: one.points.filter(([, y]) => y != null) }))
    .filter((one) => one.points.length);
  if (!series.length) return null;
  const rows = rowsOfSeries(series),
    readout = el("p.note.readout", { role: "status" });
  const read = (row) =>
    fill(
      readout,
      joined(
        nameX(rows[row][0]),
        ...series.map(
          ({ label }, i) => rows[row][i + 1] != null && `${label} ${sayY(rows[row][i + 1])}`,
        ),
      ),
    );
  let graph;
  const onkeydown = (event) => {
    if (!event.ctrlKey && !event.metaKey && chartKey(graph, event.key, rows, { onpick, read }))
      event.preventDefault();
  };
  const box = el("div.chart", { tabindex: 0, role: "img", "aria-label": title, onkeydown });
  const frame = keepPainted(el("div", null, box), () => {
    graph?.destroy();
    box.removeAttribute("style");
    graph = new Dygraph(box, rows, {
      ...lookOfChart(chart, series, rows),
      highlightCallback: (event, x, points, row) => read(row),
      clickCallback: (event, x) => onpick?.(x),
    });
  });
  fill(readout, "Drag to zoom, and double-click to undo. Keys: ← → read, + − 0 zoom.");
  const keys = series.map(({ label, paint }) => [label, paint]);
  return [legend(bands.length ? [...keys, ["traced window", "sky.banded"]] : keys), frame, readout];
}
