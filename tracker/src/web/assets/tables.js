// A job's counters and configuration.

import { el, empty, table } from "./dom.js";

/** @param {{ group: string, name: string, total: string }[]} all */
export function counters(all) {
  if (all.length === 0) return [empty("Counters appear as tasks end.")];
  const groups = [...Map.groupBy(all, (counter) => counter.group)].map(([group, own]) =>
    el("section", "", el("h2", "", group), table([], own.map(({ name, total }) => [name, BigInt(total).toLocaleString()]), "figures")),
  );
  return [el("div", "columns", ...groups)];
}

/** @param {string} origin */
const plainly = (origin) => ({ "howdah-default": "default", programmatically: "the program" })[origin] ?? origin;

/** Hadoop stores a streaming command as it would a form's field. @param {string} key @param {string} value */
const asTyped = (key, value) => (/^stream\.\w+\.streamprocessor$/.test(key) ? (new URLSearchParams(`v=${value}`).get("v") ?? value) : value);

/**
 * @param {{ key: string, value: ?string, origins: string[], is_default: boolean }[]} all
 * @param {string} search @param {boolean} withDefaults
 */
export function configuration(all, search, withDefaults) {
  if (all.length === 0) return [empty("This job's configuration is kept when it ends.")];
  const wanted = search.trim().toLowerCase();
  const rows = all
    .filter((setting) => withDefaults || wanted || !setting.is_default)
    .map(({ key, value, origins }) => [key, asTyped(key, value ?? ""), origins.map(plainly).join(" → ")])
    .filter((cells) => cells.join("\n").toLowerCase().includes(wanted));
  return [rows.length > 0 ? table(["Key", "Value", "Origin"], rows, "conf") : empty("No key fits.")];
}
