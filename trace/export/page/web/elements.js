// Builds the page. Users' text enters it only here, as text nodes and attributes: never as markup.

// `what` is a tag with classes, as in "p.note". Children may be nested lists; empty ones are skipped.
function el(what, attributes, ...children) {
  const [tag, ...classes] = what.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) element[key] = value;
    else if (value != null) element.setAttribute(key, printable(value));
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity))
    if (child) element.append(child instanceof Node ? child : printable(child));
  return element;
}

const note = (...children) => el("p.note", null, children);
const heading = (text) => el("h3", null, text);
const button = (label, onclick, title) =>
  el("button", { onclick, "aria-label": title, title }, label);
const tools = (...children) => el("div.tools", null, children);
const columns = (...parts) =>
  el(
    "div.columns",
    null,
    parts.filter(Boolean).map((part) => el("div", null, part)),
  );
const tile = (label, value, detail) =>
  el(
    "div.tile",
    null,
    el("span.note", null, label),
    el("b", null, value),
    el("span.note", null, detail),
  );

// What stands between backquotes is a setting or a command.
const withCode = (text) =>
  text.split("`").map((part, i) => (i % 2 ? el("code", null, part) : part));
const empty = (text) => el("p.empty", null, withCode(text));

function choice(label, options, onchoose) {
  const onchange = (event) => onchoose(event.target.selectedIndex);
  return el(
    "select",
    { "aria-label": label, onchange },
    options.map((text) => el("option", null, text)),
  );
}

function searchBox(label, onsearch) {
  const oninput = (event) => onsearch(event.target.value.toLowerCase());
  return el("input", { type: "search", placeholder: label, "aria-label": label, oninput });
}

function meter(share) {
  const bar = el("i", { style: `width:${share ?? 0}%` });
  return [percent(share), el("span.meter", null, bar)];
}

// A paint is the name of a colour in the style sheet, and perhaps a pattern: "grey.hatched".
function painted(what, paint, style = "", title = null) {
  const [hue, pattern] = paint.split(".");
  const classes = `${what}.paint${pattern ? `.${pattern}` : ""}`;
  return el(classes, { style: `--paint:var(--${hue});${style}`, title });
}

const legend = (items) =>
  el(
    "div.legend",
    null,
    items.map(([label, paint, figure]) =>
      el(
        "span",
        null,
        painted("span.swatch", paint),
        label,
        figure && [" ", el("b", null, figure)],
      ),
    ),
  );

// Parts are [label, paint, size].
function stackedBar(parts, say) {
  const shown = parts.filter((part) => part[2] > 0);
  const total = shown.reduce((sum, part) => sum + part[2], 0);
  const figure = (size) => `${say(size)} (${percent(shareOf(size, total))})`;
  const pieces = shown.map(([label, paint, size]) =>
    painted("div", paint, `flex:${shareOf(size, total)}`, label),
  );
  return [
    el("div.stack", null, pieces),
    legend(shown.map(([label, paint, size]) => [label, paint, figure(size)])),
  ];
}

const colour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

// Calls `paint` once the element is on the page, and again when its width or the theme changes.
function keepPainted(element, paint) {
  let width = 0;
  element.classList.add("repaints");
  element.addEventListener("repaint", () => width && paint());
  new ResizeObserver(() => {
    if (width === element.clientWidth) return;
    width = element.clientWidth;
    requestAnimationFrame(() => element.clientWidth && paint());
  }).observe(element);
  return element;
}

// A cleared context that measures in CSS pixels.
function penOf(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11.5px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return pen;
}
