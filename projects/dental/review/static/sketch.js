// An outline that is being drawn, or whose points are being moved.
import { hooks, svg, toPicture, toStage } from "./viewer.js";

let [parts, open, active] = [null, false, null]; // `open`: each click adds a point.

export const isActive = () => Boolean(parts);

export function begin(polygons) {
  [parts, open, active] = [polygons ?? [[]], !polygons, null];
  paint();
}

export const polygons = () => parts.filter((part) => part.length);

export function end() {
  parts = null;
  paint();
}

function paint() {
  byId("stage").classList.toggle("sketching", isActive());
  const handle = (point, name, part, index) => {
    const [cx, cy] = toStage(point);
    return svg("circle", { cx, cy, r: name === "between" ? 2.5 : 4, class: name, "data-at": [part, index] });
  };
  const elements = (parts ?? []).flatMap((points, part) => [
    svg("path", { d: points.length ? `M${points.map(toStage).join("L")}${open ? "" : "Z"}` : "" }),
    ...(open ? [] : points).map(([x, y], n) => {
      const next = points[(n + 1) % points.length];
      return handle([(x + next[0]) / 2, (y + next[1]) / 2], "between", part, n + 1);
    }),
    ...points.map((point, n) => handle(point, point === active ? "active" : "point", part, n)),
  ]);
  byId("sketch").replaceChildren(...elements);
}

export function add(event) {
  if (open) parts[0].push((active = toPicture(event)));
  paint();
}

export function step(direction) {
  const points = parts.flat();
  active = points.at((points.indexOf(active) + direction) % points.length);
  paint();
}

export function nudge(dx, dy) {
  if (!active) return step(1);
  const pixel = 2 / (toStage([1, 0])[0] - toStage([0, 0])[0]);
  active[0] += dx * pixel;
  active[1] += dy * pixel;
  paint();
}

// A closed part that would be left with two points goes whole.
export function drop() {
  const points = parts.find((part) => part.includes(active));
  if (!points) return;
  points.splice(points.indexOf(active), 1);
  if (!open && points.length < 3) points.length = 0;
  active = open ? points.at(-1) : null;
  paint();
}

hooks.painted = paint;
hooks.press = (event) => {
  if (!event.target.dataset.at) return null;
  const [part, index] = event.target.dataset.at.split(",").map(Number);
  if (event.target.matches(".between")) parts[part].splice(index, 0, toPicture(event));
  if (open && index === 0 && parts[0].length > 2) open = false;
  const point = (active = parts[part][index]);
  paint();
  return (place) => {
    Object.assign(point, place);
    paint();
  };
};
