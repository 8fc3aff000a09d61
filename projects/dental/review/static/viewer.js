// The radiograph: zoom, pan and greys, and the marks on it. Boxes are x0, y0, x1, y1 in its own pixels.
const stage = byId("stage");
const TAG_HEIGHT = 18;
const view = { scale: 1, x: 0, y: 0 }; // From the radiograph's pixels to the stage's.
let [chart, place, chosen, framed, inverted] = [null, null, [], null, false];

export const hooks = { click() {}, press: () => null, painted() {} };
export const toStage = ([x, y]) => [x * view.scale + view.x, y * view.scale + view.y];
export const middle = (box) => [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
const boxOnStage = (box) => [...toStage(box), ...toStage(box.slice(2))];
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

function onStage(event) {
  const box = stage.getBoundingClientRect();
  return [event.clientX - box.x, event.clientY - box.y];
}

export function toPicture(event) {
  const [x, y] = onStage(event);
  return [(x - view.x) / view.scale, (y - view.y) / view.scale];
}

export function svg(name, attributes, ...children) {
  const element = document.createElementNS(byId("marks").namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

const classes = (flags) => Object.keys(flags).filter((name) => flags[name]).join(" ");
const isChosen = (item) => chosen.includes(item.key) || chosen.includes(item.number);

export function show(newChart, picture) {
  chart = newChart;
  if (picture.image && picture.image !== byId("picture")) {
    Object.assign(picture.image, { id: "picture", alt: "The radiograph", draggable: false });
    byId("picture").replaceWith(picture.image);
  }
  byId("picture").hidden = !picture.image;
  place = picture.original ? [0, 0, ...chart.size] : chart.window;
  byId("trouble").hidden = Boolean(picture.original);
  byId("trouble").textContent =
    picture.error?.message ?? "This is a reduced copy. For the original, name its folder with dental review --images.";
  applyGreys();
}

export function choose(keys) {
  chosen = keys;
  const shape = (item, flags, colour) =>
    svg("path", { d: item.path, "data-key": item.key, class: classes(flags), ...colour }, svg("title", {}, item.title));
  const charted = chart.objects.map((item) =>
    shape(item, { [item.role]: true, boxed: !item.outlined, chosen: isChosen(item) }, { stroke: item.colour }),
  );
  const possible = chart.checks.filter((check) => check.path);
  byId("shapes").replaceChildren(...charted, ...possible.map((c) => shape(c, { possible: true, chosen: isChosen(c) })));
  paint();
}

function corners(box, isSelected) {
  const [x0, y0, x1, y1] = boxOnStage(box).map((side, n) => side + (n < 2 ? -5 : 5));
  const arm = Math.min(12, (x1 - x0) / 3, (y1 - y0) / 3);
  const d = `M${x0} ${y0 + arm}V${y0}h${arm}M${x1 - arm} ${y0}H${x1}v${arm}M${x1} ${y1 - arm}V${y1}h${-arm}M${x0 + arm} ${y1}H${x0}v${-arm}`;
  return svg("path", { d, class: classes({ corners: true, chosen: isSelected }) });
}

// Each tag stands beyond its root, and further out where another is in the way. The selected ones come first.
function tags(items) {
  const [taken, leaders] = [[], []];
  const plates = items.sort((a, b) => isChosen(b) - isChosen(a)).flatMap((item) => {
    const [x0, y0, x1, y1] = boxOnStage(item.box);
    if (x1 < 0 || x0 > stage.clientWidth || y1 < 0 || y0 > stage.clientHeight) return [];
    const width = 8 * item.text.length + 5;
    const tip = item.apex === undefined ? (x0 + x1) / 2 : toStage([item.apex, 0])[0];
    const x = clamp(tip - width / 2, 0, stage.clientWidth - width);
    const first = item.upper ? y0 - TAG_HEIGHT - 7 : y1 + 7;
    const places = [0, 1, 2, 3, -1, -2].map((step) =>
      clamp(first + step * (TAG_HEIGHT + 1) * (item.upper ? -1 : 1), 0, stage.clientHeight - TAG_HEIGHT),
    );
    const isFree = (y) => !taken.some((t) => x < t.right && t.x < x + width + 1 && Math.abs(t.y - y) <= TAG_HEIGHT);
    const y = places.find(isFree) ?? places[0];
    taken.push({ x, y, right: x + width + 1 });
    const flags = { [item.role]: true, flagged: item.flagged, chosen: isChosen(item) };
    const plate = svg("rect", { x, y, width, height: TAG_HEIGHT, rx: 3 });
    const text = svg("text", { x: x + width / 2, y: y + TAG_HEIGHT / 2 }, item.text);
    const isAway = item.upper ? y < first : y > first;
    const leader = svg("path", { class: "leader", d: `M${tip} ${item.upper ? y0 : y1}V${y + TAG_HEIGHT / 2}` });
    if (isAway) leaders.push(leader);
    return svg("g", { class: classes(flags), "data-key": item.key }, plate, text);
  });
  return [...leaders, ...plates.reverse()];
}

function paint() {
  if (!chart) return;
  const [x0, y0, x1, y1] = boxOnStage(place);
  const picture = byId("picture");
  const stretch = `${(x1 - x0) / picture.naturalWidth}, ${(y1 - y0) / picture.naturalHeight}`;
  picture.style.transform = `translate(${x0}px, ${y0}px) scale(${stretch})`;
  // An outline runs through the pixels' middles.
  byId("shapes").setAttribute("transform", `translate(${toStage([0.5, 0.5])}) scale(${view.scale})`);
  const doubts = chart.checks.filter((check) => check.tag);
  const numbered = chart.objects.filter((item) => item.role !== "finding");
  const gaps = Object.entries(chart.gaps)
    .filter(([number]) => chosen.includes(number) && !numbered.some((item) => item.number === number))
    .map(([key, gap]) => ({ ...gap, key, text: chart.labels[key] }));
  const framing = [...chart.objects, ...doubts, ...gaps].filter(
    (item) => isChosen(item) || item.tag || (item.flagged && item.role === "finding"),
  );
  byId("tags").replaceChildren(
    ...framing.map((item) => corners(item.box, isChosen(item))),
    ...tags([
      ...numbered.map((item) => ({ ...item, text: item.label + (item.flagged || !item.label ? "?" : "") })),
      ...doubts.map((doubt) => ({ ...doubt, text: doubt.tag, flagged: true, upper: middle(doubt.box)[1] < middle(chart.window)[1] })),
      ...gaps,
    ]),
  );
  hooks.painted();
}

// Fills the stage with a box, and keeps doing so when the window changes.
export function frame(box = chart.jaws) {
  const [x, y] = middle(box);
  view.scale = Math.min(stage.clientWidth / (box[2] - box[0]), stage.clientHeight / (box[3] - box[1]));
  view.x = stage.clientWidth / 2 - x * view.scale;
  view.y = stage.clientHeight / 2 - y * view.scale;
  framed = box;
  paint();
}

// Close to a box, with `room` lengths of a tooth on each side of its middle.
export function zoomTo(box, room) {
  const lengths = chart.objects.filter((item) => item.role === "tooth").map((item) => item.box[3] - item.box[1]);
  const length = Math.max(box[3] - box[1], box[2] - box[0], lengths.sort((a, b) => a - b)[lengths.length >> 1] ?? 0);
  const half = room * length;
  const [x, y] = middle(box);
  const [left, top, right, bottom] = chart.window;
  const fit = (at, low, high) => (2 * half < high - low ? clamp(at, low + half, high - half) : (low + high) / 2);
  const [across, down] = [fit(x, left, right), fit(y, top, bottom)];
  frame([Math.max(left, across - half), Math.max(top, down - half), Math.min(right, across + half), Math.min(bottom, down + half)]);
}

export function bringIntoView(box) {
  const [x0, y0, x1, y1] = boxOnStage(box);
  const [x, y] = middle([x0, y0, x1, y1]);
  const [width, height] = [stage.clientWidth, stage.clientHeight];
  const [dx, dy] = [x0 < 0 || x1 > width ? width / 2 - x : 0, y0 < 0 || y1 > height ? height / 2 - y : 0];
  if (dx || dy) pan(dx, dy);
}

function pan(dx, dy) {
  const [width, height] = chart.size.map((side) => side * view.scale);
  view.x = clamp(view.x + dx, 40 - width, stage.clientWidth - 40);
  view.y = clamp(view.y + dy, 40 - height, stage.clientHeight - 40);
  framed = null;
  paint();
}

export function zoom(factor, [x, y] = [stage.clientWidth / 2, stage.clientHeight / 2]) {
  const whole = Math.min(stage.clientWidth / chart.size[0], stage.clientHeight / chart.size[1]);
  const change = clamp(view.scale * factor, whole / 2, Math.max(12, 4 * whole)) / view.scale;
  view.scale *= change;
  pan((x - view.x) * (1 - change), (y - view.y) * (1 - change));
}

function applyGreys() {
  const [brightness, contrast] = ["brightness", "contrast"].map((id) => 3 ** (byId(id).value / 100));
  const negative = Number(inverted !== Boolean(chart?.negative));
  byId("picture").style.filter = `invert(${negative}) brightness(${brightness}) contrast(${contrast})`;
}

export function adjust(brightness, contrast) {
  byId("brightness").valueAsNumber += brightness;
  byId("contrast").valueAsNumber += contrast;
  applyGreys();
}

export function invert() {
  inverted = !inverted;
  applyGreys();
  return inverted;
}

export function resetGreys() {
  byId("brightness").value = byId("contrast").value = 0;
  applyGreys();
}

// One pointer pans, or with the right button sets the greys. Two pinch. One that stays is a click.
const pointers = new Map();
let gesture = null;

stage.addEventListener("pointerdown", (event) => {
  if (!chart) return;
  stage.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, onStage(event));
  gesture = { target: event.target, travel: pointers.size > 1 ? Infinity : 0, drag: hooks.press(event) };
});
stage.addEventListener("pointermove", (event) => {
  if (!pointers.has(event.pointerId)) return;
  const [before, now] = [pointers.get(event.pointerId), onStage(event)];
  const other = [...pointers.values()].find((point) => point !== before);
  const [dx, dy] = [now[0] - before[0], now[1] - before[1]];
  const apart = (point) => Math.hypot(point[0] - other[0], point[1] - other[1]) || 1;
  pointers.set(event.pointerId, now);
  gesture.travel += Math.hypot(dx, dy);
  if (other) zoom(apart(now) / apart(before), other);
  else if (gesture.drag) gesture.drag(toPicture(event));
  else if (event.buttons & 2) adjust(-Math.round(dy / 2), Math.round(dx / 2));
  else if (gesture.travel > 5) pan(dx, dy);
});
stage.addEventListener("pointerup", (event) => {
  const clicked = pointers.delete(event.pointerId) && gesture.travel <= 5 && event.button === 0;
  if (clicked && !gesture.drag) hooks.click(event, gesture.target);
});
stage.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
stage.addEventListener("contextmenu", (event) => event.preventDefault());
stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  if (chart) zoom(1.0025 ** -clamp(event.deltaY * (event.deltaMode ? 30 : 1), -120, 120), onStage(event));
}, { passive: false });
byId("display").addEventListener("input", applyGreys);
new ResizeObserver(() => (framed ? frame(framed) : paint())).observe(stage);
