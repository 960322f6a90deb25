// Lays a timeline's events out in lanes, in which none covers another, and finds places in them.

// In the order of `enum shown_kind`. `row` orders the groups of lanes of one thread.
const EVENT_KINDS = [
  { label: "phase", paint: "grey", row: 0 },
  { label: "range", paint: "purple", row: 1 },
  { label: "module", paint: "yellow", row: 1 },
  { label: "operator", paint: "grey", row: 1 },
  { label: "CUDA call", paint: "sky", row: 2 },
  { label: "wait for the GPU", paint: "red", row: 2 },
  { label: "kernel", paint: "blue", row: 3 },
  { label: "communication", paint: "orange", row: 3 },
  { label: "copy", paint: "green", row: 3 },
  { label: "launched earlier", paint: "grey", row: 3 },
];
const GPU_ROW = 3,
  LANES_A_GROUP = 24,
  GROUPS_MOST = 200,
  LANE_HEIGHT = 18;

function groupsOf(events) {
  const groups = new Map();
  for (const event of events) {
    const { row } = event.kind,
      { track, device } = event,
      key = `${row} ${device} ${track}`;
    if (!groups.has(key)) {
      const label = [
        "Phases",
        `Thread ${track}`,
        `Calls ${track}`,
        `GPU ${device} · stream ${track}`,
      ][row];
      groups.set(key, {
        label,
        onGpu: row === GPU_ROW,
        order: [row === GPU_ROW, row > 0, device, track, row],
        events: [],
      });
    }
    groups.get(key).events.push(event);
  }
  return [...groups.values()].sort((a, b) =>
    a.order.map((part, i) => part - b.order[i]).find(Boolean),
  );
}

function packLanes(events) {
  const lanes = [];
  for (const event of events.sort((a, b) => a.start - b.start || b.end - a.end)) {
    let lane = lanes.find(({ end }) => end <= event.start);
    if (!lane && lanes.length < LANES_A_GROUP) lanes.push((lane = { events: [], end: -Infinity }));
    event.lane = lane ??= lanes.at(-1);
    lane.end = Math.max(lane.end, event.end);
    lane.events.push(event);
  }
  return lanes;
}

function layOut(timeline, names) {
  const events = timeline.events.map(([kind, track, device, start, duration, name, link]) => ({
    kind: EVENT_KINDS[kind],
    track,
    device,
    start,
    end: start + duration,
    name: names[name],
    link,
    partners: [],
  }));
  const all = groupsOf(events),
    groups = all.slice(0, GROUPS_MOST);
  let height = 6;
  for (const [place, group] of groups.entries()) {
    group.top = height;
    group.lanes = packLanes(group.events);
    group.lanes.forEach((lane, i) => Object.assign(lane, { top: height + i * LANE_HEIGHT, group }));
    const leadsToGpu = !group.onGpu && groups[place + 1]?.onGpu; // then the links need room
    height += group.lanes.length * LANE_HEIGHT + (leadsToGpu ? 40 : 10);
  }
  const work = events.filter((event) => event.lane && event.kind.row === GPU_ROW);
  const calls = new Map(
    events
      .filter((event) => event.lane && event.link && event.kind.row !== GPU_ROW)
      .map((event) => [event.link, event]),
  );
  for (const event of work.filter(({ link }) => calls.has(link))) {
    event.partners.push(calls.get(event.link));
    calls.get(event.link).partners.push(event);
  }
  const reach =
    timeline.step == null
      ? events.reduce((most, event) => Math.max(most, event.kind.row > 1 ? event.end : 0), 0)
      : 0;
  const end = work.reduce(
    (most, event) => Math.max(most, event.end),
    reach || Math.min(timeline.duration_ns, 1e15),
  );
  return {
    events,
    work,
    groups,
    lanes: groups.flatMap((group) => group.lanes),
    height,
    end,
    hidden: all.length - groups.length,
  };
}

function nearestIn(lane, at) {
  const distance = (event) => Math.max(event.start - at, at - event.end, 0);
  const event = lane.events.reduce((best, other) =>
    distance(other) < distance(best) ? other : best,
  );
  return { event, distance: distance(event) };
}

// The timeline that holds a finding's moment, or else its step; with the span to mark in it.
function findPlace(processes, { rank, seen, title }) {
  const holds = ({ start_ns, duration_ns }) =>
    seen.start_ns != null && start_ns <= seen.start_ns && seen.start_ns < start_ns + duration_ns;
  const isStep = ({ step }) => step != null && step === seen.step;
  for (const matches of [holds, isStep]) {
    for (const process of processes.filter(({ report }) => report.rank === rank)) {
      const index = process.timelines.findIndex(matches);
      if (index < 0) continue;
      const from = seen.start_ns - process.timelines[index].start_ns;
      const marks = seen.start_ns != null && (matches === holds || !process.timelines[index].cut);
      return { process, index, mark: marks ? { from, to: from + seen.duration_ns, title } : null };
    }
  }
  return null;
}
