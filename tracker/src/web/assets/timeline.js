// The attempts of a job over time, with those that held it up picked out.

import { attemptAddress, attemptLink, attemptName, duration, el, empty, keyed, rangeText, table } from "./dom.js";

/**
 * @typedef {import("./api.js").TaskEvent} TaskEvent
 * @typedef {TaskEvent & { log?: string, progress?: number, time: number, ratio: number, isSlow: boolean }} Attempt `ratio` is to its phase's median.
 */

/** Up to this many attempts of a phase get a row each. More share rows, as they shared slots. */
const OWN_ROWS = 32;
/** Of more than this many, half are the slowest, and half are picked evenly from the rest. */
const DRAWN = 4000;
/** A straggler takes this many times the median, and this much longer. */
const SLOW = { ratio: 2, millis: 200 };
/** A list of attempts shows this many at first, and opens to this many. */
const LISTED = { first: 10, most: 1000 };

/** @param {TaskEvent[]} events @param {string} letter @param {string} name */
function phaseOf(events, letter, name) {
  const own = events.filter((event) => event.attempt.split("_").at(-3) === letter);
  const times = own.filter((event) => event.state === "SUCCEEDED").map((event) => event.finished - event.started);
  const median = times.sort((a, b) => a - b)[(times.length - 1) >> 1] ?? Infinity;
  /** @type {Attempt[]} */
  const attempts = own.map((event) => {
    const time = event.finished - event.started;
    const ratio = time / Math.max(median, 1);
    return { ...event, time, ratio, isSlow: event.state !== "FAILED" && ratio >= SLOW.ratio && time - median >= SLOW.millis };
  });
  return { name, attempts, median, times };
}

/** @param {Attempt[]} attempts */
function rowsOf(attempts) {
  const isNotable = (/** @type {Attempt} */ attempt) => Number(attempt.state !== "SUCCEEDED");
  const ranked = attempts.toSorted((a, b) => isNotable(b) - isNotable(a) || b.time - a.time);
  const step = attempts.length > DRAWN ? Math.ceil((2 * attempts.length) / DRAWN) : 1;
  const drawn = [...new Set([...ranked.slice(0, DRAWN / 2), ...attempts.filter((_, index) => index % step === 0)])];
  /** @type {Attempt[][]} */
  const rows = [];
  for (const attempt of drawn.sort((a, b) => a.started - b.started || a.attempt.localeCompare(b.attempt))) {
    const free = attempts.length > OWN_ROWS && rows.find((row) => row[row.length - 1].finished <= attempt.started);
    if (free) free.push(attempt);
    else rows.push([attempt]);
  }
  return rows;
}

/** Round times from 0 to `span`, about six of them. @param {number} span */
function ticksOf(span) {
  const unit = span > 6 * 3600e3 ? 3600e3 : span > 240e3 ? 60e3 : 1;
  const decade = unit * 10 ** Math.max(0, Math.floor(Math.log10(span / unit / 6)));
  const step = decade * ([1, 2, 5].find((times) => decade * times * 7 >= span) ?? 10);
  return Array.from({ length: Math.ceil((0.94 * span) / step) }, (_, index) => index * step);
}

/**
 * @param {string} name @param {string} title @param {string[]} headings @param {Attempt[]} attempts
 * @param {(attempt: Attempt) => import("./dom.js").Child[]} cells
 */
function list(name, title, headings, attempts, cells) {
  const rows = (/** @type {Attempt[]} */ own) =>
    table(["Task", "Time", ...headings], own.map((one) => [attemptLink(one.attempt), duration(one.time), ...cells(one)]), "tasks", own.map((one) => one.attempt));
  const longest = attempts.toSorted((a, b) => b.time - a.time);
  const rest = longest.slice(LISTED.first, LISTED.most);
  const more = `Show ${rest.length} more${longest.length > LISTED.most ? ` of ${longest.length.toLocaleString()}` : ""}`;
  return longest.length > 0 && keyed(name, el("section", name, el("h2", "", title), rows(longest.slice(0, LISTED.first)),
    rest.length > 0 && el("details", "", el("summary", "", more), rows(rest))));
}

/** @param {Attempt} attempt */
const inputOf = ({ input: [first] }) => (first ? el("code", "", rangeText(first)) : null);

/** @param {Attempt} attempt */
function doing({ progress = 0, message, log }) {
  const read = progress >= 0.99 ? "has read its input, and is still working" : `has read ${Math.floor(progress * 100)}%`;
  const line = log?.trimEnd().split("\n").at(-1);
  return el("span", "", message ? `${read}; ${message}` : read, line ? el("code", "line faint", line.slice(-200)) : null);
}

