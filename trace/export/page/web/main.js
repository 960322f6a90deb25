// The frame that all pages share, and the start. The data are the parts of ../page.h.
function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  for (const element of document.querySelectorAll(".repaints"))
    element.dispatchEvent(new Event("repaint"));
}

// A fault in one section leaves the others.
function drawSection([id, title, draw], page) {
  const section = document.getElementById(id),
    head = title && el("h2", null, title);
  try {
    fill(section, head, draw(page));
  } catch (error) {
    fill(section, head, el("p.alert", null, `This section could not be drawn: ${error}`));
    console.error(error);
  }
}

// A section, if there are any.
const listedNotes = (notes) =>
  notes.length > 0 && [
    "notes",
    "Notes",
    () =>
      el(
        "ul",
        null,
        notes.map((text) => el("li", null, withCode(text))),
      ),
  ];

function showPage(title, sections, page, control) {
  const licence = document.getElementById("licence");
  const links = sections
    .filter(([, name]) => name)
    .map(([id, name]) => el("a", { href: `#${id}` }, name));
  const flip = () => setTheme(document.documentElement.dataset.theme !== "dark");
  document.title = printable(`${title} · gpushim`);
  document.body.append(
    el(
      "header",
      null,
      el("span.brand", null, "gpushim"),
      el("nav", null, links),
      control,
      button("◐", flip, "Light or dark"),
    ),
    el(
      "main",
      null,
      sections.map(([id, name]) => el(name ? "section" : "div", { id, "aria-label": name })),
    ),
    el(
      "footer",
      null,
      `Made by gpushim${page.run ? ` ${page.run.version}` : ""}. This file holds all that it shows, and uses no network.`,
      licence &&
        el(
          "details",
          null,
          el("summary", null, "Line charts by dygraphs"),
          el("pre", null, new Text(licence.text)),
        ),
    ),
  );
  for (const section of sections) drawSection(section, page);
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

addEventListener("DOMContentLoaded", () => {
  const parts = {},
    darkness = matchMedia("(prefers-color-scheme: dark)");
  for (const script of document.querySelectorAll("script[data-part]"))
    (parts[script.dataset.part] ??= []).push(JSON.parse(script.text));
  setTheme(darkness.matches);
  darkness.onchange = () => setTheme(darkness.matches);
  (parts.sweep ? showSweep : parts.diff ? showDiff : showReport)(parts);
});
