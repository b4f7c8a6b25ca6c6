// The list of jobs. Its filters are in the address, so that a view can be bookmarked.

import { address, ask, isActive, phaseShares } from "./api.js";
import { STATES, badge, bar, clock, duration, el, empty, show, tab, table } from "./dom.js";

/** @param {import("./api.js").Status} job @param {number} now */
function row(job, now) {
  const { name, user, queue } = job.profile;
  const phases = [phaseShares(job, "m"), phaseShares(job, "r")].filter((phase) => phase.tasks > 0);
  const share = (/** @type {"done" | "read"} */ part) => phases.reduce((sum, phase) => sum + phase[part] / phase.tasks / phases.length, 0);
  const remark = job.failure?.cause.message ?? (job.state === "SUCCEEDED" ? null : job.message);
  const progress = bar(job.state === "SUCCEEDED" ? 1 : share("done"), job.state, "Progress", share("read"));
  return [
    el("a", { href: `#/jobs/${job.id}`, className: "job" }, el("strong", { title: name }, name || job.id), el("code", "faint", job.id)),
    badge(job.state),
    el("div", "remarked", progress, remark && el("span", { className: "faint", title: remark }, remark)),
    user,
    queue,
    clock(job.started),
    duration((job.finished ?? (isActive(job) ? now : job.started)) - job.started),
  ];
}

/** @param {boolean} isLocal @param {import("./api.js").Overview} first @returns {import("./api.js").Page} */
export function jobsPage(isLocal, first) {
  const title = isLocal ? "Local history" : "Jobs";
  document.title = `${title} · Howdah`;
  let overview = first;
  /** The page of the list that is shown. @type {?string} */
  let shownPage = address().query.get("before");

  /** The address at hand, with one filter changed. @param {string} name @param {string} value */
  function linkWith(name, value) {
    const { query } = address();
    query.delete("before");
    if (value) query.set(name, value);
    else query.delete(name);
    return `#/${isLocal ? "local" : ""}?${query}`;
  }

  const choices = /** @type {const} */ (["queue", "user"]).map((name) => {
    const select = el("select", { ariaLabel: name, onchange: () => (location.hash = linkWith(name, select.value)) });
    return { name, select, seen: new Set(name === "queue" ? ["", ...first.queues] : [""]) };
  });
  const search = el("input", { type: "search", placeholder: "Name or id", ariaLabel: "Search" });
  search.oninput = () => location.replace(linkWith("text", search.value));
  const [states, list, pages] = [el("div", "tabs"), el("div", ""), el("div", "pages")];

  function draw() {
    const { query } = address();
    if (document.activeElement !== search) search.value = query.get("text") ?? "";
    const totals = overview.totals.filter(({ queue, user }) => queue === (query.get("queue") ?? queue) && user === (query.get("user") ?? user));
    const count = (/** @type {string} */ state) => totals.reduce((sum, total) => sum + (!state || total.state === state ? total.jobs : 0), 0);
    show(states, ["", ...Object.keys(STATES)].map((state) =>
      tab(linkWith("state", state), state === (query.get("state") ?? ""), STATES[state] ?? "All", el("span", "count", count(state).toLocaleString())),
    ));
    for (const { name, select, seen } of choices) {
      const chosen = query.get(name) ?? "";
      for (const value of [chosen, ...overview.totals.map((total) => total[name])]) seen.add(value);
      show(select, [...seen].sort().map((value) => el("option", { value }, value || `All ${name}s`)));
      if (select.value !== chosen) select.value = chosen;
    }
  }

  async function refresh() {
    const { query } = address();
    /** @type {[import("./api.js").Overview, { jobs: import("./api.js").Status[], before: ?number, now: number }]} */
    const [counted, { jobs, before, now }] = await Promise.all([ask(`overview?local=${isLocal}&${query}`), ask(`jobs?local=${isLocal}&${query}`)]);
    if (`${query}` !== `${address().query}`) return true;
    overview = counted;
    draw();
    const nothing = query.size > 0 ? "No job fits these filters." : isLocal ? "No job has run locally." : `No jobs yet. Add --runner ${first.address} to a command to submit one.`;
    const headings = ["Job", "State", "Progress", "User", "Queue", "Submitted", "Time"];
    show(list, [jobs.length === 0 ? empty(nothing) : table(headings, jobs.map((job) => row(job, now)), "jobs", jobs.map((job) => job.id))]);
    show(pages, [
      query.has("before") && el("a", { href: linkWith("before", "") }, "← Newest"),
      before !== null && el("a", { href: linkWith("before", `${before}`) }, "Older →"),
    ]);
    if (shownPage !== query.get("before")) scrollTo(0, 0);
    shownPage = query.get("before");
    return true;
  }

  const about = isLocal ? "Jobs that ran without a tracker, from this HOWDAH_HOME." : `Up to ${first.max_running} at once, on the ${first.runner} runner.`;
  const filters = el("div", "choices", search, ...choices.map((choice) => choice.select));
  const heading = el("div", "heading", el("div", "", el("h1", "", title), el("p", "faint", about)), filters);
  return { root: el("div", "", heading, el("section", "card", states, list), pages), draw, refresh };
}
