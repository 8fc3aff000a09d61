const items = [...document.querySelectorAll("[data-name]")];
const root = document.documentElement;
const PAGE_HEIGHT = 900; // In CSS pixels: what fits between the margins of A4 and of Letter.
let pointer = "";

const highlight = (target) => light(target?.closest(".case"), keysOf(target));

function applyControls() {
  const groups = byId("doubtful").checked ? ".flagged, .outside, .failed" : "main";
  const found = new Set(search(items, (item) => item.dataset.name, byId("search").value));
  for (const item of items) item.hidden = !found.has(item) || !item.closest(groups);
  for (const list of document.querySelectorAll(".failures")) list.hidden = !list.querySelector("li:not([hidden])");
  const counted = items.filter((item) => !item.closest(".skipped"));
  const shown = counted.filter((item) => !item.hidden).length;
  byId("shown").value = shown < counted.length ? `${shown} of ${counted.length} shown` : "";
  document.body.classList.toggle("bare", !byId("outlines").checked);
  showPrevalence();
}

// The chosen charts' table, and the odontogram of its chosen row.
function showPrevalence() {
  const chosen = document.querySelector("#prevalence select")?.selectedIndex ?? 0;
  document.querySelectorAll(".population").forEach((population, number) => {
    population.hidden = number !== chosen;
    const rows = population.querySelectorAll("input");
    population.querySelectorAll(".map").forEach((map, row) => map.toggleAttribute("hidden", !rows[row].checked));
  });
}

// Scrolls an enlarged picture to a point, given as shares of its sides.
function centre(frame, x = 0.5, y = 0.55) {
  frame.scrollTo(x * frame.scrollWidth - frame.clientWidth / 2, y * frame.scrollHeight - frame.clientHeight / 2);
}

function shareOf(figure, x, y) {
  const box = figure.getBoundingClientRect();
  return [(x - box.x) / box.width, (y - box.y) / box.height];
}

function enlarge(item, on) {
  item.classList.toggle("enlarged", on);
  item.querySelector(".zoom").setAttribute("aria-pressed", on);
}

// Brings a doubt and its place in the picture into view together.
function reveal(doubt) {
  const item = doubt.closest(".case");
  const nav = document.querySelector("nav").offsetHeight;
  root.style.setProperty("--nav", `${nav}px`);
  const top = item.getBoundingClientRect().top - nav;
  scrollBy(0, Math.max(top, doubt.getBoundingClientRect().bottom + 12 - innerHeight));
  const place = item.querySelector("figure .lit")?.getBoundingClientRect();
  const middle = place && [place.x + place.width / 2, place.y + place.height / 2];
  if (middle) centre(item.querySelector(".frame"), ...shareOf(item.querySelector("figure"), ...middle));
}

async function printAlone(item) {
  const pictures = [...item.querySelectorAll("img")];
  for (const picture of pictures) picture.loading = "eager";
  await Promise.allSettled(pictures.map((picture) => picture.decode()));
  document.querySelector(".chosen")?.classList.remove("chosen");
  item.classList.add("chosen");
  root.classList.add("paper", "single");
  document.body.style.zoom = Math.min(1, PAGE_HEIGHT / document.body.offsetHeight);
  print();
}

// Scrolling under a mouse at rest also fires pointer events, which must not undo the keyboard's choice.
addEventListener("pointermove", (event) => {
  const place = `${event.screenX} ${event.screenY}`;
  if (place !== pointer) highlight(event.target);
  pointer = place;
});
addEventListener("pointerdown", (event) => highlight(event.target));
addEventListener("focusin", ({ target }) => {
  highlight(target);
  if (target.matches(".review li")) requestAnimationFrame(() => reveal(target));
});
addEventListener("click", ({ target, x, y }) => {
  const item = target.closest(".case");
  const figure = target.closest("figure");
  if (target.matches(".print")) printAlone(item);
  else if (figure || target.matches(".zoom")) {
    const point = figure ? shareOf(figure, x, y) : [];
    enlarge(item, !item.matches(".enlarged"));
    centre(item.querySelector(".frame"), ...point);
  }
});
addEventListener("input", applyControls);
addEventListener("pageshow", applyControls);

function notePicture(picture) {
  const lost = picture.complete && !picture.naturalWidth;
  picture.closest("figure").classList.toggle("lost", lost);
  if (lost) byId("lost").hidden = false;
  else if (!picture.closest(".case").matches(":focus-within")) centre(picture.closest(".frame"));
}
// Numbers in a picture as narrow as a phone cannot be read.
for (const item of innerWidth < 600 ? document.querySelectorAll(".case:has(.drawn)") : []) enlarge(item, true);
for (const type of ["load", "error"]) {
  document.addEventListener(type, ({ target }) => target.matches?.("img") && notePicture(target), true);
}
for (const picture of document.images) if (picture.complete && picture.currentSrc) notePicture(picture);

addEventListener("beforeprint", () => {
  highlight(null);
  root.classList.add("paper");
  if (root.matches(".single")) return;
  for (const picture of document.querySelectorAll(".case:not([hidden]) img")) picture.loading = "eager";
});
addEventListener("afterprint", () => {
  root.classList.remove("paper", "single");
  document.body.style.zoom = "";
  const chosen = document.querySelector(".chosen");
  chosen?.classList.remove("chosen");
  chosen?.scrollIntoView({ block: "center" });
});
