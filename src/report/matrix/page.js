"use strict";

const PAGE_SIZE = 50;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const form = byId("filters");
const fields = [...form.querySelectorAll("[name]")];

// Strings only ever become text nodes, so no name from the tree can be markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const number = new Intl.NumberFormat("en").format;
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const searchable = (text) => text.toLowerCase().replaceAll("×", "x");
const heat = (claimed, total) => `heat${claimed === total ? 4 : Math.ceil((3 * claimed) / total)}`;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    (groups.get(key) ?? groups.set(key, []).get(key)).push(item);
  }
  return groups;
}

const columns = data.columns.map((column, index) => ({ ...column, index }));
const cases = data.rows.flatMap((row) =>
  row.parts.flatMap(({ bundle, cases }) =>
    cases.map(([id, shapes, footprint, level, failing, ...allowed]) =>
      ({ row, bundle, id, shapes, footprint, failing, allowed, level: data.levels[level] }))));

const models = data.models.map(({ name, uses }) => ({ name, uses: new Map(uses) }));
const useIn = (model, one) => model.uses.get(one.id ? `${one.bundle}#${one.id}` : one.bundle);
const usesOf = (one) => models.filter((model) => useIn(model, one)).map((model) => `${model.name}: ${useIn(model, one)}`);
const isVerified = (one) => one.level === "full";
// Colour is for verified claims alone, and hatching shows that there are others.
const shade = (claimed, verified, total) => `${heat(verified, total)}${verified < claimed ? " unverified" : ""}`;

function textOf(one) {
  const { operation, layout, type } = one.row;
  return (one.text ??= searchable(`${operation} ${layout} ${type} ${one.bundle}#${one.id} ${one.shapes} ${usesOf(one).join(" ")}`));
}

// What the filters leave: the columns, each footprint within those, and the cases.
function select(filter) {
  const fits = (name, value) => !filter[name] || filter[name] === value;
  const isShown = columns.map((column) => fits("engine", column.engine) && fits("target", column.target));
  const footprints = data.footprints.map((footprint) => footprint.filter((index) => isShown[index]));
  const words = searchable(filter.q).split(/\s+/).filter(Boolean);
  const statesOf = (one) => [
    footprints[one.footprint].length + footprints[one.failing].length ? "claimed" : "no claim",
    footprints[one.failing].length && "known failure",
    one.allowed.some(([, footprint]) => footprints[footprint].length) && "with an allowance",
  ];
  const model = models.find((each) => each.name === filter.model);
  const isWanted = (one) => (!model || useIn(model, one)) &&
    fits("family", one.row.family) && fits("layout", one.row.layout) && fits("type", one.row.type) &&
    fits("level", one.level) && (!filter.claims || statesOf(one).includes(filter.claims)) &&
    words.every((word) => textOf(one).includes(word));
  return { columns: columns.filter((column) => isShown[column.index]), footprints, cases: cases.filter(isWanted),
    models: model ? [model] : models };
}

// `which` is "footprint" for the claims that are meant to hold, or "failing".
function claimsByColumn(view, someCases, which) {
  const counts = new Uint32Array(columns.length);
  for (const [footprint, alike] of groupBy(someCases, (one) => one[which])) {
    for (const index of view.footprints[footprint]) counts[index] += alike.length;
  }
  return counts;
}

function heatCell(filter, column, [claimed, atFull, failing], total, isFirst) {
  const verified = column.isDescribed ? 0 : atFull;
  const percent = claimed === total ? 100 : Math.min(Math.max(Math.round((100 * claimed) / total), 1), 99);
  const share = claimed ? `${number(claimed)} of ${counted(total, "case")} claimed` : "no claim";
  const bugs = `${counted(failing, "known failure")}, and ${number(claimed)} of ${counted(total, "case")} claimed without one`;
  const depth = verified < claimed ? `; ${number(claimed - verified)} of them not verified` : "";
  const title = `${Object.values(filter)}, ${column.engine} on ${column.target}: ${failing ? bugs : share}${depth}`;
  const onclick = () => narrowTo({ ...filter, engine: column.engine, target: column.target });
  const label = claimed === 0 ? "·" : verified === total ? "✓" : String(percent);
  return element("td", { className: `${failing ? "failing" : shade(claimed, verified, total)}${isFirst ? " first" : ""}` },
    element("button", { title, ariaLabel: title, onclick }, failing ? `${claimed ? label : ""}!` : label));
}

