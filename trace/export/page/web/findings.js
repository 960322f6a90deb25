// What to fix.
function savingOf(finding) {
  const lead = finding.saving_is === "estimate" ? "about" : "up to";
  if (finding.saving_bytes != null) return `${lead} ${bytes(finding.saving_bytes)} in 10,000 steps`;
  const span = finding.per_step ? ["a", finding.stage, "step"].filter(Boolean).join(" ") : "in all";
  const whole =
    finding.step_ns != null
      ? `, of ${time(finding.step_ns)} ${finding.traced ? "traced" : "untraced"}`
      : "";
  return `${lead} ${time(finding.saving_ns)} ${span}${whole}`;
}

function placeOf({ place }) {
  const parts = [
    place.line,
    place.module,
    place.operator,
    place.label,
    place.name && shortName(place.name),
    place.phase,
  ];
  const named = parts
    .filter(Boolean)
    .map((part, i) => [i > 0 && " · ", el("code", null, clipped(part, 160))]);
  return [
    named.length > 0 &&
      el(
        "p",
        null,
        el("b", null, "Where: "),
        named,
        place.share_percent != null && ` (${percent(place.share_percent)} of it)`,
      ),
    place.needs_record &&
      note(withCode(`\`GPUSHIM_RECORD=${place.needs_record}\` names the line.`)),
  ];
}

function linkOf(finding, { processes, showPlace }) {
  const { step } = finding.seen,
    place = findPlace(processes, finding);
  if (place)
    return el(
      "a",
      { href: "#timeline", onclick: () => showPlace(place) },
      `Show ${step == null ? "it" : `step ${step}`} in the timeline →`,
    );
  if (finding.saving_bytes != null) return el("a", { href: "#memory" }, "Show memory over time →");
  return step != null && note(`Seen in step ${step}, of which this page has no timeline.`);
}

function findingCard(finding, page) {
  const share = finding.share_percent,
    several = page.run.processes > 1;
  return el(
    "article.finding",
    null,
    el(
      "div.saving",
      null,
      el("b", null, share == null ? UNKNOWN : `${Math.round(share)}%`),
      el(
        "span.note",
        null,
        finding.saving_bytes != null ? "of memory" : finding.per_step ? "of a step" : "of the time",
      ),
    ),
    el(
      "div",
      null,
      el(
        "h3",
        null,
        finding.title,
        " ",
        el("span.chip.soft", null, joined(finding.id, finding.stage)),
      ),
      el(
        "p.soft",
        null,
        `Could save ${savingOf(finding)}.`,
        several &&
          ` In ${finding.processes} of ${page.run.processes} ranks; the figures are of ${rankName(finding.rank)}.`,
      ),
      el("p", null, finding.explanation),
      placeOf(finding),
      el("p", null, el("b", null, "What to do: "), withCode(finding.advice)),
      linkOf(finding, page),
    ),
  );
}

function findingsSection(page) {
  const { findings, not_judged } = page.findings;
  const reasons = [...new Set(not_judged.map((rule) => rule.reason))];
  const idsOf = (reason) =>
    not_judged
      .filter((rule) => rule.reason === reason)
      .map((rule) => rule.id)
      .join(", ");
  return [
    findings.length
      ? findings.map((finding) => findingCard(finding, page))
      : empty("Nothing was found by the rules that could be tried."),
    leftOut(page.findings, "findings", "finding", "findings"),
    reasons.length > 0 &&
      el(
        "details.note",
        { open: findings.length ? null : "" },
        el("summary", null, `Too little evidence for ${counted(not_judged.length, "rule")}`),
        reasons.map((reason) => el("p", null, `${idsOf(reason)}: ${reason}.`)),
      ),
  ];
}
