// Numbers and names as people read them. What is unknown is a dash.
const UNKNOWN = "–";

function scaled(number, units) {
  if (number == null) return UNKNOWN;
  let size = Math.abs(number),
    at = 0;
  for (; units[at][1] && size >= 999.5; at++) size /= units[at][1];
  const decimals = at === 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
  return `${number < 0 ? "−" : ""}${size.toFixed(decimals)} ${units[at][0]}`;
}

const time = (ns) =>
  scaled(ns, [["ns", 1000], ["µs", 1000], ["ms", 1000], ["s", 60], ["min", 60], ["h", 24], ["d"]]);
const bytes = (size) =>
  scaled(size, [["B", 1024], ["KiB", 1024], ["MiB", 1024], ["GiB", 1024], ["TiB"]]);
const estimate = (ns, { estimated }) => (estimated ? "≈" : "") + time(ns);
const countFormat = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });
const count = (number) => (number == null ? UNKNOWN : countFormat.format(number));
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (value) => (value == null ? UNKNOWN : `${value.toFixed(1)}%`);
const shareOf = (part, whole) => (part == null || !whole ? null : (100 * part) / whole);
const signed = (say, value) =>
  value == null ? UNKNOWN : (value < 0 ? "−" : "+") + say(Math.abs(value));
const spaced = (key) => key?.replaceAll("_", " ") ?? UNKNOWN;
const joined = (...parts) => parts.filter(Boolean).join(" · ");
const rankName = (rank) => (rank == null ? "unknown rank" : `rank ${rank}`);
const clipped = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

// Controls, and characters that hide or reorder their neighbours, are spelled out.
function printable(text) {
  return String(text).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) => {
    const code = character.codePointAt(0).toString(16);
    return code.length <= 2 ? `\\x${code.padStart(2, "0")}` : `\\u${code.padStart(4, "0")}`;
  });
}

// Without the words that most of PyTorch's kernels share.
function shortName(name) {
  return (
    name?.replace(/^void |\b(at::native|at|c10|std)::|\(anonymous namespace\)::/g, "") ||
    "(no name)"
  );
}
