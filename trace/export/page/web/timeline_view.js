// One timeline, with what the mouse and the keys do to it.
const TIMELINE_HELP =
  "Click an event. Drag to pan; Ctrl and the wheel, or a double click, zoom. " +
  "Keys: arrows pick, Enter follows a link, F fits, + − 0 zoom, A and D pan.";

function describeEvent(event, follow) {
  const [partner] = event.partners,
    onGpu = event.kind.row === GPU_ROW;
  const link =
    partner &&
    (onGpu
      ? `Launched by ${partner.name}, ${time(event.start - partner.start)} earlier`
      : `Launched ${clipped(shortName(partner.name), 60)}${event.partners.length > 1 ? ` and ${count(event.partners.length - 1)} more` : ""}`);
  return [
    el("div.name", null, clipped(event.name, 400)),
    el(
      "span.note",
      null,
      joined(
        event.kind.label,
        event.lane.group.label,
        `at ${time(event.start)}`,
        `for ${time(event.end - event.start)}`,
      ),
    ),
    link && [" ", button(link, () => follow(partner))],
  ];
}

function neighbourOf(view, key) {
  const {
    picked,
    layout: { lanes },
  } = view;
  if (!picked) return nearestIn(lanes.at(-1), view.from).event;
  if (key === "ArrowLeft" || key === "ArrowRight")
    return picked.lane.events[picked.lane.events.indexOf(picked) + (key === "ArrowLeft" ? -1 : 1)];
  const lane = lanes[lanes.indexOf(picked.lane) + (key === "ArrowUp" ? -1 : 1)];
  return lane && nearestIn(lane, Math.max(view.from, picked.start)).event;
}

// The ways to change what is in view.
function movesOf(view, paint) {
  const length = () => view.to - view.from;

  function look(from, wanted) {
    const size = Math.min(view.layout.end, Math.max(100, wanted));
    view.from = Math.max(0, Math.min(from, view.layout.end - size));
    view.to = view.from + size;
    paint();
  }

  const fit = (from, to) => look(from - (to - from) / 2, 2 * (to - from));
  const pan = (share) => look(view.from + share * length(), length());
  function zoom(
    scale,
    around = Math.min(view.to, Math.max(view.from, view.picked?.start ?? view.from + length() / 2)),
  ) {
    look(around - (around - view.from) * scale, length() * scale);
  }

  return { length, look, fit, pan, zoom };
}

function listenToKeys(canvas, view, { look, fit, pan, zoom }, pick) {
  const keys = {
    "+": () => zoom(0.5),
    "=": () => zoom(0.5),
    w: () => zoom(0.5),
    "-": () => zoom(2),
    s: () => zoom(2),
    0: () => look(0, view.layout.end),
    a: () => pan(-0.25),
    d: () => pan(0.25),
    f: () => view.picked && fit(view.picked.start, view.picked.end),
    enter: () => view.picked?.partners[0] && pick(view.picked.partners[0]),
  };
  canvas.onkeydown = (event) => {
    const step = () => {
      const next = neighbourOf(view, event.key);
      if (next) pick(next);
    };
    const act = event.key.startsWith("Arrow") ? step : keys[event.key.toLowerCase()];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  };
}

function listenToPointer(canvas, view, { length, look, pan, zoom }, pick) {
  function eventAt({ offsetX, offsetY }) {
    const lane = view.layout.lanes.find(({ top }) => top <= offsetY && offsetY < top + LANE_HEIGHT);
    const near = lane && offsetX >= GUTTER && nearestIn(lane, timeAt(view, offsetX));
    return near && near.distance <= (4 * length()) / view.width ? near.event : null;
  }

  let grip = null;
  canvas.onpointerdown = (event) => {
    grip = { x: event.clientX, from: view.from };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    const under = !grip && eventAt(event);
    canvas.title = under
      ? printable(joined(clipped(shortName(under.name), 120), time(under.end - under.start)))
      : "";
    if (grip && (grip.moved ||= Math.abs(event.clientX - grip.x) > 3))
      look(grip.from + ((grip.x - event.clientX) * length()) / (view.width - GUTTER), length());
  };
  canvas.onpointerup = (event) => {
    if (grip && !grip.moved && eventAt(event)) pick(eventAt(event));
    grip = null;
  };
  canvas.onpointercancel = () => {
    grip = null;
  };
  canvas.ondblclick = (event) => zoom(0.25, timeAt(view, event.offsetX));
  canvas.addEventListener(
    "wheel",
    (event) => {
      if (event.ctrlKey || event.metaKey)
        zoom(Math.exp(event.deltaY / 200), timeAt(view, event.offsetX));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / view.width);
      else return;
      event.preventDefault();
    },
    { passive: false },
  );
}

function linksSwitch(view, paint) {
  const links = el("input", {
    type: "checkbox",
    checked: "",
    onchange: () => {
      view.showsLinks = links.checked;
      paint();
    },
  });
  return el(
    "label",
    { title: `From each call to its GPU work, when at most ${LINKS_MOST} are in view` },
    links,
    " Links",
  );
}

function timelineView(layout, mark) {
  const view = { layout, mark, from: 0, to: layout.end, wanted: "", showsLinks: true, width: 0 };
  const ruler = el("canvas.own"),
    span = el("span.note.span", { role: "status" });
  const details = el("div.picked", { "aria-live": "polite" }, el("span.note", null, TIMELINE_HELP));
  const canvas = el("canvas.own", {
    tabindex: 0,
    role: "application",
    "aria-label": `Timeline. ${TIMELINE_HELP}`,
  });
  const frame = el("div.lanes", null, canvas);
  const moves = movesOf(view, paint),
    { length, look, fit, zoom } = moves;

  function paint() {
    fill(span, `Showing ${time(length())} from ${time(view.from)}`);
    view.width = canvas.clientWidth;
    if (!view.width) return;
    paintRuler(ruler, view);
    paintTimeline(canvas, view);
  }

  function pick(event) {
    view.picked = event;
    fill(
      details,
      describeEvent(event, (partner) => {
        pick(partner);
        canvas.focus();
      }),
    );
    const { top } = event.lane;
    frame.scrollTop = Math.min(
      top - 6,
      Math.max(frame.scrollTop, top + 2 * LANE_HEIGHT - frame.clientHeight),
    );
    look(
      event.start > view.to || event.end < view.from ? event.start - length() / 2 : view.from,
      length(),
    );
  }

  listenToKeys(canvas, view, moves, pick);
  listenToPointer(canvas, view, moves, pick);
  if (mark) fit(mark.from, Math.max(mark.to, mark.from + 20000));
  return {
    controls: [
      button("+", () => zoom(0.5), "Zoom in"),
      button("−", () => zoom(2), "Zoom out"),
      button("Show all", () => look(0, layout.end)),
      searchBox("Highlight by name", (text) => {
        view.wanted = text;
        paint();
      }),
      linksSwitch(view, paint),
      span,
    ],
    picture: [ruler, keepPainted(frame, paint), details],
  };
}
