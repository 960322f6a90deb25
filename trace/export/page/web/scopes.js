// The tree of scopes or of stacks, as a flame graph and as a table that unfolds.
const SCOPE_PAINTS = {
  phase: "blue",
  module: "green",
  operator: "orange",
  autograd: "orange",
  frame: "sky",
  none: "grey",
};
const FLAME_ROW = 22;

// Figures are for a mean step, if any step was wholly traced.
function plantTree({ scopes }) {
  const perStep = scopes[0].per_step.steps > 0;
  const root = {
    name: "all",
    kind: "none",
    children: [],
    figures: {},
    depth: -1,
    perStep,
    open: true,
  };
  const nodes = scopes.map((row) => ({
    ...row,
    figures: perStep ? row.per_step : row,
    children: [],
  }));
  for (const node of nodes) {
    node.above = nodes[node.parent] ?? root;
    node.above.children.push(node);
  }
  root.figures.gpu_ns = root.children.reduce((sum, node) => sum + node.figures.gpu_ns, 0) || null;
  return root;
}

// Threads overlap, so what is in a scope can take more host time than the scope.
function measureFlame(node, key) {
  const inner = node.children.reduce((sum, child) => sum + measureFlame(child, key), 0);
  return (node.width = Math.max(node.figures[key] ?? 0, inner));
}

function flameGraph(root, key) {
  const box = el("div.flame", { role: "group", "aria-label": "Flame graph" });
  function show(focus, focused) {
    const frames = [];
    let rows = 0;
    const add = (node, left, width) => {
      const label = joined(
        shortName(node.name),
        node.figures[key] != null && time(node.figures[key]),
      );
      const style =
        `--paint:var(--${SCOPE_PAINTS[node.kind] ?? "purple"});` +
        `left:${left}%;width:${width}%;top:${(node.depth + 1) * FLAME_ROW}px`;
      const onclick = () => show(node, true);
      frames.push(
        el(
          "button",
          { style, title: label, onclick, tabindex: node.depth > focus.depth + 1 ? -1 : null },
          width > 2 && label,
        ),
      );
      rows = Math.max(rows, node.depth + 2);
    };
    const addAll = (node, left) => {
      const width = shareOf(node.width, focus.width);
      if (width >= 0.2) add(node, left, width);
      for (const child of width >= 0.2 ? node.children : []) left += addAll(child, left);
      return width;
    };
    const above = [];
    for (let node = focus.above; node; node = node.above) above.unshift(node);
    for (const node of above) add(node, 0, 100);
    addAll(focus, 0);
    fill(box, frames).style.height = `${rows * FLAME_ROW}px`;
    if (focused) frames[above.length].focus({ preventScroll: true });
  }
  if (!measureFlame(root, key)) return empty("None of this time was recorded.");
  show(root);
  return [box, note("Width is time. Choose a box to zoom in, and one above it to zoom out.")];
}

function treeTable(root) {
  const body = el("tbody");
  const weight = (node) => (root.figures.gpu_ns ? node.figures.gpu_ns : node.figures.host_ns);
  const heaviest = (node) => node.children.toSorted((a, b) => weight(b) - weight(a));
  const label = (name, node) => {
    const style = `margin-left:${Math.min(node.depth, 24) * 14 + (node.children.length ? 0 : 14)}px`;
    const text = joined(name, node.class !== name && node.class);
    if (!node.children.length) return el("span.name", { style, title: name }, text);
    const onclick = () => {
      node.open = !node.open;
      show();
      node.twig.focus();
    };
    return (node.twig = el(
      "button.name.twig",
      { style, onclick, title: name, "aria-expanded": Boolean(node.open) },
      text,
    ));
  };
  const figure = (title, key, say) => numberColumn(title, (node) => node.figures[key], say);
  const kinds = [
    { ...nameColumn(root.perStep ? "Scope, in a mean step" : "Scope"), say: label },
    numberColumn(
      "Share of GPU time",
      (node) => shareOf(node.figures.gpu_ns, root.figures.gpu_ns),
      meter,
    ),
    figure("GPU", "gpu_ns", time),
    figure("GPU, own", "self_gpu_ns", time),
    figure("Host", "host_ns", time),
    figure("Calls", "calls", count),
  ];
  const rowsUnder = (node) =>
    node.open ? heaviest(node).map((child) => [tableRow(kinds, child), rowsUnder(child)]) : [];
  const show = () => fill(body, rowsUnder(root));
  for (let node = heaviest(root)[0], rows = root.children.length; node; node = heaviest(node)[0])
    node.open = (rows += node.children.length) <= 16;
  show();
  const heads = kinds.map((column) => el(cellOf("th", column), { scope: "col" }, column.label));
  return el(
    "div.scroll",
    { style: "max-height:480px" },
    el("table", null, el("thead", null, el("tr", null, heads)), body),
  );
}

function scopesSection({ tree, stacks }) {
  const advice =
    "`GPUSHIM_RECORD=+ops` records PyTorch's modules and operators, `+stacks` call stacks, and `nvtx` the job's own ranges.";
  const has = (part, kinds) => part?.scopes.some((row) => !kinds.includes(row.kind));
  const views = [
    [tree, "scope", has(tree, ["none"])],
    [stacks, "call stack", has(stacks, ["none", "phase"])],
  ]
    .filter(([, , any]) => any)
    .flatMap(([part, by]) =>
      [
        ["gpu_ns", "GPU"],
        ["host_ns", "Host"],
      ]
        .filter(([key]) => part.scopes.some((row) => row[key]))
        .map(([key, whose]) => ({ part, key, label: `${whose} time by ${by}` })),
    );
  if (!views.length) return empty(`No scope was recorded. ${advice}`);
  const box = el("div");
  function show(index) {
    const { part, key } = views[index],
      root = plantTree(part),
      [pruned] = part.pruned;
    fill(
      box,
      flameGraph(root, key),
      treeTable(root),
      pruned &&
        note(
          withCode(
            `The ${count(pruned)} lightest scopes are left out, and count in those above them; \`gpushim tree\` has all.`,
          ),
        ),
      leftOut(part, "scopes", "scope", "tree"),
    );
  }
  show(0);
  const hasOperators = tree.scopes.some((row) => row.kind === "operator");
  return [
    tools(
      choice(
        "What the flame graph shows",
        views.map((view) => view.label),
        show,
      ),
    ),
    box,
    !hasOperators && note(withCode(advice)),
  ];
}
