const live = document.getElementById("live");
const notice = document.getElementById("alert");
const GONE = "The demo has stopped. Start it again with make demo.";
let shown = "";
let asked = 0;

function say(text) {
  notice.textContent = text;
  notice.hidden = !text;
}

const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

// Changes the page in place, so that open details, scroll positions and focus stay as the visitor left them.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  // Elements are kept by key and never moved, which would reset their scroll. Text is put in around them.
  let next = old.firstChild;
  for (const node of [...fresh.childNodes]) {
    let kept = next;
    while (node.nodeType === Node.ELEMENT_NODE && kept && keyOf(kept) !== keyOf(node)) kept = kept.nextSibling;
    if (kept && keyOf(kept) === keyOf(node)) {
      removeBetween(next, kept);
      morph(kept, node);
      next = kept.nextSibling;
    } else {
      old.insertBefore(node, next);
    }
  }
  removeBetween(next, null);
}

function removeBetween(node, end) {
  while (node !== end) {
    const following = node.nextSibling;
    node.remove();
    node = following;
  }
}

async function refresh() {
  const turn = ++asked;
  const html = await (await fetch(location.href)).text();
  if (turn !== asked || html === shown) return;
  shown = html;
  morph(live, new DOMParser().parseFromString(html, "text/html").getElementById("live"));
}

async function press({ dataset: { person, action, subject }, form }) {
  say("");
  if (person) {
    document.cookie = `${document.querySelector("nav").dataset.cookie}=${person}; path=/`;
  } else if (form && !form.elements.text.value.trim()) {
    form.elements.text.focus();
  } else {
    const headers = { "Content-Type": "application/json" };
    const body = JSON.stringify({ action, subject: form?.elements.text.value ?? subject });
    const reply = await fetch(location.href, { method: "POST", headers, body });
    if (!reply.ok) say(`${action} was refused. ${await reply.text()}`);
    // The box keeps what the visitor typed until it is reset. Then it shows the line on offer again.
    form?.reset();
  }
  await refresh();
}

document.addEventListener("click", (event) => {
  const { target, detail: clicks } = event;
  const button = target.closest("button");
  // By the second half of a double click, another button may have moved under the pointer.
  if (button && clicks < 2) press(button).catch(() => say(GONE));
  if (target === notice) say("");
  // A link to a run or a check that is on this page opens its card.
  const card = document.getElementById(`card-${target.closest("a")?.href.match(/\/runs\/(\d+)$/)?.[1]}`);
  if (card) {
    event.preventDefault();
    (card.querySelector("details") ?? card).open = true;
    card.scrollIntoView();
  }
});

for (;;) {
  await refresh().then(() => notice.textContent === GONE && say(""), () => say(GONE));
  await new Promise((resolve) => setTimeout(resolve, 400));
}