// Each group has a name, which is a value of the filter `field`, and its cases.
function drawOverview(table, heading, field, groups, view) {
  const engines = groupBy(view.columns, (column) => column.engine);
  const isFirst = (column) => engines.get(column.engine)[0] === column;
  const head = element("thead", {},
    element("tr", {}, element("th", { className: "op", rowSpan: 2 }, heading),
      ...[...engines].map(([engine, its]) => element("th", { className: "engine first", colSpan: its.length }, engine))),
    element("tr", {}, ...view.columns.map((column) =>
      element("th", { className: isFirst(column) ? "target first" : "target" }, element("span", {}, column.target)))));
  const body = element("tbody", {}, ...groups.map(([name, its]) => {
    const counts = [[its, "footprint"], [its.filter(isVerified), "footprint"], [its, "failing"]]
      .map(([some, which]) => claimsByColumn(view, some, which));
    const filter = { [field]: name };
    const button = element("button", { onclick: () => narrowTo(filter) }, name, " ", element("small", {}, number(its.length)));
    return element("tr", {}, element("th", { className: "op", scope: "row" }, button),
      ...view.columns.map((column) =>
        heatCell(filter, column, counts.map((each) => each[column.index]), its.length, isFirst(column))));
  }));
  table.replaceChildren(head, body);
}

// Long lists are drawn a page at a time, which keeps the page quick whatever the size of the tree.
function appendPaged(parent, items, noun, draw, start = 0) {
  const end = Math.min(start + PAGE_SIZE, items.length);
  for (let index = start; index < end; ++index) parent.append(...draw(items[index], items[index - 1]));
  if (end < items.length) {
    const more = element("button", { className: "more" }, `Show more (${counted(items.length - end, noun)} left)`);
    more.onclick = () => {
      more.remove();
      appendPaged(parent, items, noun, draw, end);
    };
    parent.append(more);
  }
}

function drawCase(view, one, previous) {
  const linesFor = (footprint, ...marks) =>
    [...groupBy(view.footprints[footprint].map((index) => columns[index]), (column) => column.engine)].map(([engine, its]) =>
      element("div", {}, ...marks.map(([kind, text]) => element("span", { className: `chip ${kind}` }, text)),
        element("b", {}, engine), ` ${its.map((column) => column.target).join(", ")}`));
  const claims = [...linesFor(one.footprint), ...linesFor(one.failing, ["failing", "known failure"]),
    ...one.allowed.flatMap(([name, footprint]) => linesFor(footprint, ["allowed", `allowing ${name}`]))];
  const line = element("div", { className: "case" },
    element("code", {}, one.id || one.bundle.split("/").pop()), element("span", {}, one.shapes),
    element("span", { className: "level" }, one.level),
    claims.length ? element("div", {}, ...claims) : element("span", { className: "none" }, "no claim"),
    ...usesOf(one).map((use) => element("span", { className: "uses" }, use)));
  return one.bundle === previous?.bundle ? [line] : [element("h3", {}, one.bundle), line];
}

// For each engine, how many of the cases it is claimed for on any target in view.
function engineChips(view, its) {
  const countsOf = (some, counting) => {
    const counts = new Map();
    for (const [footprint, alike] of groupBy(some, (one) => one.footprint)) {
      for (const engine of new Set(view.footprints[footprint].map((index) => columns[index]).filter(counting).map((column) => column.engine))) {
        counts.set(engine, (counts.get(engine) ?? 0) + alike.length);
      }
    }
    return counts;
  };
  const counts = countsOf(its, () => true);
  const verified = countsOf(its.filter(isVerified), (column) => !column.isDescribed);
  const chips = [...counts.keys()].sort().map((engine) => {
    const share = counts.get(engine) < its.length ? ` ${number(counts.get(engine))} of ${number(its.length)}` : "";
    return element("span", { className: `chip ${shade(counts.get(engine), verified.get(engine) ?? 0, its.length)}` }, engine + share);
  });
  const failing = its.filter((one) => view.footprints[one.failing].length).length;
  if (failing) chips.push(element("span", { className: "chip failing" }, counted(failing, "known failure")));
  const allowed = its.flatMap((one) => one.allowed).filter(([, footprint]) => view.footprints[footprint].length);
  for (const name of new Set(allowed.map(([name]) => name))) {
    chips.push(element("span", { className: "chip allowed" }, `allowing ${name}`));
  }
  return chips.length ? chips : [element("span", { className: "chip heat0" }, "no claim")];
}

