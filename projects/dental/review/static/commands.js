// What keys and buttons do. The server makes and saves every change, and answers with the whole case.
import { ask, pictureOf } from "./api.js";
import * as panel from "./panel.js";
import * as sketch from "./sketch.js";
import { boxAt, checkAt, current, nearest, objectAt, state, stops, target } from "./state.js";
import * as viewer from "./viewer.js";

let finishSketch = null;

export function select(...keys) {
  [state.selected, state.clash] = [keys.filter(Boolean).map((key) => objectAt(key)?.number ?? key), null];
  viewer.choose(state.selected);
  panel.showSelection();
}

async function show(chart, selected) {
  const picture = await pictureOf(chart);
  const moved = chart.id !== state.chart?.id || chart.pose !== state.chart.pose;
  if (!moved) chart.jaws = state.chart.jaws;
  state.chart = chart;
  sketch.end();
  const entry = state.queue.find(({ id }) => id === chart.id);
  if (entry) entry.group = chart.group;
  viewer.show(chart, picture);
  panel.showChart();
  select(selected);
  if (moved) viewer.frame();
}

export async function loadQueue() {
  state.queue = (await ask("cases")).map(([id, name, group, cause]) => ({ id, name, group, cause }));
}

// The next one that can be opened, going round.
function following(step, wanted = () => true) {
  const here = state.queue.findIndex(({ id }) => `#${id}` === location.hash);
  const around = [...state.queue.slice(here + 1), ...state.queue.slice(0, Math.max(here, 0))];
  return (step > 0 ? around : around.reverse()).find((entry) => entry.id && wanted(entry));
}
export const nextToDo = () => following(1, ({ group }) => group !== "reviewed");

export async function open(entry) {
  if (!entry) return;
  history.replaceState(null, "", `#${entry.id}`);
  panel.showPosition(entry.id);
  pictureOf(entry);
  const chart = await ask(`cases/${entry.id}`).catch((error) => {
    document.body.classList.add("broken");
    state.chart = null;
    throw error;
  });
  await show(chart);
  document.body.classList.remove("broken");
  document.querySelector("aside").scrollTop = 0;
  const count = chart.checks.length;
  panel.say(count ? `${count} to check. Space goes to the first.` : "");
  const next = nextToDo();
  if (next) pictureOf(next);
}

// Shows what another tab, or another run of the model, has made of the open case.
export async function refresh() {
  const chart = state.chart && (await ask(`cases/${state.chart.id}`));
  if (chart && chart.revision !== state.chart.revision) await show(chart);
}

export async function act(action, details = {}) {
  try {
    const { id, revision } = state.chart;
    const chart = await ask(`cases/${id}`, { revision, action, ...details });
    await show(chart, chart.selected);
    panel.say(chart.message);
  } catch (error) {
    if (error.outdated) await refresh();
    throw error;
  }
}

function needed(key) {
  if (!key) throw new Error("Select a tooth first.");
  return key;
}

export function visit(key) {
  const check = checkAt(key);
  select(key);
  if (check?.general) viewer.frame(state.chart.window);
  else if (boxAt(key)) viewer.zoomTo(boxAt(key), objectAt(key)?.role === "tooth" ? 1.4 : 1);
  byId("tools").scrollIntoView({ block: "nearest" });
}

function visitCheck(position) {
  const { checks } = state.chart;
  if (checks[position]) {
    visit(checks[position].key);
    return panel.say(`Doubt ${position + 1} of ${checks.length}.`);
  }
  select();
  viewer.frame();
  panel.say(`${checks.length || "None"} left to check. Look over the whole chart; R marks it as reviewed.`);
}

const checkPosition = () => state.chart.checks.indexOf(checkAt(current()));

// Settles the selected doubt, and goes to the one that takes its place.
async function settle(action) {
  const position = checkPosition();
  if (position < 0) return action === "accept" ? panel.say("Nothing is suggested here.") : undefined;
  await act(action, { key: checkAt(current()).key });
  if (action === "dismiss") visitCheck(position % (state.chart.checks.length || 1));
  else if (objectAt(current())?.name === "tooth") askForNumber();
}

function walk(step, extend) {
  const here = objectAt(objectAt(target())?.on) || objectAt(target());
  const key = here ? (here.number ?? here.key) : target();
  const row = [true, false].map(stops).find((jaw) => jaw.some((stop) => stop.key === key));
  const next = row ? row[row.findIndex((stop) => stop.key === key) + step] : [...stops(true), ...stops(false)].at(step > 0 ? 0 : -1);
  if (!next) return;
  const shrinks = state.selected.at(-2) === next.key;
  select(...(!extend ? [next.key] : shrinks ? state.selected.slice(0, -1) : [...state.selected, next.key]));
  viewer.bringIntoView(next.box);
}

function crossTo(upper) {
  const next = nearest(stops(upper), viewer.middle(boxAt(current()) ?? state.chart.window));
  if (!next) return;
  select(next.key);
  viewer.bringIntoView(next.box);
}

export function extendTo(clicked) {
  const key = objectAt(objectAt(clicked)?.on ?? clicked)?.number ?? clicked;
  const row = [true, false].map(stops).find((jaw) => jaw.some((stop) => stop.key === key))?.map((stop) => stop.key) ?? [];
  const [from, to] = [state.selected[0], key].map((end) => row.indexOf(end));
  const run = from < 0 ? [key] : row.slice(Math.min(from, to), Math.max(from, to) + 1);
  select(...(from > to ? run.reverse() : run));
}

