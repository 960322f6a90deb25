// A table that sorts by any column, searches its first, and shows more rows when asked.

// A column is { label, value(row), say(value, row), kind }. Without `say`, it holds text.
const numberColumn = (label, key, say) => ({
  label,
  say,
  value: typeof key === "string" ? (row) => row[key] : key,
});
const textColumn = (label, value, say = (text) => text ?? UNKNOWN) => ({
  label,
  value,
  say,
  kind: "text",
});

function nameColumn(label, value = (row) => row.name) {
  const say = (name) => {
    const onclick = ({ currentTarget: own }) =>
      fill(own, own.classList.toggle("whole") ? name : shortName(name));
    return el("button.name", { onclick, title: name }, shortName(name));
  };
  return { label, value, say, kind: "wide" };
}

const cellOf = (tag, column) => (column.kind ? `${tag}.${column.kind}` : tag);

function tableRow(kinds, row) {
  return el(
    "tr",
    null,
    kinds.map((column) => el(cellOf("td", column), null, column.say(column.value(row), row))),
  );
}

// What is unknown comes last, in either direction.
function sortedBy(rows, column, direction) {
  const key = column.kind === "wide" ? (row) => shortName(column.value(row)) : column.value;
  return rows
    .map((row) => [key(row), row])
    .sort(([a], [b]) => (a == null) - (b == null) || direction * ((a > b) - (a < b)))
    .map(([, row]) => row);
}

function table(kinds, given, { search, first = 12 } = {}) {
  let rows = given,
    wanted = "",
    most = first;
  const body = el("tbody"),
    status = el("span.note", { role: "status" });
  const more = button("Show more", () => {
    most *= 4;
    show();
  });

  function show() {
    const found = rows.filter(
      (row) => !wanted || kinds[0].value(row)?.toLowerCase().includes(wanted),
    );
    fill(
      body,
      found.slice(0, most).map((row) => tableRow(kinds, row)),
    );
    more.hidden = found.length <= most;
    fill(
      status,
      (search || !more.hidden) && `${count(body.children.length)} of ${count(found.length)} shown`,
    );
  }

  function sort(column, head) {
    const was = head.getAttribute("aria-sort");
    const rising = was ? was === "descending" : Boolean(column.kind);
    for (const other of heads) other.removeAttribute("aria-sort");
    head.setAttribute("aria-sort", rising ? "ascending" : "descending");
    rows = sortedBy(given, column, rising ? 1 : -1);
    show();
  }

  const heads = kinds.map((column, i) =>
    el(
      cellOf("th", column),
      { scope: "col" },
      button(column.label, () => sort(column, heads[i])),
    ),
  );
  show();
  return [
    search &&
      tools(
        searchBox(search, (text) => {
          wanted = text;
          show();
        }),
      ),
    el("div.scroll", null, el("table", null, el("thead", null, el("tr", null, heads)), body)),
    (search || given.length > first) && tools(more, status),
  ];
}

// Says so if the writer cut the list `key` of `part` short.
function leftOut(part, key, noun, command) {
  const number = part[`${key}_left_out`];
  return (
    number &&
    note(
      withCode(
        `${counted(number, `more ${noun}`)} did not fit the page; \`gpushim ${command}\` has all.`,
      ),
    )
  );
}