function drawRow(view, row, its, isOpen) {
  const traits = [row.layout, row.type, row.scenario, counted(its.length, "case")].join(" · ");
  const list = element("div", { className: "cases" });
  const fill = () => list.hasChildNodes() || appendPaged(list, its, "case", (one, previous) => drawCase(view, one, previous));
  const summary = element("summary", {}, element("b", {}, row.operation),
    element("span", { className: "traits" }, traits), ...engineChips(view, its));
  if (isOpen) fill();
  return element("details", { open: isOpen, ontoggle: fill }, summary, list);
}

function draw() {
  const view = select(Object.fromEntries(fields.map((field) => [field.name, field.value])));
  const [holding, failing] = ["footprint", "failing"].map((which) =>
    view.cases.reduce((sum, one) => sum + view.footprints[one[which]].length, 0));
  const bugs = failing ? `, ${number(failing)} of them known to fail` : "";
  const total = view.cases.length < cases.length ? `${number(view.cases.length)} of ` : "";
  byId("summary").textContent = view.cases.length
    ? `${total}${counted(cases.length, "case")}, with ${counted(holding + failing, "claim")}${bugs}`
    : "No case matches these filters.";
  byId("results").hidden = !view.cases.length;
  fields.forEach((field) => field.classList.toggle("set", Boolean(field.value)));
  const byModel = view.models.map((model) => [model.name, view.cases.filter((one) => useIn(model, one))]).filter(([, its]) => its.length);
  byId("models").hidden = !byModel.length;
  if (byModel.length) drawOverview(byId("by-model"), "Model and cases", "model", byModel, view);
  const families = [...groupBy(view.cases, (one) => one.row.family)].sort(([a], [b]) => (a < b ? -1 : 1));
  drawOverview(byId("overview"), "Operation and cases", "family", families, view);
  const rows = [...groupBy(view.cases, (one) => one.row)];
  byId("rows").replaceChildren();
  appendPaged(byId("rows"), rows, "row", ([row, its]) => [drawRow(view, row, its, rows.length <= 3)]);
}

// The filters live in the address, so that a view can be linked to and Back undoes a click.
const address = () => `#${new URLSearchParams(fields.filter((f) => f.value).map((f) => [f.name, f.value]))}`;

function narrowTo(values) {
  for (const [name, value] of Object.entries(values)) form.elements[name].value = value;
  history.pushState(null, "", address());
  draw();
  byId("summary").scrollIntoView({ block: "nearest" });
}

function followAddress() {
  const values = new URLSearchParams(location.hash.slice(1));
  fields.forEach((field) => (field.value = values.get(field.name) ?? ""));
  draw();
}

function offer(name, values) {
  form.elements[name].append(new Option("All", ""), ...values.map((value) => new Option(value, value)));
}

const distinct = (items, name) => [...new Set(items.map((item) => item[name]))].sort();
["family", "layout", "type"].forEach((name) => offer(name, distinct(data.rows, name)));
["engine", "target"].forEach((name) => offer(name, distinct(columns, name)));
offer("level", data.levels);
offer("model", models.map((model) => model.name));
form.elements.model.parentElement.hidden = !models.length;
offer("claims", ["claimed", "known failure", "with an allowance", "no claim"]);
if (data.leftOut.length) {
  Object.assign(byId("left-out"), { hidden: false, textContent: `Left out, since they do not load: ${data.leftOut.join(", ")}` });
}
form.onsubmit = (event) => event.preventDefault();
form.oninput = () => {
  draw();
  history.replaceState(null, "", address());
};
byId("clear").onclick = () => narrowTo(Object.fromEntries(fields.map((field) => [field.name, ""])));
window.onpopstate = followAddress;
followAddress();
