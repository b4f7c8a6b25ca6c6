// The tracker's JSON routes, and the token that opens them.

/**
 * @typedef {{ kind: string, message: string }} Cause
 * @typedef {{ path: string, start: number, len: number }} Range
 * @typedef {{ cause: Cause, attempt: ?string, input: Range[], more_input: number, stderr: string[] }} Failure
 * @typedef {{ name: string, user: string, queue: string, maps: number, reduces: number, output: string }} Profile
 * @typedef {{ attempt: string, worker: string, input: Range[], started: number, progress: number, message: ?string,
 *   log?: string, steps?: Step[] }} Running
 * @typedef {{ name: string, reads: string[], state: string, reason: string, progress: [number, number],
 *   held_up_by: ?string, started: ?number, finished: ?number, jobs: Analysis[] }} Step
 * @typedef {{ job: string, millis: number, times: { on: string, wall_millis: number, task_millis: number }[],
 *   chain: { attempt: string, state: string, millis: number, input: ?string }[], chain_length: number,
 *   keys: [string, number][], reducer_skew: ?number, advice: { text: string }[], steps: Step[],
 *   step_chain: string[] }} Analysis
 * @typedef {{ id: string, running: Running[], profile: Profile, state: string, map_progress: number, reduce_progress: number,
 *   message: ?string, started: number, finished: ?number, failure: ?Failure }} Status
 * @typedef {{ attempt: string, state: string, started: number, finished: number, message: ?string,
 *   cause: ?Cause, input: Range[] }} TaskEvent
 * @typedef {{ state: string, queue: string, user: string, jobs: number }} Total
 * @typedef {{ user: string, is_admin: boolean, runner: string, max_running: number, queues: string[],
 *   address: ?string, totals: Total[] }} Overview
 * @typedef {{ root: HTMLElement, draw: () => void, refresh: () => Promise<boolean> }} Page
 *   `draw` shows what is known for the address at hand. `refresh` asks for more, and says whether that may change.
 */

const TOKEN = "howdah.token";

/** In a page that was saved as a file: all that the tracker would say. @type {?Record<string, any>} */
export const saved = JSON.parse(document.getElementById("answers")?.textContent ?? "null");

/** The path's parts and the query of the address at hand. */
export function address() {
  const [path, query] = location.hash.slice(1).split("?");
  return { parts: path.split("/").slice(1), query: new URLSearchParams(query) };
}

export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const token = {
  exists: () => saved !== null || localStorage.getItem(TOKEN) !== null,
  /** @param {string} text */
  keep: (text) => localStorage.setItem(TOKEN, encodeURIComponent(text.trim())),
  forget: () => localStorage.removeItem(TOKEN),
};

/** @param {string} path @param {string} [method] @returns {Promise<any>} */
export async function ask(path, method = "GET") {
  if (saved) return saved[path === "overview" ? path : (path.split("?")[0].split("/")[2] ?? "job")];
  const headers = { Authorization: `Bearer ${localStorage.getItem(TOKEN)}` };
  const response = await fetch(`api/${path}`, { method, headers, signal: AbortSignal.timeout(60000) });
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({ message: response.statusText }));
  throw new Refusal(response.status, refusal.message);
}

/** @param {Status} status */
export const isActive = (status) => status.state === "PREP" || status.state === "RUNNING";

/** The shares of a phase's tasks that have ended, and that are under way. @param {Status} job @param {"m" | "r"} letter */
export function phaseShares(job, letter) {
  const [tasks, progress] = letter === "m" ? [job.profile.maps, job.map_progress] : [job.profile.reduces, job.reduce_progress];
  const running = job.running.filter((own) => own.attempt.split("_").at(-3) === letter);
  // A task's progress is how much it has read, and it may work for long after that.
  const read = running.reduce((sum, own) => sum + own.progress, 0);
  const done = Math.max(0, Math.round(progress * tasks - read));
  return { tasks, done, running: running.length, read };
}
