// What a job's attempts wrote to stderr, and one attempt by itself.

import { STATES, attemptName, duration, el, empty, fact, keyed, rangeText } from "./dom.js";

/** More logs than this are found by searching. */
const MOST_SHOWN = 200;
const OPENED = 5;

/** @typedef {{ attempt: string, text: string, isLive?: boolean }} Log */

/** @param {Log} log @param {string} wanted */
function text({ text, isLive }, wanted) {
  const shown = wanted ? text.split("\n").filter((line) => line.toLowerCase().includes(wanted)).join("\n") : text;
  return el("pre", { className: isLive ? "live" : "", tabIndex: 0 }, shown);
}

/** @param {string} attempt @param {import("./api.js").TaskEvent[]} events @param {import("./api.js").Status} job */
function about(attempt, events, job) {
  const [ended, running] = [events.find((own) => own.attempt === attempt), job.running.find((own) => own.attempt === attempt)];
  const input = (ended ?? running)?.input ?? [];
  return el("section", "attempt", el("h2", "", attemptName(attempt), " ", el("a", { href: `#/jobs/${job.id}/logs` }, "All logs")),
    el("dl", "", fact("State", STATES[ended?.state ?? "RUNNING"]), ended ? fact("Time", duration(ended.finished - ended.started)) : null,
      input.length > 0 && fact("Input", ...input.map((range) => el("code", "line", rangeText(range)))),
      ended?.cause ? fact("Cause", ended.cause.message) : null));
}

/**
 * @param {Log[]} ended @param {import("./api.js").TaskEvent[]} events @param {import("./api.js").Status} job
 * @param {string} search @param {?string} chosen
 */
export function logs(ended, events, job, search, chosen) {
  const [wanted, stored] = [search.trim().toLowerCase(), new Set(ended.map((log) => log.attempt))];
  const live = job.running.flatMap(({ attempt, log }) => (log && !stored.has(attempt) ? [{ attempt, text: log, isLive: true }] : []));
  /** @type {Log[]} */
  const all = [...live, ...ended].filter((log) => log.attempt === (chosen ?? log.attempt) && (!wanted || log.text.toLowerCase().includes(wanted)));
  const shown = all.slice(0, MOST_SHOWN).map((log, index) => {
    const summary = el("summary", "", el("strong", "", attemptName(log.attempt)), " ", el("code", "faint", log.attempt), log.isLive ? " · running" : "");
    return keyed(`${log.attempt} ${Boolean(wanted)}`, el("details", { open: index < OPENED || Boolean(wanted) }, summary, text(log, wanted)));
  });
  const nothing = wanted ? "No line holds that." : chosen ? "It has written nothing to stderr." : "No task has written to stderr.";
  return [
    chosen && about(chosen, events, job),
    ...shown,
    all.length === 0 && empty(nothing),
    all.length > MOST_SHOWN && empty(`These are the first ${MOST_SHOWN} of ${all.length.toLocaleString()} logs. Search to find others.`),
  ];
}
