// One job: where it stands, why it failed or is slow, and a tab each for its tasks, its time, its logs and the rest.

import { address, ask, isActive, phaseShares, saved } from "./api.js";
import { attemptLink, badge, bar, clock, duration, el, empty, fact, keyed, rangeText, show, tab } from "./dom.js";
import { graph } from "./graph.js";
import { logs } from "./logs.js";
import { advice, profile } from "./profile.js";
import { configuration, counters } from "./tables.js";
import { timeline } from "./timeline.js";

/** @typedef {import("./api.js").Status} Status */
/** @typedef {import("./api.js").TaskEvent} TaskEvent */

const VIEWS = { tasks: "Tasks", profile: "Profile", logs: "Logs", counters: "Counters", conf: "Configuration" };
/** What is costly to fetch or to draw takes at most this share of the time. */
const BUSY_SHARE = 0.1;

/** @param {Status} job @param {TaskEvent[]} events @param {number} now @param {boolean} isFlow */
function summary(job, events, now, isFlow) {
  const { user, queue, reduces, output } = job.profile;
  /** @param {string} name @param {"m" | "r"} letter */
  const phase = (name, letter) => {
    const { tasks, done, running, read } = phaseShares(job, letter);
    const words = `${done.toLocaleString()} of ${tasks.toLocaleString()} done${running ? `, ${running} running` : ""}`;
    return el("div", "", el("strong", "", name), el("span", "faint", words), bar(tasks ? done / tasks : 1, job.state, name, read / Math.max(tasks, 1)));
  };
  const end = job.finished ?? (isActive(job) ? now : job.started);
  const began = [...events, ...job.running].reduce((first, own) => Math.min(first, own.started), end);
  return [
    !isFlow && el("div", "phases", phase("Map", "m"), reduces > 0 && phase("Reduce", "r")),
    el("dl", "", fact("User", user), fact("Queue", queue), fact("Submitted", clock(job.started)),
      fact("Waited", duration(began - job.started)), began < end && fact("Ran", duration(end - began)),
      fact("Output", el("code", "", output)), !isFlow && job.message && fact("Last status", job.message)),
  ];
}

