// What the page knows, and what follows from it.
import { middle } from "./viewer.js";

export const state = {
  queue: [], // { id, name, group, cause } for each radiograph, in the order of review.
  chart: null, // The open case, as the server describes it.
  selected: [], // Keys: a tooth number, f3 for a finding, ?a or g1 for a doubt. The last is the one acted on.
  clash: null, // A number that was refused, as another tooth has it.
};

export const current = () => state.selected.at(-1);
export const checkAt = (key) => state.chart.checks.find((check) => check.key === (objectAt(key)?.key ?? key));
export const objectAt = (key) => key && state.chart.objects.find((item) => item.key === key || item.number === key);
export const boxAt = (key) => (objectAt(key) ?? checkAt(key) ?? state.chart.gaps[key])?.box;

// What a change of number or of findings acts on: for a doubt about a tooth's finding, that tooth.
export const target = () => (current()?.startsWith("?") ? checkAt(current())?.keys[1] : current());

// Where the arrow keys stop: each tooth, gap and loose finding of one jaw, from left to right.
export function stops(upper) {
  const held = state.chart.objects.filter((item) => !item.on).map((item) => ({ ...item, key: item.number ?? item.key }));
  const gaps = Object.entries(state.chart.gaps).map(([key, gap]) => ({ ...gap, key })).filter(({ key }) => !objectAt(key));
  return [...held, ...gaps].filter((stop) => stop.upper === upper).sort((a, b) => middle(a.box)[0] - middle(b.box)[0]);
}

export function nearest(items, [x, y]) {
  const distance = (item) => Math.hypot(middle(item.box)[0] - x, (middle(item.box)[1] - y) / 4);
  return items.reduce((best, item) => (!best || distance(item) < distance(best) ? item : best), null);
}
