// Builds elements. A string always becomes text, so nothing that a user wrote can be markup.

/** @typedef {Node | string | null | false} Child */

/** @type {Record<string, string>} */
export const STATES = { RUNNING: "Running", PREP: "Waiting", SUCCEEDED: "Succeeded", FAILED: "Failed", KILLED: "Killed" };

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]> | string} properties A string gives the classes.
 * @param {Child[]} children
 */
export function el(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  for (const child of children) if (child) element.append(child);
  return element;
}

/** Tells an element from its siblings when they are drawn again. @template {HTMLElement} E @param {string} key @param {E} element */
export function keyed(key, element) {
  element.dataset.key = key;
  return element;
}

/**
 * Makes the children of `parent` look like `children`, and keeps the nodes that are there.
 * So the focus, the selection, what is scrolled and what is opened all stay.
 * @param {Element} parent @param {Iterable<Child>} children
 */
export function show(parent, children) {
  const nameOf = (/** @type {Node} */ node) => `${node.nodeName} ${node instanceof HTMLElement ? node.dataset.key : ""}`;
  const old = Map.groupBy([...parent.childNodes].reverse(), nameOf);
  const pairs = [...children].flatMap((child) => {
    const wanted = typeof child === "string" ? child !== "" && new Text(child) : child;
    return wanted ? [[old.get(nameOf(wanted))?.pop(), wanted]] : [];
  });
  for (const left of old.values()) for (const node of left) node.remove();
  let next = parent.firstChild;
  for (const [kept, wanted] of /** @type {[ChildNode | undefined, Node][]} */ (pairs)) {
    if (kept && kept === next) next = kept.nextSibling;
    else parent.insertBefore(kept ?? wanted, next);
    if (kept && !kept.isEqualNode(wanted)) update(kept, wanted);
  }
}

/** @param {Node} kept @param {Node} wanted */
function update(kept, wanted) {
  if (kept instanceof Text && wanted instanceof Text) {
    const selection = getSelection();
    if (wanted.data.startsWith(kept.data)) kept.appendData(wanted.data.slice(kept.length));
    else if (!selection || selection.isCollapsed || !selection.containsNode(kept, true)) kept.data = wanted.data;
  } else if (kept instanceof Element && wanted instanceof Element) {
    for (const name of new Set([...kept.getAttributeNames(), ...wanted.getAttributeNames()])) {
      const value = wanted.getAttribute(name);
      if (name === "open" || value === kept.getAttribute(name)) continue;
      // The page's policy refuses a style as an attribute.
      if (name === "style" && kept instanceof HTMLElement) kept.style.cssText = value ?? "";
      else if (value === null) kept.removeAttribute(name);
      else kept.setAttribute(name, value);
    }
    show(kept, wanted.childNodes);
  }
}

/** @param {string[]} headings @param {Child[][]} rows @param {string} className @param {string[]} [keys] */
export function table(headings, rows, className, keys) {
  const body = el("tbody", "");
  rows.forEach((cells, index) => body.append(keyed(keys?.[index] ?? "", el("tr", "", ...cells.map((cell) => el("td", "", cell))))));
  const head = headings.length > 0 && el("thead", "", el("tr", "", ...headings.map((text) => el("th", "", text))));
  return el("div", "scroll", el("table", className, head, body));
}

/** @param {string} text */
export const empty = (text) => el("p", "empty", text);

/** @param {string} state */
export const badge = (state) => el("span", `badge ${state}`, STATES[state] ?? state);

/** @param {string} href @param {boolean} isCurrent @param {Child[]} children */
export const tab = (href, isCurrent, ...children) => el("a", { href, ariaCurrent: isCurrent ? "page" : null }, ...children);

/** `begun` is drawn paler, after `share`. @param {number} share @param {string} state @param {string} label */
export function bar(share, state, label, begun = 0) {
  const parts = [share, begun].map((part) => {
    const span = el("span", "");
    span.style.width = `${100 * part}%`;
    return span;
  });
  return el("div", { className: `bar ${state}`, role: "progressbar", ariaLabel: label, ariaValueNow: `${Math.floor(share * 100)}` }, ...parts);
}

/** @param {string} name @param {Child[]} value */
export const fact = (name, ...value) => keyed(name, el("div", "", el("dt", "", name), el("dd", "", ...value)));

/** @param {import("./api.js").Range} range */
export const rangeText = ({ path, start, len }) => `${path}:${start}+${len}`;

/** The address of an attempt's log and input. @param {string} attempt */
export const attemptAddress = (attempt) => `#/jobs/job_${attempt.split("_").slice(1, -3).join("_")}/logs?task=${attempt}`;

/** @param {string} attempt */
export const attemptLink = (attempt) => el("a", { href: attemptAddress(attempt) }, attemptName(attempt));

/** @param {number} millis */
export function duration(millis) {
  const seconds = Math.max(0, millis) / 1000;
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${Number(seconds.toFixed(1))} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${Math.floor(seconds % 60)} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {number} millis */
export function clock(millis) {
  const time = new Date(millis);
  const isToday = time.toDateString() === new Date().toDateString();
  return isToday ? time.toLocaleTimeString() : time.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

/** @param {string} attempt Such as `attempt_1_0001_m_000003_1`, which gives `map 3, try 2`. */
export function attemptName(attempt) {
  const [kind, index, number] = attempt.split("_").slice(-3);
  return `${kind === "m" ? "map" : "reduce"} ${Number(index)}${number === "0" ? "" : `, try ${Number(number) + 1}`}`;
}
