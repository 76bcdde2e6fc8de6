// Keeps the page up to date. The server draws it all: this asks for its next version, and edits the differences in.
// The graph's script comes before this file.
"use strict";

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const notice = /** @type {HTMLElement} */ (document.getElementById("notice"));
/** Ends the request, or the pause, that is under way. */
let turn = new AbortController();
/** @type {{source: string, stop: AbortController} | undefined} */
let graph;

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element ? node.nodeName + (node.id || node.getAttribute("data-key") || "") : node.nodeName);

/** Makes a node's children like another's. Those that stay keep their focus, scrolling and folding. @param {Node} shown @param {Node} fresh */
function updateChildren(shown, fresh) {
  const unused = Map.groupBy([...shown.childNodes], keyOf);
  const wanted = [...fresh.childNodes].map((child) => {
    const kept = unused.get(keyOf(child))?.shift();
    if (kept) update(kept, child);
    return kept ?? child;
  });
  for (const child of [...unused.values()].flat()) child.remove();
  let next = shown.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else shown.insertBefore(child, next);
  }
}

/** @param {Node} shown @param {Node} fresh */
function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown instanceof Text) {
    // Adding to a log leaves a selection in it alone.
    const text = fresh.nodeValue ?? "";
    if (text.startsWith(shown.data)) shown.appendData(text.slice(shown.length));
    else shown.data = text;
  } else if (shown instanceof Element && fresh instanceof Element && shown.matches(".viewer")) {
    if (graph?.source === fresh.outerHTML) return;
    if (graph) graph.source = fresh.outerHTML;
    shown.dispatchEvent(new CustomEvent("redraw", { detail: fresh }));
  } else if (shown instanceof Element && fresh instanceof Element) {
    for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (value === shown.getAttribute(name) || (name === "open" && folded.has(shown))) continue;
      if (value === null) shown.removeAttribute(name);
      else shown.setAttribute(name, value);
    }
    updateChildren(shown, fresh);
  }
}

/** The plans that the reader has folded or unfolded. @type {WeakSet<Element>} */
const folded = new WeakSet();
/** @type {WeakSet<Element>} */
const started = new WeakSet();

function startGraph() {
  const viewer = main.querySelector(".viewer");
  if (viewer && started.has(viewer)) return;
  graph?.stop.abort();
  if (!viewer) return;
  started.add(viewer);
  graph = { source: viewer.outerHTML, stop: new AbortController() };
  startViewer((id, centre) => {
    const href = main.querySelector(`[data-node="${CSS.escape(id)}"]`)?.getAttribute("href") ?? "";
    centre.append(Object.assign(document.createElement("a"), { className: "button", href, textContent: href.startsWith("#") ? "Go to its plan" : "Open the Stack" }));
  }, graph.stop.signal);
}

function unfoldTarget() {
  const plan = main.querySelector(":target");
  if (!(plan instanceof HTMLDetailsElement)) return;
  folded.add(plan);
  plan.open = true;
}

const relative = new Intl.RelativeTimeFormat("en", { style: "short" });

/** @param {ParentNode} within */
function tellTimes(within) {
  for (const time of within.querySelectorAll("time")) {
    const minutes = Math.floor((Date.now() - Date.parse(time.dateTime)) / 60000);
    /** @type {[number, Intl.RelativeTimeFormatUnit]} */
    const [size, unit] = minutes < 60 ? [1, "minute"] : minutes < 1440 ? [60, "hour"] : [1440, "day"];
    time.textContent = minutes < 1 ? "just now" : relative.format(-Math.floor(minutes / size), unit);
  }
}

/** @param {Document} page @param {HTMLElement} fresh */
function show(page, fresh) {
  const before = main.querySelector(".log");
  const follows = !before || before.scrollHeight - before.scrollTop - before.clientHeight < 8;
  const focused = document.activeElement;
  tellTimes(fresh);
  update(main, fresh);
  update(document.getElementById("trail") ?? main, page.getElementById("trail") ?? main);
  document.title = page.title;
  // An element that has been moved has lost the focus.
  if (focused instanceof HTMLElement && document.activeElement === document.body) focused.focus({ preventScroll: true });
  if (follows) main.querySelector(".log")?.scrollTo(0, 1e9);
  startGraph();
}

