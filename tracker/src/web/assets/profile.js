// Where a job's time went, and what to do about it.

import { attemptLink, attemptName, bar, duration, el, keyed, table } from "./dom.js";

/** @typedef {import("./api.js").Analysis} Analysis */

/** @param {Analysis} analysis */
export function advice(analysis) {
  const ofSteps = analysis.steps.flatMap((step) => step.jobs.flatMap((job) => job.advice.map(({ text }) => `Step ${step.name}: ${text}`)));
  const all = [...analysis.advice.map(({ text }) => text), ...ofSteps];
  const sentence = (/** @type {string} */ text) => el("p", "", ...text.split("`").map((part, index) => (index % 2 ? el("code", "", part) : part)));
  return all.length > 0 && keyed("advice", el("section", "card padded advice", el("h2", "", "What would make it faster"), ...all.map(sentence)));
}

/** @param {Analysis} job @param {boolean} hasPage Whether its attempts are those of this page. */
function ofJob(job, hasPage) {
  const times = job.times.filter((own) => Math.max(own.wall_millis, own.task_millis) >= 0.5).map(({ on, wall_millis, task_millis }) =>
    [on, bar(wall_millis / Math.max(job.millis, 1), "Map", on), duration(wall_millis), task_millis > 0 && duration(task_millis)]);
  const chain = job.chain.map(({ attempt, millis, input }) => [hasPage ? attemptLink(attempt) : attemptName(attempt), duration(millis), input && el("code", "", input)]);
  const cut = job.chain_length > chain.length && el("span", "faint", ` the longest ${chain.length} of ${job.chain_length.toLocaleString()}`);
  const keys = job.keys.map(([key, share]) => [el("code", "", key || "(empty)"), bar(share, "Reduce", "Share"), `${Math.round(share * 100)}%`]);
  return el("div", "columns",
    el("section", "", el("h2", "", "Where the time went"), table(["", "", "Wall", "In all tasks"], times, "shares")),
    chain.length > 0 && el("section", "", el("h2", "", "The tasks that set the total", cut), table([], chain, "tasks")),
    keys.length > 0 && el("section", "", el("h2", "", "The heaviest keys"), table([], keys, "shares keys")),
    job.reducer_skew !== null && el("p", "faint", `The largest reducer had ${job.reducer_skew.toFixed(1)}× the mean input.`));
}

/** @param {Analysis} analysis */
export function profile(analysis) {
  if (analysis.steps.length === 0) return [ofJob(analysis, true)];
  return [
    el("p", "", analysis.step_chain.length > 0 ? `The steps that set the total: ${analysis.step_chain.join(" → ")}` : "No step has run."),
    ...analysis.steps.flatMap((step) => step.jobs.map((job) => keyed(job.job, el("section", "step", el("h3", "", `Step ${step.name}`), ofJob(job, false))))),
  ];
}
