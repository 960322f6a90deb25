// The page of one run.
function commandOf({ run, findings }) {
  const words = run.command?.split("\0").filter(Boolean);
  return words?.length
    ? clipped([words[0].split("/").at(-1), ...words.slice(1)].join(" "), 160)
    : findings.run;
}

function troubles({ run, process, ranks }) {
  const { verdict, odd } = run.hang;
  const alert = (...children) => el("p.alert", null, children);
  return [
    ["crash", "hang", "stalled"].includes(verdict) &&
      alert(
        el("b", null, `The job's state: ${verdict}. `),
        odd.map(({ ranks, why }) => `Rank ${ranks.join(", ")}: ${why}. `),
        withCode("`gpushim hang` says more."),
      ),
    process.memory.out_of_memory && failureAlert(process.memory),
    ranks?.stragglers.slice(0, 1).map(stragglerAlert),
    run.incomplete &&
      alert(
        `Incomplete: ${count(run.incomplete)} of ${counted(run.processes, "trace")}. The figures cover only what was written.`,
      ),
    run.lost && alert(`Lost: ${counted(run.lost, "record")}. Counts and sums lack them.`),
  ];
}

function stepTiles(report) {
  const kinds = stepKinds(report.steps);
  const firstOfStage = kinds.filter(
    (row, i) => kinds.findIndex((other) => other.stage === row.stage) === i,
  );
  return firstOfStage.map((row) =>
    tile(
      `Median ${row.stage ?? "step"}`,
      estimate(row.median_ns, row),
      counted(row.count, `${spaced(row.group)} step`),
    ),
  );
}

function overviewSection(page) {
  const { report } = page.process,
    { run } = page,
    spent = spentOf(page.breakdown),
    { findings } = page.findings;
  const started =
    run.start_wall_ns &&
    `${new Date(run.start_wall_ns / 1e6).toISOString().slice(0, 16).replace("T", " ")} UTC`;
  return [
    el("h1", null, commandOf(page)),
    el(
      "p.soft",
      null,
      joined(
        `run ${page.findings.run}`,
        started,
        report.devices[0]?.name,
        report.host,
        run.processes > 1 && `${rankName(report.rank)}, of ${count(run.processes)} processes`,
        report.imported_from && `imported from ${report.imported_from}`,
        report.duration_ns != null && time(report.duration_ns),
      ),
    ),
    troubles(page),
    el(
      "div.tiles",
      null,
      stepTiles(report),
      tile(
        "GPU busy",
        percent(shareOf(spent.total_ns - spent.idle_ns, spent.total_ns)),
        joined(
          spent.count ? "of traced steps" : "of traced time",
          run.processes > 1 && "all ranks",
        ),
      ),
      tile(
        "Kernels traced",
        count(report.kernels.count),
        report.kernels.total_ns == null
          ? "no time recorded"
          : `${time(report.kernels.total_ns)} on the GPU`,
      ),
      tile(
        "Peak memory",
        bytes(report.memory.peak_allocated_bytes),
        report.memory.peak_reserved_bytes == null
          ? "not recorded"
          : `${bytes(report.memory.peak_reserved_bytes)} reserved`,
      ),
      tile("Findings", count(findings.length), findings[0]?.id ?? "by the rules tried"),
    ),
  ];
}

// Of several ranks, it names the one that a section is of.
const ofRank = (draw) => (page) => [
  page.run.processes > 1 &&
    note(`Of ${rankName(page.process.report.rank)}; the menu at the top has others.`),
  draw(page),
];

const ofAllRanks = (draw) => (page) => [
  page.run.processes > 1 && note(`Of all ${count(page.run.processes)} processes.`),
  draw(page),
];

function notesSection(page) {
  const parts = [
    page.findings,
    page.ranks,
    page.breakdown,
    page.kernels,
    page.tree,
    page.process.memory,
  ];
  const notes = new Set(
    [
      ...page.process.report.notices
        .filter(({ level }) => level === "warning")
        .map(({ text }) => text),
      ...parts.flatMap((part) => part?.notes ?? []),
      page.processes.length < page.run.processes &&
        `Steps, memory and timelines are of ${page.processes.length} of ${count(page.run.processes)} processes; \`--ranks\` picks others.`,
    ].filter(Boolean),
  );
  return notes.size
    ? el(
        "ul",
        null,
        [...notes].map((text) => el("li", null, withCode(text))),
      )
    : el("p.soft", null, "None.");
}

// The last column says whether a section follows the chosen rank.
const REPORT_SECTIONS = [
  ["overview", null, overviewSection, true],
  ["findings", "Findings", findingsSection],
  ["steps", "Steps", ofRank(stepsSection), true],
  ["breakdown", "Breakdown", breakdownSection, true],
  ["timeline", "Timeline", ofRank(timelineSection), true],
  ["kernels", "Kernels", ofAllRanks(kernelsSection)],
  ["scopes", "Scopes", ofAllRanks(scopesSection)],
  ["memory", "Memory", ofRank(memorySection), true],
  ["ranks", "Ranks", ranksSection],
  ["notes", "Notes", notesSection, true],
];

function showReport(parts) {
  const page = Object.fromEntries(Object.entries(parts).map(([name, [first]]) => [name, first]));
  page.processes = parts.detail.map((detail, i) => ({
    ...detail,
    report: parts.report[i].ranks[0],
    memory: parts.memory[i].ranks[0],
  }));
  page.process = page.processes[0];
  page.processes.sort((a, b) => a.report.rank - b.report.rank);
  const chooser = choice(
    "The rank whose steps, timeline and memory are shown",
    page.processes.map(({ report }) => rankName(report.rank)),
    (index) => showProcess(page.processes[index]),
  );
  chooser.selectedIndex = page.processes.indexOf(page.process);

  function showProcess(process, place = null) {
    const changed = process !== page.process;
    Object.assign(page, { process, place });
    chooser.selectedIndex = page.processes.indexOf(process);
    for (const row of REPORT_SECTIONS)
      if (changed ? row[3] : row[0] === "timeline") drawSection(row, page);
  }

  page.showPlace = (place) => showProcess(place.process, place);
  page.showStep = (step) => {
    const index = page.process.timelines.findIndex((timeline) => timeline.step === step);
    if (index < 0) return;
    showProcess(page.process, { index });
    document.getElementById("timeline").scrollIntoView();
  };
  showPage(commandOf(page), REPORT_SECTIONS, page, page.processes.length > 1 && chooser);
}