/** Says why the page will change no more. @param {string} why @param {string} remedy */
function freeze(why, remedy) {
  const again = Object.assign(document.createElement("a"), { href: location.pathname + location.search, textContent: remedy });
  notice.replaceChildren(why + " ", again);
  for (const button of main.querySelectorAll("form button")) button.setAttribute("disabled", "");
}

/** @param {AbortSignal} signal @param {number} limit */
function pause(signal, limit) {
  return new Promise((done) => {
    signal.addEventListener("abort", done);
    if (signal.aborted) done(null);
    else setTimeout(done, limit);
  });
}

async function follow() {
  let digest = main.dataset.digest;
  for (let failures = 0; ; ) {
    const { signal } = (turn = new AbortController());
    // A browser has few connections to one server, so tabs that nobody looks at hold none.
    if (document.hidden) await pause(signal, 60000);
    try {
      const version = failures || document.hidden ? "none" : main.dataset.version ?? "none";
      // Through its cache, a browser would make other requests for this address, a second tab's too, wait for this held one.
      const response = await fetch(location.href, { cache: "no-store", headers: { "Yuba-Shown": version }, signal: AbortSignal.any([signal, AbortSignal.timeout(90000)]) });
      if (response.status === 401) return freeze("Your session has ended, so this page is no longer updated.", "Sign in again");
      if (response.status !== 204) {
        const page = new DOMParser().parseFromString(await response.text(), "text/html");
        const fresh = page.querySelector("main");
        if (response.status >= 500 || !fresh?.dataset.version) throw new Error(response.statusText);
        digest ??= fresh.dataset.digest;
        if (digest !== (fresh.dataset.digest ?? digest)) return freeze("Another plan has taken the place of the one shown here.", "Review the new one");
        if (!signal.aborted) show(page, fresh);
      }
      failures = 0;
      notice.replaceChildren();
    } catch {
      if (signal.aborted) continue;
      if (++failures === 2) notice.replaceChildren("This page may be out of date: yuba or the cluster does not answer. Trying again.");
      await pause(signal, Math.min(failures * 1000, 10000));
    }
  }
}

/** Shows another selection of this page without loading it anew. @param {URL | string} address */
function goInPlace(address) {
  history.replaceState(null, "", address);
  main.dataset.version = "none";
  turn.abort();
}

/** @param {Event} event */
function filter(event) {
  const form = /** @type {Element} */ (event.target).closest("#filters");
  if (!(form instanceof HTMLFormElement)) return;
  event.preventDefault();
  const address = new URL("/", location.href);
  for (const [name, value] of new FormData(form)) if (value) address.searchParams.set(name, String(value));
  goInPlace(address);
}

main.addEventListener("input", filter);
main.addEventListener("submit", filter);
main.addEventListener("submit", ({ target }) => {
  // A second click would be told that the first has made the page stale.
  if (target instanceof HTMLFormElement && target.method === "post") target.inert = true;
});
window.addEventListener("pageshow", () => main.querySelector("form[inert]")?.removeAttribute("inert"));
window.addEventListener("hashchange", unfoldTarget);
main.addEventListener("click", (event) => {
  const target = /** @type {Element} */ (event.target);
  const [plan, link] = [target.closest("summary")?.parentElement, target.closest("a[data-in-place]")];
  if (plan) folded.add(plan);
  if (link instanceof HTMLAnchorElement && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    goInPlace(link.href);
  }
});
document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (!search || event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.focus();
});
document.addEventListener("visibilitychange", () => turn.abort());
setInterval(() => tellTimes(main), 20000);

tellTimes(main);
main.querySelector(".log")?.scrollTo(0, 1e9);
startGraph();
window.addEventListener("load", unfoldTarget);
if (main.dataset.version) follow();
