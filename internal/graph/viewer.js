/* exported startViewer */
"use strict";

/** @typedef {{id: string, label: string, parent?: string}} Group */
/** @typedef {{id: string, group: string, tone: string, needs: Map<Item, string>, "needed-by": Map<Item, string>}} Item */
/** @typedef {"needs" | "needed-by"} Side */

/**
 * Makes the page's graph respond. What it shows is in the address, as #open=GROUP or #focus=NODE,
 * so links and the browser's Back button work. A "redraw" event on the viewer brings a newer one as its detail.
 * @param {(id: string, centre: HTMLElement) => void} [onFocus] may add to the box of the node in focus.
 * @param {AbortSignal} [signal] says that the viewer has left the page.
 * @returns {(kept: string[]) => void} fades all other nodes.
 */
function startViewer(onFocus, signal) {
  /** @param {string} selector @param {ParentNode} within */
  const all = (selector, within = document) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
  const [viewer] = all(".viewer");
  const [trail, listing] = all(".trail, .listing", viewer);
  const search = /** @type {HTMLInputElement} */ (viewer.querySelector("input"));
  /** @type {Side[]} */
  const sides = ["needs", "needed-by"];
  let { drawings, groups, items, itemById } = load();
  let shown = listing;
  let scale = 1;

  function load() {
    /** @type {{nodes: {id: string, group: string, tone: string, needs: [number, string][]}[], groups: Group[]}} */
    const data = JSON.parse(all("script", viewer)[0].textContent);
    /** @type {Item[]} */
    const items = data.nodes.map((node) => ({ ...node, needs: new Map(), "needed-by": new Map() }));
    data.nodes.forEach((node, from) => {
      for (const [to, label] of node.needs) {
        items[from].needs.set(items[to], label);
        items[to]["needed-by"].set(items[from], label);
      }
    });
    return {
      drawings: new Map(all("[data-group]", viewer).map((section) => [section.dataset.group, section])),
      groups: new Map(data.groups.map((group) => [group.id, group])),
      items,
      itemById: new Map(items.map((item) => [item.id, item])),
    };
  }

  /** A group and those around it, outermost first. @param {string} [id] @returns {Group[]} */
  function around(id = "") {
    const group = groups.get(id);
    return group ? [...around(group.parent), group] : [];
  }

  /** The IDs of the boxes that can stand for an item. @param {Item} item */
  const boxesOf = (item) => [item.id, ...around(item.group).map((group) => group.id + "/")];

  /** @param {Element} parent @param {string} tag */
  function add(parent, tag, className = "", textContent = "") {
    return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent }));
  }

  /** @param {Element} parent @param {Iterable<[Item, string]>} labelled */
  function addCards(parent, labelled) {
    const cards = add(parent, "div", "cards");
    for (const [item, label] of labelled) {
      const card = add(cards, "a", `card node ${item.tone}`, item.id);
      card.setAttribute("href", "#focus=" + encodeURIComponent(item.id));
      add(card, "small", "", [item.tone.replace("-", " "), label].filter(Boolean).join(", "));
    }
  }

  /** @param {Element} parent @param {Item} item @param {Side} side */
  function addSide(parent, item, side) {
    const column = add(parent, "div");
    const direct = item[side];
    add(column, "h3", side, `${side === "needs" ? "Needs" : "Needed by"} ${direct.size || "nothing"}`);
    addCards(column, direct);
    const reached = new Map(direct);
    for (const [via] of reached) {
      for (const [next] of via[side]) if (next !== item && !reached.has(next)) reached.set(next, `through ${via.id}`);
    }
    if (reached.size === direct.size) return;
    const more = add(add(column, "h3"), "button", "", `Show ${reached.size - direct.size} more, through these`);
    more.onclick = () => {
      more.replaceWith("Through these");
      addCards(column, [...reached].slice(direct.size));
    };
  }

  /** @param {Item} item */
  function showNeighbours(item) {
    const columns = add(listing, "div", "neighbours");
    addSide(columns, item, "needs");
    const centre = add(columns, "div", "centre");
    addCards(centre, [[item, ""]]);
    addSide(columns, item, "needed-by");
    add(trail, "span", "", item.id.startsWith(item.group) ? item.id.slice(item.group.length) : item.id);
    onFocus?.(item.id, centre);
  }

  /** @param {string[]} words */
  function showMatches(words) {
    const matches = items.filter((item) => words.every((word) => item.id.toLowerCase().includes(word)));
    add(listing, "h3", "", matches.length === 1 ? "1 match" : `${matches.length} matches`);
    addCards(listing, matches.map((item) => [item, ""]));
  }

  /** Scales the drawing, and keeps its middle in view. @param {(fitting: number) => number} choose */
  function zoom(choose) {
    const svg = shown.querySelector("svg");
    const stage = svg?.parentElement;
    if (!svg || !stage) return;
    const { width, height } = svg.viewBox.baseVal;
    const x = (stage.scrollLeft + stage.clientWidth / 2) / stage.scrollWidth;
    const y = (stage.scrollTop + stage.clientHeight / 2) / stage.scrollHeight;
    svg.style.cssText = "";
    scale = Math.min(4, Math.max(0.05, choose(Math.min(1.25, (stage.offsetWidth - 1) / width, stage.offsetHeight / height))));
    svg.style.cssText = `width: ${Math.floor(width * scale)}px; height: ${Math.floor(height * scale)}px`;
    stage.scrollTo(x * stage.scrollWidth - stage.clientWidth / 2, y * stage.scrollHeight - stage.clientHeight / 2);
  }

  function show() {
    const address = new URLSearchParams(location.hash.slice(1));
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const item = itemById.get(address.get("focus") ?? "");
    const open = words.length ? "" : item?.group ?? address.get("open") ?? "";
    trail.replaceChildren();
    listing.replaceChildren();
    for (const group of around(open)) add(trail, "a", "", group.label).setAttribute("href", "#open=" + encodeURIComponent(group.id));
    shown = words.length || item ? listing : drawings.get(open) ?? drawings.get("") ?? listing;
    for (const section of [listing, ...drawings.values()]) section.hidden = section !== shown;
    for (const button of all("[data-zoom]", viewer)) button.toggleAttribute("disabled", !shown.querySelector("svg"));
    if (words.length) showMatches(words);
    else if (item) showNeighbours(item);
    mark(null);
    // Smaller text cannot be read, so a larger drawing scrolls.
    zoom((fitting) => Math.max(0.8, fitting));
    shown.querySelector(".stage")?.scrollTo(0, 0);
  }

  /** Marks a box's neighbours, those whose arrows are hidden too. @param {EventTarget | null} target */
  function mark(target) {
    const id = target instanceof Element ? target.closest(".node")?.getAttribute("data-id") : undefined;
    const item = itemById.get(id ?? "");
    const edges = all(".edge", shown);
    const boxes = all(".node[data-id]", shown);
    for (const side of sides) {
      const [near, far] = side === "needs" ? ["from", "to"] : ["to", "from"];
      /** @type {Set<string | undefined>} */
      const marked = new Set([...item?.[side].keys() ?? []].flatMap(boxesOf));
      for (const edge of edges) if (edge.classList.toggle(side, edge.dataset[near] === id)) marked.add(edge.dataset[far]);
      for (const box of boxes) box.classList.toggle(side, marked.has(box.dataset.id));
    }
    for (const box of boxes) box.classList.toggle("pointed", box.dataset.id === id);
  }

  function showAddress() {
    search.value = "";
    show();
  }

  /** Takes a newer viewer's drawings, and keeps the zoom, the scrolling and the focus. @param {Element} fresh */
  function redraw(fresh) {
    const parts = "[data-group], script";
    const stage = () => shown.querySelector(".stage") ?? shown;
    const [{ scrollLeft, scrollTop }, before] = [stage(), scale];
    const focused = shown.querySelector(":focus")?.getAttribute("href");
    for (const part of all(parts, viewer)) part.remove();
    listing.before(...all(parts, fresh));
    all("nav > a", viewer)[0].textContent = all("nav > a", fresh)[0].textContent;
    ({ drawings, groups, items, itemById } = load());
    show();
    zoom(() => before);
    stage().scrollTo(scrollLeft, scrollTop);
    all("a", shown).find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
  }

  viewer.addEventListener("redraw", (event) => redraw(/** @type {CustomEvent<Element>} */ (event).detail));
  viewer.addEventListener("pointerover", (event) => mark(event.target));
  viewer.addEventListener("pointerleave", () => mark(null));
  viewer.addEventListener("focusin", (event) => mark(event.target));
  viewer.addEventListener("pointermove", (event) => {
    if (event.buttons === 1 && event.pointerType === "mouse") shown.querySelector("svg")?.parentElement?.scrollBy(-event.movementX, -event.movementY);
  });
  viewer.addEventListener("click", (event) => {
    const target = /** @type {Element} */ (event.target);
    const factor = target.getAttribute("data-zoom");
    if (factor) zoom((fitting) => (factor === "fit" ? fitting : scale * Number(factor)));
    // A link to the present address changes no hash.
    else if (search.value && target.closest("a")) setTimeout(showAddress);
  });
  viewer.addEventListener("wheel", (event) => {
    if (!event.ctrlKey || !shown.querySelector("svg")) return;
    event.preventDefault();
    zoom(() => scale * Math.exp(-event.deltaY / 400));
  }, { passive: false });
  search.addEventListener("input", show);
  document.addEventListener("keydown", (event) => {
    if (event.target === search && event.key === "Enter") {
      if (search.value) listing.querySelector("a")?.click();
    } else if (event.target instanceof HTMLInputElement && event.target !== search) {
      return;
    } else if (event.key === "Escape") {
      event.preventDefault();
      if (search.value) showAddress();
      else all("nav > a, .trail > *", viewer).at(-2)?.click();
    } else if (event.key === "/" && event.target !== search) {
      event.preventDefault();
      search.focus();
    }
  }, { signal });
  window.addEventListener("hashchange", showAddress, { signal });
  show();

  return (kept) => {
    const ids = new Set(kept.flatMap((id) => itemById.get(id) ?? []).flatMap(boxesOf));
    for (const box of all(".node[data-id]:not(.external)", viewer)) box.classList.toggle("faded", !ids.has(box.dataset.id ?? ""));
  };
}
