// The timelines that the page holds of one process, one at a time.
const TIMELINE_REASONS = {
  finding: "a finding's place",
  typical: "typical",
  slowest: "the slowest",
};

function timelineName({ step, stage, reason, part, start_ns, duration_ns }, report) {
  const name =
    step == null
      ? `From ${time(start_ns - report.start_ns)}`
      : `${part ? "Part of step" : "Step"} ${step}`;
  return joined(name, stage, step != null && time(duration_ns), TIMELINE_REASONS[reason]);
}

function timelineNotes(timeline, layout, { timelines, traced_steps }) {
  const steps = new Set(timelines.map(({ step }) => step).filter((step) => step != null)).size;
  return [
    "The streams show the work that these calls launched, however late it ran, and what traced calls before them left queued.",
    timeline.queue_cut && "Only part of that queued work fits the page.",
    timeline.cut &&
      `It is cut after ${counted(layout.events.length, "event")}, to fit the page; \`--time\` picks a later part.`,
    timeline.untimed &&
      `Left out for having no usable time: ${counted(timeline.untimed, "record")}.`,
    layout.hidden &&
      `Left out for lack of room: the last ${count(layout.hidden)} of its threads and streams.`,
    steps < traced_steps &&
      `The page holds ${steps} of ${counted(traced_steps, "traced step")}; \`--steps\` picks others, and \`gpushim export -f chrome\` has all.`,
  ]
    .filter(Boolean)
    .join(" ");
}

// `place` is findPlace's, or null for a typical step.
function timelineSection({ process, place }) {
  const { timelines, report } = process;
  if (!timelines.some(({ events }) => events.length))
    return empty(
      "No call or kernel was traced. `GPUSHIM_STEPS=10+5`, or `gpushim start` for a running job, traces some steps.",
    );
  const order = timelines
    .map((_, i) => i)
    .sort((a, b) => timelines[a].start_ns - timelines[b].start_ns);
  const chooser = choice(
    "Which step",
    order.map((i) => timelineName(timelines[i], report)),
    (at) => show(order[at]),
  );
  const box = el("div"),
    controls = el("div", { style: "display:contents" });

  function show(index, mark) {
    const layout = layOut(timelines[index], process.names);
    chooser.selectedIndex = order.indexOf(index);
    const view = layout.lanes.length
      ? timelineView(layout, mark)
      : { picture: empty("Nothing was recorded in this time.") };
    const kinds = new Set(layout.events.map((event) => event.kind));
    fill(controls, view.controls);
    fill(
      box,
      mark &&
        el(
          "p.alert",
          null,
          el("b", null, `Marked, ${time(mark.to - mark.from)} from ${time(mark.from)}: `),
          mark.title,
        ),
      legend(
        EVENT_KINDS.filter((kind) => kind.row > 0 && kinds.has(kind)).map(({ label, paint }) => [
          label,
          paint,
        ]),
      ),
      view.picture,
      note(withCode(timelineNotes(timelines[index], layout, process))),
    );
  }

  const typical = timelines.findLastIndex(
    ({ reason, events }) => reason === "typical" && events.length,
  );
  const usual = typical < 0 ? timelines.findIndex(({ events }) => events.length) : typical;
  show(place?.index ?? usual, place?.mark);
  return [tools(chooser, controls), box];
}