/** @param {Attempt} attempt @param {string} jobState */
function why({ state, isSlow, ratio, cause, message }, jobState) {
  const stopped = state === "KILLED" && (jobState === "KILLED" ? "still running when the job was killed" : "stopped");
  return [isSlow && `${ratio.toFixed(1)}× the median`, stopped, state === "FAILED" && (cause?.message ?? "failed"), message].filter(Boolean).join("; ");
}

/** @param {TaskEvent[]} ended @param {import("./api.js").Status} job @param {number} now */
export function timeline(ended, job, now) {
  // The status may be older than the events.
  const latest = new Set(ended.slice(-1000).map((event) => event.attempt));
  const running = job.running.filter((own) => !latest.has(own.attempt));
  const events = ended.concat(running.map((own) => ({ ...own, state: "RUNNING", finished: now, cause: null })));
  if (events.length === 0) {
    const states = { PREP: "The job is waiting for its turn.", RUNNING: "Its tasks are about to start.", KILLED: "It never started: it was killed while it waited." };
    return [empty(states[/** @type {keyof states} */ (job.state)] ?? "No task ran.")];
  }
  const start = events.reduce((first, event) => Math.min(first, event.started), Infinity);
  const end = events.reduce((last, event) => Math.max(last, event.finished), job.state === "RUNNING" ? now : 0);
  const span = Math.max(end - start, 1);
  /** @param {HTMLElement} element @param {number} from @param {number} [length] */
  const placed = (element, from, length) => {
    Object.assign(element.style, { left: `${(100 * from) / span}%`, width: length === undefined ? "" : `${(100 * length) / span}%` });
    return element;
  };

  /** @param {Attempt} attempt @param {string} phase */
  const block = (attempt, phase) => {
    const title = [`${attemptName(attempt.attempt)}: ${duration(attempt.time)}`, attempt.cause?.message ?? attempt.message].filter(Boolean).join("\n");
    const tone = attempt.isSlow ? "slow" : ["SUCCEEDED", "RUNNING"].includes(attempt.state) ? phase : attempt.state;
    const className = `block ${tone}${attempt.state === "RUNNING" ? " live" : ""}`;
    // The keyboard would never get past thousands. The lists below have those that matter.
    const link = el("a", { className, title, href: attemptAddress(attempt.attempt), tabIndex: events.length > 2 * OWN_ROWS ? -1 : 0 });
    return keyed(attempt.attempt, placed(link, attempt.started - start, attempt.time));
  };

  const phases = [phaseOf(events, "m", "Map"), phaseOf(events, "r", "Reduce")].filter((phase) => phase.attempts.length > 0);
  const chart = el("div", "timeline", el("div", "ticks", ...ticksOf(span).map((at) => placed(el("span", "", at ? duration(at) : "0"), at))));
  for (const { name, attempts, median, times } of phases) {
    const spread = times.length > 1 ? `median ${duration(median)}, slowest ${duration(times[times.length - 1])}` : "";
    const cut = attempts.length > DRAWN ? `; the slowest and a sample of ${attempts.length.toLocaleString()} are drawn` : "";
    chart.append(el("h3", "", el("span", "", name, " ", el("span", "faint", spread + cut))));
    for (const row of rowsOf(attempts)) {
      const label = attempts.length > OWN_ROWS ? "" : attemptName(row[0].attempt);
      chart.append(el("div", "lane", el("span", "faint", label), el("div", "", ...row.map((attempt) => block(attempt, name)))));
    }
  }
  const legend = Object.entries({ Map: "Map", Reduce: "Reduce", "Map live": "Running", slow: "Straggler", FAILED: "Failed", KILLED: "Killed" });
  const all = phases.flatMap((phase) => phase.attempts);
  const isNotable = (/** @type {Attempt} */ own) => own.isSlow || own.state === "FAILED" || (own.state === "KILLED" && job.state === "KILLED");
  return [
    chart,
    el("p", "legend", ...legend.map(([className, label]) => el("span", "", el("span", `swatch ${className}`), label))),
    list("running", "Running now", ["Doing", "Input"], all.filter((own) => own.state === "RUNNING"), (own) => [doing(own), inputOf(own)]),
    list("notable", "What held it up", ["Why it stands out", "Input"], all.filter((own) => own.state !== "RUNNING" && isNotable(own)), (own) => [why(own, job.state), inputOf(own)]),
  ];
}
