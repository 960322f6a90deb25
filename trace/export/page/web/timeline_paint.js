// Draws a timeline. A view is { layout, from, to, mark, picked, wanted, showsLinks, width }.
const GUTTER = 136,
  LINKS_MOST = 400;

const xOf = (view, ns) =>
  GUTTER + ((ns - view.from) * (view.width - GUTTER)) / (view.to - view.from);
const timeAt = (view, x) =>
  view.from + ((x - GUTTER) * (view.to - view.from)) / (view.width - GUTTER);
const ticksOf = (view) => roundTicks(view.from, view.to, { least: 1, wanted: view.width / 150 });
const isWanted = (view, event) => event.name.toLowerCase().includes(view.wanted);

// With as many digits as tell one tick from the next.
function paintRuler(canvas, view) {
  const pen = penOf(canvas, 20),
    ticks = ticksOf(view),
    gap = ticks[1] - ticks[0] || 1;
  const [unit, size] = [
    ["s", 1e9],
    ["ms", 1e6],
    ["µs", 1e3],
  ].find(([, own]) => view.to >= 2 * own) ?? ["ns", 1];
  const decimals = Math.max(0, Math.ceil(-Math.log10(gap / size) - 1e-9));
  pen.fillStyle = colour("soft");
  for (const tick of ticks) {
    const label = `${(tick / size).toFixed(decimals)} ${unit}`;
    pen.fillText(label, Math.min(xOf(view, tick), view.width - pen.measureText(label).width), 10);
  }
}

function paintName(pen, event, left, width) {
  const name = (event.short ??= printable(shortName(event.name).slice(0, 200)));
  pen.save();
  pen.beginPath();
  pen.rect(left, event.lane.top, width - 3, LANE_HEIGHT);
  pen.clip();
  pen.fillStyle =
    event.kind.paint === "blue" || event.kind.paint === "red" ? colour("card") : "#10151c";
  pen.fillText(name, left + 4, event.lane.top + LANE_HEIGHT / 2);
  pen.restore();
}

// Events within one pixel are drawn once.
function paintLane(pen, view, lane, colours) {
  let reached = -Infinity;
  for (const event of lane.events) {
    if (event.start > view.to) break;
    if (event.end < view.from) continue;
    const left = Math.max(GUTTER, xOf(view, event.start)),
      right = Math.min(view.width, xOf(view, event.end));
    const faded = view.wanted && !isWanted(view, event);
    if (right < reached && (faded || !view.wanted)) continue;
    const width = Math.max(1, right - left);
    reached = left + width;
    pen.globalAlpha = faded ? 0.15 : 1;
    pen.fillStyle = colours.get(event.kind);
    pen.fillRect(left, lane.top, width > 3 ? width - 0.7 : width, LANE_HEIGHT - 1);
    if (width > 28) paintName(pen, event, left, width);
  }
  pen.globalAlpha = 1;
}

function paintLinks(pen, view, work, hue, width) {
  pen.beginPath();
  for (const event of work) {
    const [call] = event.partners,
      from = xOf(view, call.start),
      to = xOf(view, event.start);
    const top = call.lane.top + LANE_HEIGHT - 1,
      middle = (top + event.lane.top) / 2;
    pen.moveTo(from, top);
    pen.bezierCurveTo(from, middle, to, middle, to, event.lane.top);
  }
  Object.assign(pen, { strokeStyle: colour(hue), lineWidth: width }).stroke();
}

function paintPicked(pen, view) {
  const { picked } = view,
    work = picked.kind.row === GPU_ROW ? [picked] : picked.partners.slice(0, LINKS_MOST);
  paintLinks(
    pen,
    view,
    work.filter((event) => event.partners.length),
    "ink",
    1.5,
  );
  for (const { start, end, lane } of [picked, ...picked.partners]) {
    const left = Math.max(0, xOf(view, start)),
      right = Math.min(view.width + 9, xOf(view, end));
    if (right >= left)
      pen.strokeRect(left - 1, lane.top - 1, Math.max(1, right - left) + 2, LANE_HEIGHT + 1);
  }
}

function paintMark(pen, view) {
  const left = Math.max(0, xOf(view, view.mark.from)),
    right = Math.min(view.width + 9, xOf(view, view.mark.to));
  if (right < left) return;
  Object.assign(pen, {
    fillStyle: `${colour("red")}1f`,
    strokeStyle: colour("red"),
    lineWidth: 1.5,
  });
  pen.fillRect(left, 0, right - left, view.layout.height);
  pen.strokeRect(left, -2, right - left, view.layout.height + 4);
}

function paintTimeline(canvas, view) {
  const { layout } = view,
    pen = penOf(canvas, layout.height);
  pen.fillStyle = colour("line");
  for (const tick of ticksOf(view)) pen.fillRect(xOf(view, tick), 0, 1, layout.height);
  const colours = new Map(EVENT_KINDS.map((kind) => [kind, colour(kind.paint)]));
  const linked = view.showsLinks
    ? layout.work.filter(
        (event) =>
          event.partners.length && event.start <= view.to && event.partners[0].start >= view.from,
      )
    : [];
  if (view.mark) paintMark(pen, view);
  if (linked.length <= LINKS_MOST) paintLinks(pen, view, linked, "grey", 0.7);
  for (const lane of layout.lanes) paintLane(pen, view, lane, colours);
  if (view.picked) paintPicked(pen, view);
  pen.fillStyle = colour("well");
  pen.fillRect(0, 0, GUTTER, layout.height);
  for (const { label, top } of layout.groups) {
    pen.fillStyle = colour("line");
    pen.fillRect(0, top - 6, view.width, top > 6 ? 1 : 0);
    pen.fillStyle = colour("ink");
    pen.fillText(label, 8, top + LANE_HEIGHT / 2, GUTTER - 12);
  }
}
