// A room's lanes, its human checks, and where its tickets go.

/**
 * @typedef {object} Fairness
 * @property {{name: string, waiting: number}[]} lanes
 * @property {number} staff
 * @property {{passed: number, failed: number, unanswered: number} | null} checks
 * @property {{tickets: number, busiest: number[], busiest_share: number}} addresses
 * @property {number | null} tickets_per_address
 */

const whole = new Intl.NumberFormat("en").format;
const percent = new Intl.NumberFormat("en", { style: "percent" }).format;

/** @type {(list: HTMLElement, rows: [name: string, value: string][]) => void} */
function fill(list, rows) {
  const text = JSON.stringify(rows);
  if (list.dataset.shown === text) return;
  list.dataset.shown = text;
  /** @type {(kind: string, textContent: string) => HTMLElement} */
  const cell = (kind, textContent) => Object.assign(document.createElement(kind), { textContent });
  list.replaceChildren(...rows.flatMap(([name, value]) => [cell("dt", name), cell("dd", value)]));
}

/**
 * @param {(name: string) => HTMLElement} part
 * @param {Fairness} report
 */
export function showFairness(part, { lanes, staff, checks, addresses, tickets_per_address: allowance }) {
  /** @type {[string, string][]} */
  const waiting = lanes.map((lane) => [lane.name, whole(lane.waiting)]);
  fill(part("lanes"), staff ? [["staff in the shop", whole(staff)], ...waiting] : waiting);
  fill(part("addresses"), [
    ["tickets lately", whole(addresses.tickets)],
    ["to the ten busiest", addresses.tickets ? percent(addresses.busiest_share) : "–"],
    ["to the busiest", whole(addresses.busiest[0] ?? 0)],
    ["allowance of each", allowance === null ? "no limit" : whole(allowance)],
  ]);
  fill(
    part("checks"),
    checks
      ? [["passed", whole(checks.passed)], ["failed", whole(checks.failed)], ["no verdict from the provider", whole(checks.unanswered)]]
      : [["the room has none", ""]],
  );
}
