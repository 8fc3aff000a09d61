// Everything beside the radiograph. Only fragments that the server has escaped are set as HTML.
import * as sketch from "./sketch.js";
import { checkAt, current, objectAt, state, target } from "./state.js";

export const KIND_KEYS = {
  "direct restoration": ["Filling", "F"],
  "indirect restoration": ["Crown", "C"],
  "root canal therapy": ["Root canal", "E"],
  implant: ["Implant", "I"],
  pontic: ["Pontic", "P"],
  caries: ["Caries", "K"],
};
const GROUPS = { flagged: "Needs review", outside: "Outside scope", failed: "Failed", clear: "Not flagged", reviewed: "Reviewed" };
const MOST_LISTED = 300;

export const control = (command) => document.querySelector(`[data-do=${command}]`);

export function html(name, properties, ...children) {
  const { dataset, ...rest } = properties;
  const element = Object.assign(document.createElement(name), rest);
  Object.assign(element.dataset, dataset);
  element.append(...children);
  return element;
}

export function say(text, refused = false) {
  byId("message").textContent = text;
  byId("message").classList.toggle("refused", refused);
}

export function showPosition(id) {
  const position = state.queue.findIndex((entry) => entry.id === id);
  byId("position").textContent = `${position + 1} of ${state.queue.length}`;
  byId("name").textContent = state.queue[position]?.name ?? "";
}

export function showProgress({ toReview: [count, which], reviewed, behind, fault }) {
  const tables = fault ? `The tables are not up to date: ${fault}` : behind ? "Updating the tables…" : "All saved";
  byId("progress").textContent = `${count} to review · ${reviewed} reviewed · ${tables}`;
  byId("progress").title = which;
}

export function showChart() {
  const { chart } = state;
  showPosition(chart.id);
  Object.assign(byId("badge"), { className: `badge ${chart.group}`, textContent: chart.badge });
  for (const part of ["odontogram", "checks", "summary"]) byId(part).innerHTML = chart.html[part] ?? "";
  byId("notation").textContent = `${chart.notation} notation.`;
  document.body.classList.toggle("palmer", chart.notation === "Palmer");
  byId("declined").hidden = !chart.outOfScope;
  byId("reason").textContent = chart.outOfScope;
  for (const part of [byId("tools"), byId("assessed"), ...["swapSides", "swapJaws", "setAside"].map(control)]) {
    part.hidden = Boolean(chart.outOfScope);
  }
  const boxes = chart.kinds.map(({ name, assessed }) =>
    html("label", {}, html("input", { type: "checkbox", checked: assessed, dataset: { assess: name } }), ` ${name}`),
  );
  byId("assessed").replaceChildren(byId("assessed").firstElementChild, ...boxes);
  const possible = {
    undo: chart.canUndo,
    redo: chart.canRedo,
    revert: chart.hasCorrection,
    reopen: chart.group === "reviewed",
    nextDoubt: chart.checks.length,
  };
  for (const [command, is] of Object.entries(possible)) control(command).disabled = !is;
}

function heading(item, check) {
  const { selected, chart } = state;
  if (selected.length > 1) return `Teeth ${selected.map((key) => chart.labels[key] ?? "?").join(", ")}`;
  if (item) return item.number && item.role === "tooth" ? `Tooth ${item.title}` : item.title;
  if (check) return check.title;
  if (!current()) return "Select a tooth";
  return `Tooth ${chart.labels[current()]}: ${chart.notFound.includes(current()) ? "not found" : "not assessed"}`;
}

function kindButton({ name, usual }, holder) {
  const [words, key] = KIND_KEYS[usual] ?? [name];
  const carried = (item) => item.on === holder.key || (holder.number && item.teeth.includes(holder.number));
  const there = holder && state.chart.objects.some((item) => item.name === name && (item === holder || carried(item)));
  const properties = { title: name, ariaPressed: String(Boolean(there)), dataset: { kind: name } };
  const button = html("button", properties, words, ...(key ? [" ", html("kbd", {}, key)] : []));
  button.hidden = holder?.role !== "tooth" && !there && !["implant", "pontic"].includes(usual);
  return button;
}

export function showSelection() {
  const [item, check, subject] = [objectAt(current()), checkAt(current()), objectAt(target())];
  const holder = objectAt(subject?.on) || subject;
  const drawing = sketch.isActive();
  light(document.querySelector("aside"), [...state.selected, ...(check?.keys ?? []), ...(item ? [item.key, ...item.teeth] : [])]);
  byId("selection").textContent = drawing && !current() ? "A new tooth" : heading(item, check);
  byId("advice").textContent = drawing
    ? "Click to add a point, drag to move one. Delete drops it."
    : (check?.text ?? (current() ? "" : "Click one, use the arrow keys, or press Space for the next doubt."));
  byId("advice").hidden = !byId("advice").textContent;
  byId("verdicts").hidden = drawing || !check;
  byId("numbering").hidden = byId("kinds").hidden = drawing || !target() || check?.general;
  byId("shaping").hidden = drawing;
  byId("sketching").hidden = !drawing;
  control("accept").hidden = !check?.offer;
  control("accept").firstChild.textContent = check?.offer ?? "";
  control("exchange").hidden = !state.clash;
  control("missing").hidden = Boolean(subject);
  control("missing").firstChild.textContent = state.chart.notFound.includes(target()) ? "Not assessed" : "Not found";
  for (const part of [control("shiftLeft"), control("shiftRight")]) part.hidden = !holder?.number;
  for (const part of ["points", "redraw", "remove"].map(control)) part.hidden = !item;
  byId("number").hidden = !subject;
  byId("kinds").replaceChildren(...state.chart.kinds.map((kind) => kindButton(kind, holder)));
}

export function showList() {
  const found = search(state.queue, (entry) => entry.name, byId("search").value);
  const here = Math.max(0, found.findIndex((entry) => entry.id === state.chart?.id) - 5);
  const start = Math.min(here, Math.max(0, found.length - MOST_LISTED));
  const rows = found.slice(start, start + MOST_LISTED).map(({ id, name, group, cause }) => {
    const badge = html("span", { className: `badge ${group}` }, GROUPS[group]);
    const words = html("bdi", {}, cause ? `${name}: ${cause}` : name);
    return html("li", {}, html("button", { disabled: !id, dataset: { open: id } }, words, badge));
  });
  const rest = found.length - rows.length;
  const note = rest ? `${rest} more. Type part of a name to find one.` : rows.length ? "" : "No file has that name.";
  byId("found").replaceChildren(...rows, html("li", { className: "remark" }, note));
}
