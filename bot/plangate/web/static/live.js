// Keeps the parts of a page that are marked `data-live` up to date, without moving the reader.
const SECONDS = 10;
const partsOf = (page) => [...page.querySelectorAll("[data-live]")];
const served = new Map(partsOf(document).map((part) => [part.id, part.innerHTML]));
const headline = () => document.querySelector(".verdict h2")?.textContent;

// Gives false if the reader is typing or has selected text there, which a new part would undo.
function swap(part, next) {
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const selection = getSelection();
  if (focused?.matches("input, select") || (!selection.isCollapsed && selection.containsNode(part, true))) {
    return false;
  }
  served.set(part.id, next.innerHTML);
  for (const fold of next.querySelectorAll("details[id]")) {
    fold.open = document.getElementById(fold.id)?.open ?? fold.open;
  }
  part.replaceChildren(...next.childNodes);
  if (focused) {
    [...part.querySelectorAll(focused.tagName)]
      .find((each) => each.textContent === focused.textContent)
      ?.focus({ preventScroll: true });
  }
  return true;
}

// Gives whether to look again.
async function refresh() {
  const reply = await fetch(location.href);
  if (!reply.ok) throw new Error(reply.statusText);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const before = headline();
  const anchor = partsOf(document).findLast((part) => part.getBoundingClientRect().top < 0);
  const top = anchor?.getBoundingClientRect().top;
  const done = partsOf(page).map(
    (next) => served.get(next.id) === next.innerHTML || swap(document.getElementById(next.id), next),
  );
  if (anchor) scrollBy(0, anchor.getBoundingClientRect().top - top);
  if (headline() !== before) document.getElementById("live").textContent = headline();
  return page.getElementById("live") !== null || done.includes(false);
}

async function watch() {
  let again = true;
  if (!document.hidden) {
    const stale = document.getElementById("stale");
    try {
      again = await refresh();
      stale.hidden = true;
    } catch {
      stale.hidden = false;
    }
  }
  if (again) setTimeout(watch, SECONDS * 1000);
}

setTimeout(watch, SECONDS * 1000);