/** One word of a shell's command. @param {string} word */
const quoted = (word) => (/^[\w:/.@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** @param {string} id @param {import("./api.js").Failure} failure @param {?string} tracker */
function failureReport(id, { cause, attempt, input, more_input, stderr }, tracker) {
  const ranges = input.map((range) => el("code", "line", rangeText(range)));
  // A tracker that listens on every address is to be reached as this page was.
  const reachable = tracker?.replace(/(0\.0\.0\.0|\[::\])(?=:\d+$)/, location.hostname);
  const option = reachable && !id.startsWith("job_local") ? `-jt ${quoted(reachable)} ` : "";
  const replay = attempt && `howdah replay ${option}${id} ${attempt.split("_").slice(-3, -1).join("_")}`;
  return el("section", "card padded failure", el("h2", "", "Why it failed"), el("p", "cause", cause.message),
    stderr.length > 0 && el("pre", { tabIndex: 0 }, stderr.join("\n")),
    el("dl", "", attempt && fact("Task", attemptLink(attempt)),
      ranges.length > 0 && fact("Input", ...ranges, more_input > 0 && `and ${more_input} more`),
      replay && fact("Run it again", el("code", "replay", replay))));
}

/** @param {string} id */
function killButton(id) {
  const button = el("button", { className: "danger", hidden: true }, "Kill job");
  button.onclick = async () => {
    if (!confirm(`Kill ${id}? Its unfinished output is discarded.`)) return;
    Object.assign(button, { disabled: true, textContent: "Stopping…" });
    await ask(`jobs/${id}/kill`, "POST").catch((error) => {
      Object.assign(button, { disabled: false, textContent: "Kill job" });
      alert(error.message);
    });
  };
  return button;
}

/** @param {string} id @param {import("./api.js").Overview} overview @returns {import("./api.js").Page} */
export function jobPage(id, overview) {
  const path = `jobs/${encodeURIComponent(id)}`;
  const [title, notes, facts, tabs, body] = [el("div", ""), el("div", ""), el("section", "card padded"), el("div", "tabs"), el("div", "")];
  const kill = killButton(id);
  const search = el("input", { type: "search", oninput: () => draw() });
  const defaults = el("input", { type: "checkbox", onchange: () => draw() });
  const withDefaults = el("label", "", defaults, " Show defaults");
  const controls = el("div", "choices controls", search, withDefaults);

  /** @type {{ status: Status, may_kill: boolean, now: number } | undefined} */
  let known;
  /** @type {TaskEvent[]} */
  let events = [];
  /** The latest answer of each route, the job's state then, and when to ask again. @type {Record<string, { data: any, state: string, due: number }>} */
  const fetched = {};
  let [shownView, nextDrawing] = ["", 0];
  const viewAtHand = () => (address().parts[2] in VIEWS ? address().parts[2] : "tasks");

  /** @param {string} route @param {Status} job */
  async function renew(route, job) {
    const last = fetched[route];
    if (last?.state === job.state && (route === "conf" || !isActive(job) || Date.now() < last.due)) return;
    const began = Date.now();
    // Only a tracker has the configuration of a job that is under way.
    const isKept = route !== "conf" || saved || !(isActive(job) && id.startsWith("job_local"));
    fetched[route] = { data: isKept ? await ask(`${path}/${route}`) : [], state: job.state, due: began + (Date.now() - began) / BUSY_SHARE };
  }

  /** @param {string} view @param {Status} job @param {number} now @param {import("./api.js").Step[]} steps */
  function content(view, job, now, steps) {
    if (view === "tasks") return steps.length > 0 ? graph(id, steps, now) : timeline(events, job, now);
    if (!fetched[view]) return [empty("Loading…")];
    const { data } = fetched[view];
    if (view === "logs") return logs(data, events, job, search.value, address().query.get("task"));
    return view === "profile" ? profile(data) : view === "conf" ? configuration(data, search.value, defaults.checked) : counters(data);
  }

  function draw(withBody = true) {
    if (!known) return;
    const [{ status: job, may_kill, now }, view] = [known, viewAtHand()];
    /** @type {import("./api.js").Analysis | undefined} */
    const analysis = fetched.profile?.data;
    const steps = job.running.find((own) => own.steps)?.steps ?? analysis?.steps ?? [];
    document.title = `${job.profile.name || id} · Howdah`;
    kill.hidden = !(may_kill && isActive(job));
    show(title, [el("h1", "", el("span", "", job.profile.name || id), badge(job.state)), el("code", "faint", id)]);
    show(notes, [job.failure && keyed("failure", failureReport(id, job.failure, overview.address)), analysis ? advice(analysis) : null]);
    show(facts, summary(job, events, now, steps.length > 0));
    show(tabs, Object.entries(VIEWS).map(([name, label]) => tab(`#/${path}/${name}`, name === view, name === "tasks" && steps.length > 0 ? "Steps" : label)));
    if (view !== shownView) {
      const label = view === "logs" ? "Search the logs" : "Search the configuration";
      Object.assign(search, { value: "", placeholder: label, ariaLabel: label });
      [controls.hidden, withDefaults.hidden, shownView] = [view !== "logs" && view !== "conf", view !== "conf", view];
      body.replaceChildren();
    } else if (!withBody) return;
    const began = Date.now();
    const followed = [...body.querySelectorAll("pre.live")].filter((log) => log.scrollTop + log.clientHeight >= log.scrollHeight - 4);
    const old = new Set(body.querySelectorAll("pre.live"));
    show(body, content(view, job, now, steps));
    for (const log of body.querySelectorAll("pre.live")) if (followed.includes(log) || !old.has(log)) log.scrollTop = log.scrollHeight;
    nextDrawing = began + (Date.now() - began) / BUSY_SHARE;
  }

  async function refresh() {
    /** @type {NonNullable<typeof known>} */
    const latest = await ask(path);
    const [job, view] = [latest.status, viewAtHand()];
    const routes = new Set(["profile", view === "tasks" ? "profile" : view]);
    const [more] = await Promise.all([saved && events.length > 0 ? [] : ask(`${path}/events?first=${events.length}`), ...[...routes].map((route) => renew(route, job))]);
    [known, events] = [latest, more.length > 0 ? events.concat(more) : events];
    draw(!isActive(job) || Date.now() >= nextDrawing);
    return isActive(job);
  }

  const root = el("div", "", el("div", "heading", title, kill), notes, facts, el("section", "card", tabs, el("div", "padded", controls, body)));
  return { root, draw, refresh };
}
