// What the report and the review page share.
const byId = (id) => document.getElementById(id);
const keysOf = (element) => element?.closest("[data-keys]")?.dataset.keys.split(" ") ?? [];

// Lights whatever within `root` has one of these keys, and nothing else.
function light(root, keys) {
  for (const element of document.querySelectorAll(".lit")) element.classList.remove("lit");
  for (const element of root?.querySelectorAll("[data-keys]") ?? []) {
    if (keysOf(element).some((key) => keys.includes(key))) element.classList.add("lit");
  }
}

// The items that a search finds. A whole name finds only itself, and "1.jpg" never finds 11.jpg.
function search(items, nameOf, typed) {
  const plain = (text) => text.normalize("NFC").toLowerCase();
  const wanted = plain(typed.trim());
  const escaped = wanted.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  const part = new RegExp((/^\d/.test(wanted) ? "(?<![1-9]0*)" : "") + escaped);
  const found = items.filter((item) => part.test(plain(nameOf(item))));
  const whole = found.filter((item) => plain(nameOf(item)) === wanted);
  const last = found.filter((item) => plain(nameOf(item)).endsWith(`/${wanted}`));
  return [whole, last].find((some) => some.length) ?? found;
}
