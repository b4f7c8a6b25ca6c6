// A flow as its graph: each step below those that it reads.

import { duration, el, svg, table } from "./dom.js";

/** @typedef {import("./api.js").Step} Step */

const BOX = { width: 168, height: 46, across: 20, down: 30 };
const LONGEST_NAME = 20;
/** @type {Record<string, string>} */
const TONES = { running: "RUNNING", waiting: "PREP", done: "SUCCEEDED", reused: "Reduce", failed: "FAILED" };

/** @param {Step} step @param {number} now */
function stand({ state, reason, progress: [maps, reduces], started, finished }, now) {
  if (state === "running") return `map ${Math.floor(maps * 100)}%, reduce ${Math.floor(reduces * 100)}%`;
  return state === "fused" ? `inside ${reason}` : started === null ? state : `${state}, ${duration((finished ?? now) - started)}`;
}

/** @param {string} text */
const short = (text) => (text.length > LONGEST_NAME + 4 ? `${text.slice(0, LONGEST_NAME + 3)}…` : text);

/** `steps` come after those that they read. @param {string} id @param {Step[]} steps @param {number} now */
export function graph(id, steps, now) {
  /** @type {Map<string, number>} */
  const depths = new Map();
  for (const step of steps) depths.set(step.name, Math.max(0, ...step.reads.map((name) => (depths.get(name) ?? -1) + 1)));
  const rows = Map.groupBy(steps, (step) => depths.get(step.name) ?? 0);
  const widest = Math.max(...[...rows.values()].map((row) => row.length));
  const places = new Map([...rows].flatMap(([depth, row]) => row.map((step, index) =>
    [step.name, { x: (index + (widest - row.length) / 2 + 0.5) * (BOX.width + BOX.across) + BOX.across, y: 1 + depth * (BOX.height + BOX.down) }])));
  const placeOf = (/** @type {string} */ name) => places.get(name) ?? { x: 0, y: 0 };

  const edges = steps.flatMap((step) => step.reads.map((name) => {
    const [from, to] = [placeOf(name), placeOf(step.name)];
    // One that passes a row bows out, or a box would hide it.
    const bow = to.y - from.y > BOX.height + BOX.down ? 0.8 * BOX.width : 0;
    return svg("path", { d: `M${from.x} ${from.y + BOX.height}C${from.x + bow} ${from.y + BOX.height + 16} ${to.x + bow} ${to.y - 16} ${to.x} ${to.y}` });
  }));
  const boxes = steps.map((step) => {
    const { x, y } = placeOf(step.name);
    return svg("a", { class: `node ${TONES[step.state] ?? "KILLED"}`, href: `#/jobs/${id}/profile`, "aria-label": `${step.name}: ${stand(step, now)}` },
      svg("rect", { x: x - BOX.width / 2, y, width: BOX.width, height: BOX.height, rx: 8 }),
      svg("text", { x, y: y + 19 }, short(step.name)), svg("text", { x, y: y + 36 }, short(stand(step, now))));
  });
  const size = { width: widest * (BOX.width + BOX.across) + 2 * BOX.across, height: rows.size * (BOX.height + BOX.down) - BOX.down + 2 };
  const remarks = steps.map((step) => [step.name, stand(step, now), step.held_up_by ? `waiting for ${step.held_up_by}` : step.state !== "fused" && step.reason]);
  return [el("div", "scroll", svg("svg", { class: "graph", ...size }, ...edges, ...boxes)), table(["Step", "State", "Why it runs"], remarks, "tasks")];
}