// A drawn or accepted tooth is offered the free number nearest to it.
function askForNumber() {
  const free = [true, false].flatMap(stops).filter(({ key }) => !objectAt(key));
  const [x0, , x1] = boxAt(current());
  const near = nearest(free.filter((gap) => gap.upper === objectAt(current()).upper), viewer.middle(boxAt(current())));
  const fits = near && Math.abs(viewer.middle(near.box)[0] - (x0 + x1) / 2) < x1 - x0;
  byId("number").value = fits ? state.chart.labels[near.key] : "";
  byId("number").focus();
  byId("number").select();
}

export async function setNumber(typed, exchange = false) {
  const wasUnnumbered = objectAt(target())?.name === "tooth";
  try {
    await act("number", { key: needed(target()), typed, exchange });
  } catch (error) {
    state.clash = error.taken ? typed : null;
    panel.showSelection();
    throw error;
  }
  const rest = state.chart.objects.filter((item) => item.name === "tooth");
  if (wasUnnumbered && typed && rest.length) select(nearest(rest, viewer.middle(boxAt(current()))).key);
}

function beginSketch(polygons, finish) {
  finishSketch = finish;
  sketch.begin(polygons);
  panel.showSelection();
}

function reshape(polygons) {
  const key = needed(objectAt(current())).key;
  const before = JSON.stringify(polygons);
  const isUntouched = () => JSON.stringify(sketch.polygons()) === before;
  beginSketch(polygons, () => (isUntouched() ? SKETCHING.cancel() : act("outline", { key, polygons: sketch.polygons() })));
}

function shift(step) {
  const keys = state.selected.length > 1 ? state.selected : [objectAt(target())?.on ?? needed(target())];
  return act("shift", { keys, step });
}

export const toggle = (kind) => act("toggle", { key: needed(target()), kind });
const press = (command, pressed) => panel.control(command).setAttribute("aria-pressed", pressed);

// These work without a chart, and while an outline is being drawn.
export const ALWAYS = {
  help: () => byId("help").showModal(),
  zoomIn: () => viewer.zoom(1.4),
  zoomOut: () => viewer.zoom(1 / 1.4),
  whole: () => (viewer.resetGreys(), viewer.frame(state.chart.window)),
  brighter: () => viewer.adjust(10, 0),
  darker: () => viewer.adjust(-10, 0),
  harder: () => viewer.adjust(0, 10),
  softer: () => viewer.adjust(0, -10),
  invert: () => press("invert", viewer.invert()),
  bare: () => press("bare", byId("stage").classList.toggle("bare")),
};

export const SKETCHING = {
  finish: () => finishSketch(),
  cancel: () => (sketch.end(), panel.showSelection()),
  dismiss: () => finishSketch(),
  remove: sketch.drop,
  undo: sketch.drop,
  nextDoubt: () => sketch.step(1),
  previousDoubt: () => sketch.step(-1),
  left: () => sketch.nudge(-1, 0),
  right: () => sketch.nudge(1, 0),
  up: () => sketch.nudge(0, -1),
  down: () => sketch.nudge(0, 1),
};

export const MOVING = {
  next: () => open(following(1)),
  previous: () => open(following(-1)),
  async list() {
    byId("search").value = "";
    byId("list").showModal();
    panel.showList();
    await loadQueue();
    panel.showList();
  },
};

export const EDITING = {
  nextDoubt: () => visitCheck(checkPosition() + 1),
  previousDoubt: () => visitCheck((checkPosition() < 0 ? state.chart.checks.length : checkPosition()) - 1),
  accept: () => settle("accept"),
  dismiss: () => settle("dismiss"),
  cancel: () => (select(), viewer.frame()),
  left: () => walk(-1),
  right: () => walk(1),
  extendLeft: () => walk(-1, true),
  extendRight: () => walk(1, true),
  up: () => crossTo(true),
  down: () => crossTo(false),
  within() {
    const here = needed(objectAt(target()));
    const tooth = objectAt(here.on) || here;
    const round = [tooth, ...state.chart.objects.filter((item) => item.on === tooth.key)];
    select(round[(round.indexOf(here) + 1) % round.length].key);
  },
  closer: () => visit(needed(current())),
  exchange: () => state.clash && setNumber(state.clash, true),
  shiftLeft: () => shift(-1),
  shiftRight: () => shift(1),
  missing: () => act("missing", { key: needed(target()) }),
  remove: () => act("remove", { key: needed(objectAt(current())).key }),
  points: async () => reshape(await ask(`cases/${state.chart.id}/points/${needed(objectAt(current())).key}`)),
  redraw: () => reshape(null),
  draw() {
    const number = state.chart.labels[target()] && !objectAt(target()) ? target() : null;
    select(number);
    beginSketch(null, async () => {
      await act("draw", { polygons: sketch.polygons(), number });
      if (!number) askForNumber();
    });
  },
  swapSides: () => act("swap"),
  swapJaws: () => act("swap", { jaws: true }),
  setAside: () => act("scope", { modality: null }),
  asPanoramic: () => act("scope", { modality: "panoramic" }),
  asBitewing: () => act("scope", { modality: "bitewing" }),
  reopen: () => act("review", { reviewed: false }),
  revert: () => act("revert"),
  undo: () => act("undo"),
  redo: () => act("redo"),
  async review() {
    const { name } = state.chart;
    if (state.chart.group !== "reviewed") await act("review", { reviewed: true });
    const next = nextToDo();
    await open(next);
    panel.say(next ? `${name} is reviewed. ${byId("message").textContent}` : "Every chart is reviewed.");
  },
};
