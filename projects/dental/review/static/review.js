// From keys, clicks and the page's start to commands.
import { ask } from "./api.js";
import * as commands from "./commands.js";
import * as panel from "./panel.js";
import * as sketch from "./sketch.js";
import { state } from "./state.js";
import { hooks } from "./viewer.js";

// Each row is some keys with their commands, and its line in the help.
const KEYS = [
  [{ Space: "nextDoubt", "Shift+Space": "previousDoubt" }, "Zoom to the next doubt, or the last"],
  [{ Enter: "dismiss" }, "It is right as charted; go to the next doubt"],
  [{ A: "accept" }, "Take the suggested number, or add what was left out"],
  [{ R: "review" }, "Mark as reviewed, and open the next"],
  [{ "←": "left", "→": "right", "↑": "up", "↓": "down" }, "Select a tooth or a gap"],
  [{ "Shift+←": "extendLeft", "Shift+→": "extendRight" }, "Select a run of teeth, as does Shift with a click"],
  [{ L: "within" }, "Select each finding on the tooth in turn"],
  [{ "0–9": "", T: "" }, "Type its number, then Enter. Leave it empty for no number"],
  [{ X: "exchange" }, "If that number is in use, exchange the two"],
  [{ ",": "shiftLeft", ".": "shiftRight" }, "Shift the run by one number, left or right on the chart. For one tooth, the run is it and those behind it"],
  [Object.fromEntries(Object.entries(panel.KIND_KEYS).map(([kind, [, key]]) => [key, kind])), "Set or clear a filling, crown, root canal (endodontic), implant, pontic or caries"],
  [{ Delete: "remove", Backspace: "remove" }, "Remove the tooth or the finding"],
  [{ M: "missing" }, "An empty number: not found, or not assessed"],
  [{ D: "draw", "Shift+D": "redraw" }, "Draw a new tooth, or the selection again"],
  [{ O: "points" }, "Move the outline's points: by dragging, or with Space and the arrows"],
  [{ S: "swapSides" }, "Swap right and left"],
  [{ Z: "undo", Y: "redo", "Shift+Z": "redo" }, "Undo and redo, also with Ctrl"],
  [{ PageDown: "next", N: "next", PageUp: "previous", "Shift+N": "previous", "/": "list" }, "The next radiograph, the last, or find one"],
  [{ "+": "zoomIn", "=": "zoomIn", "-": "zoomOut", Q: "closer" }, "Zoom, or zoom to the selection. Also the wheel; drag to pan"],
  [{ B: "brighter", "Shift+B": "darker", G: "harder", "Shift+G": "softer" }, "Brightness and contrast. Also drag with the right button"],
  [{ W: "whole", V: "invert", H: "bare" }, "The whole picture as it came; invert; hide the marks"],
  [{ Escape: "cancel", "?": "help" }, "Cancel, and show both jaws; this help"],
];
const BOUND = Object.assign({}, ...KEYS.map(([keys]) => keys));
const NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" };
const REPEATABLE = /^([←→↑↓+=BG-]|Shift\+[←→BG]|Page)/;

// Steps wait for one another, so that quick typing acts on the chart as each step left it.
// After a refusal, those that are still waiting are dropped.
let [last, waiting, refusals, timer] = [Promise.resolve(), 0, 0];
function enqueue(step) {
  const [seen, before] = [state.chart?.id, refusals];
  document.body.ariaBusy = String(++waiting > 0);
  last = last
    .then(() => before === refusals && step(seen))
    .catch((error) => (refusals++, panel.say(error.message, true)))
    .finally(() => {
      document.body.ariaBusy = String(--waiting > 0);
      if (!waiting) watchProgress();
    });
}

function watchProgress(delay = 0) {
  clearTimeout(timer);
  timer = setTimeout(async () => {
    const status = await ask("status").catch(() => null);
    if (status) panel.showProgress(status);
    else byId("progress").textContent = "dental review has stopped";
    if (status?.behind) watchProgress(500);
  }, delay);
}

function refuseWhileSketching() {
  if (sketch.isActive()) throw new Error("Finish the outline first with Enter, or drop it with Esc.");
}

// A step that was asked for while another picture was still on the screen is dropped.
function onChart(step, whileSketching) {
  enqueue((seen) => {
    if (sketch.isActive() && whileSketching) return whileSketching();
    refuseWhileSketching();
    return state.chart && state.chart.id === seen && step();
  });
}

function run(name) {
  if (name in commands.ALWAYS) enqueue(() => (state.chart || name === "help") && commands.ALWAYS[name]());
  else if (name in commands.MOVING) enqueue(() => (refuseWhileSketching(), commands.MOVING[name]()));
  else if (name in panel.KIND_KEYS) onChart(() => commands.toggle(state.chart.kinds.find((k) => k.usual === name).name));
  else onChart(() => commands.EDITING[name]?.(), commands.SKETCHING[name]);
}

