// Chooses the page by the address, keeps it fresh, and asks for a token when there is none.

import { Refusal, address, ask, saved, token } from "./api.js";
import { el, tab } from "./dom.js";
import { jobPage } from "./job.js";
import { jobsPage } from "./jobs.js";

const INTERVAL = 1000;
/** The tracker is missed after this long. */
const PATIENCE = 3000;
/** @param {string} selector */
const part = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
/** Counts the pages shown, so that an old one stops refreshing. */
let shown = 0;
/** The page at hand, what it is a page of, and how to make it refresh now. */
let current = /** @type {{ page?: import("./api.js").Page, subject?: string, wake?: () => void }} */ ({});
const troubles = { silence: "", refusal: "" };

/** @param {keyof troubles} kind @param {string} trouble */
function warn(kind, trouble) {
  troubles[kind] = trouble;
  const text = troubles.silence || troubles.refusal;
  Object.assign(part("#trouble"), { textContent: text, hidden: !text });
}

/** @param {string} reason */
function signIn(reason) {
  shown += 1;
  current = {};
  token.forget();
  warn("refusal", "");
  document.title = "Sign in · Howdah";
  const field = el("input", { type: "password", id: "token", required: true, autocomplete: "current-password" });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    token.keep(field.value);
    route();
  };
  part("nav").replaceChildren();
  part("#session").replaceChildren();
  part("main").replaceChildren(
    el(
      "form",
      { className: "card sign-in", onsubmit },
      el("h1", "", "Sign in"),
      el("label", { htmlFor: "token" }, "Your token"),
      field,
      reason && el("p", { className: "reason", role: "alert" }, `Refused: ${reason}.`),
      el("button", "primary", "Sign in"),
      el("p", "faint", "The first admin's is in ", el("code", "", "tracker/admin.token"), " under ", el("code", "", "HOWDAH_HOME"), "."),
      el("p", "faint", "Others get theirs from ", el("code", "", "howdah tracker user add"), "."),
    ),
  );
  field.focus();
}

/** @param {string} section @param {string} id */
async function open(section, id) {
  /** @type {import("./api.js").Overview} */
  const overview = await ask("overview");
  if (saved) return jobPage(saved.id, overview);
  const isLocal = section === "local" || id.startsWith("job_local");
  part("nav").replaceChildren(tab("#/", !isLocal, "Jobs"), overview.is_admin ? tab("#/local", isLocal, "Local history") : "");
  part("#session").replaceChildren(el("span", "faint", overview.user), el("button", { onclick: () => signIn("") }, "Sign out"));
  return section === "jobs" ? jobPage(id, overview) : jobsPage(isLocal, overview);
}

async function route() {
  if (!token.exists()) return signIn("");
  const [section = "", id = ""] = saved ? [] : address().parts;
  if (current.subject === `${section}/${id}`) {
    current.page?.draw();
    return current.wake?.();
  }
  const mine = ++shown;
  const own = /** @type {typeof current} */ ({ subject: `${section}/${id}` });
  current = own;
  while (mine === shown) {
    const asked = location.hash;
    let mayChange = true;
    try {
      const page = (own.page ??= await open(section, id));
      mayChange = (document.hidden && page.root.isConnected) || (await page.refresh());
      if (mine !== shown) return;
      if (!page.root.isConnected) {
        part("main").replaceChildren(page.root);
        scrollTo(0, 0);
      }
      warn("refusal", "");
    } catch (error) {
      if (mine !== shown) return;
      if (error instanceof Refusal && error.status === 401) return signIn(error.message);
      if (error instanceof Refusal && error.status < 500) {
        current = {};
        return part("main").replaceChildren(el("p", "card empty", `${error.message}. `, el("a", { href: "#/" }, "All jobs")));
      }
      warn("refusal", `The tracker does not answer (${error instanceof Error ? error.message : error}). Trying again…`);
    }
    if (asked !== location.hash) continue;
    await new Promise((wake) => {
      own.wake = () => wake(null);
      if (mayChange && !saved) setTimeout(wake, INTERVAL);
    });
  }
}

/** Apart from the page's own requests, which may be slow for good reasons, or over. */
async function watchTracker() {
  for (;;) {
    const isUp = document.hidden || (await fetch("health", { signal: AbortSignal.timeout(PATIENCE) }).then((answer) => answer.ok, () => false));
    warn("silence", isUp ? "" : "The tracker does not answer. What you see may be out of date. Trying again…");
    await new Promise((wake) => setTimeout(wake, 2 * INTERVAL));
  }
}

addEventListener("hashchange", route);
// Another tab has signed in or out.
addEventListener("storage", () => {
  current = {};
  route();
});
document.addEventListener("visibilitychange", () => current.wake?.());
route();
if (!saved) watchTracker();