function nameOf(event) {
  const foreign = /^\P{ASCII}$/u.test(event.key) && /^Key/.test(event.code); // A keyboard without Latin letters.
  const key = foreign ? event.code.slice(3) : (NAMES[event.key] ?? (event.key.length === 1 ? event.key.toUpperCase() : event.key));
  return event.shiftKey && `Shift+${key}` in BOUND ? `Shift+${key}` : key;
}

// The field may be hidden until earlier steps are done, so a number is gathered here, and only shown there.
let typed = null;
function typeNumber(event, key) {
  if (typed === null && !/^[\dT]$/.test(key)) return false;
  const text = typed ?? "";
  if (key === "Enter") onChart(() => commands.setNumber(text));
  if (key === "Backspace") typed = text.slice(0, -1);
  else if (event.key.length === 1) typed = typed === null && key === "T" ? "" : text + event.key.toUpperCase();
  else if (key !== "Shift") typed = null;
  showTyped();
  return true;
}

function showTyped() {
  byId("number").value = typed ?? "";
  byId("number").classList.toggle("typing", typed !== null);
  if (typed !== null) panel.say(`Number: ${typed}_  Enter sets it, and Esc cancels.`);
  else if (byId("message").textContent.startsWith("Number:")) panel.say("");
}

addEventListener("keydown", (event) => {
  const { target } = event;
  const key = nameOf(event);
  if (target === byId("number") && typed !== null) target.blur(); // It took the focus in the middle of a number.
  else if (target === byId("number") && (key === "Enter" || key === "Escape")) {
    const { value } = target;
    if (key === "Enter") onChart(() => commands.setNumber(value));
    target.value = "";
    return target.blur();
  }
  if (target === byId("search") && (key === "Enter" || key === "↓")) {
    event.preventDefault();
    return byId("found").querySelector("button:enabled")?.[key === "Enter" ? "click" : "focus"]();
  }
  const native = target.matches("button, summary, [type=checkbox]") ? ["Space", "Enter"] : target.matches("[type=range]") ? [..."←→↑↓"] : [];
  if (document.querySelector("dialog[open]") || document.activeElement === byId("number") || native.includes(key)) return;
  if (event.altKey || ((event.ctrlKey || event.metaKey) && !/[ZY]$/.test(key))) return;
  if (typeNumber(event, key)) return event.preventDefault();
  if (!BOUND[key]) return;
  event.preventDefault();
  if (!event.repeat || REPEATABLE.test(key)) run(BOUND[key]);
});

const pick = (key, event) => onChart(() => (event.shiftKey && key ? commands.extendTo(key) : commands.select(key)));
hooks.click = (event, target) => (sketch.isActive() ? sketch.add(event) : pick(target.closest("[data-key]")?.dataset.key, event));

addEventListener("pointerdown", () => {
  if (typed === null) return;
  typed = null;
  showTyped();
});
addEventListener("click", (event) => {
  const control = event.target.closest("button, summary, input:not(#number, #search)");
  const { do: name, kind, assess, open } = control?.dataset ?? {};
  if (event.detail) control?.blur(); // After a click with the mouse, Space and Enter are the page's again.
  if (name) run(name);
  else if (kind) onChart(() => commands.toggle(kind));
  else if (assess) onChart(() => commands.act("assess", { kind: assess }));
  else if (open) {
    byId("list").close();
    enqueue(() => commands.open({ id: open }));
  } else if (!event.target.closest("#checks") && keysOf(event.target).length) pick(keysOf(event.target)[0], event);
});
byId("checks").addEventListener("focusin", ({ target }) => onChart(() => commands.visit(keysOf(target)[0])));
byId("search").addEventListener("input", panel.showList);
for (const dialog of document.querySelectorAll("dialog")) dialog.addEventListener("close", () => document.activeElement.blur());
addEventListener("focus", () => state.chart && enqueue(() => sketch.isActive() || commands.refresh()));
addEventListener("beforeunload", (event) => sketch.isActive() && event.preventDefault());

for (const [keys, words] of KEYS) {
  const caps = Object.keys(keys).flatMap((key) => [panel.html("kbd", {}, key), " "]);
  byId("keys").append(panel.html("dt", {}, ...caps), panel.html("dd", {}, words));
}
enqueue(async () => {
  await commands.loadQueue();
  const asked = state.queue.find(({ id }) => id && `#${id}` === location.hash);
  await commands.open(asked ?? commands.nextToDo() ?? state.queue.find(({ id }) => id));
});
