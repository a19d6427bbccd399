// The dashboard: each room's figures, charts and controls, from the admin API.

import { chart, fromTemplate } from "./chart.js";
import { showFairness } from "./fairness.js";

/**
 * @typedef {{entered: number, dropped: number, missed: number}} Totals
 * @typedef {object} Point
 * @property {number} at
 * @property {number} waiting
 * @property {number} active
 * @property {Totals} totals
 * @property {number | null} target_per_second
 * @property {number | null} p95_seconds
 * @property {number} error_share
 * @typedef {Point & {rates: Totals}} Rated
 * @typedef {Record<string, string | number | boolean | null>} Knobs
 * @typedef {Figures & import("./fairness.js").Fairness} Report
 * @typedef {object} Figures
 * @property {string} room
 * @property {number} sold
 * @property {number | null} stock
 * @property {number | null} max_active
 * @property {number | null} eta_seconds
 * @property {number | null} target_latency_seconds
 * @property {number} nodes
 * @property {boolean} paused
 * @property {boolean} rebuilding
 * @property {string} limited_by
 * @property {Knobs} file
 * @property {Knobs} overrides
 * @property {Point} now
 */

const HISTORY_SECONDS = 900;
const SMOOTHING_SECONDS = 10;
/** @type {Record<string, string>} */
const LIMITS = {
  nothing: "Quiet: nobody waits",
  rate: "Limited by the rate",
  cap: "Limited by the cap",
  stock: "Limited by the stock",
  health: "Slowed for the shop’s health",
  pause: "Paused",
  data_loss: "Paused: the store lost data. Check the sales, then resume",
  not_open: "Not open yet",
  closed: "Closed",
  store_down: "The store is down",
  store_latency: "Limited by Redis's latency",
};

const signIn = /** @type {HTMLFormElement} */ (document.getElementById("sign-in"));
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const connection = /** @type {HTMLElement} */ (document.getElementById("connection"));
/** @type {Map<string, ReturnType<typeof roomPanel>>} */
const panels = new Map();

const whole = new Intl.NumberFormat("en").format;
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
/** @param {number} seconds */
const latency = (seconds) => (seconds < 1 ? `${short(seconds * 1000)} ms` : `${short(seconds)} s`);
/** @param {number} seconds */
const duration = (seconds) => (seconds < 120 ? `${seconds} s` : seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${short(seconds / 3600)} h`);

/**
 * @param {string} path
 * @param {object} [body]
 */
async function api(path, method = "GET", body = undefined) {
  const headers = { authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const response = await fetch(`api/rooms${path}`, { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(5000) });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error, { cause: response.status === 401 ? "token" : answer.field });
  return answer;
}

/**
 * Adds how fast each total has been rising.
 * @param {Point[]} points
 * @returns {Rated[]}
 */
function withRates(points) {
  let from = 0;
  return points.map((point) => {
    while (points[from].at < point.at - SMOOTHING_SECONDS) from += 1;
    const { at, totals } = points[from];
    /** @param {keyof Totals} total */
    const rate = (total) => Math.max(0, point.totals[total] - totals[total]) / Math.max(point.at - at, 1);
    return { ...point, rates: { entered: rate("entered"), dropped: rate("dropped"), missed: rate("missed") } };
  });
}

/** @param {() => Report} report */
function roomCharts(report) {
  /** @type {typeof chart<Rated>} */
  const rated = chart;
  return [
    rated("The line", short, 10, [{ name: "waiting", color: "red", value: (point) => point.waiting }]),
    rated("Active turns", short, 10, [
      { name: "active", color: "blue", value: (point) => point.active },
      { name: "cap", color: "soft", aim: true, value: () => report().max_active },
    ]),
    rated("Admissions a second", short, 1, [
      { name: "entering", color: "green", value: (point) => point.rates.entered },
      { name: "target", color: "soft", aim: true, value: (point) => point.target_per_second },
    ]),
    rated("Abandonment a second", short, 1, [
      { name: "left", color: "amber", value: (point) => point.rates.dropped },
      { name: "no-show", color: "violet", value: (point) => point.rates.missed },
    ]),
    rated("Shop latency", latency, 0.01, [
      { name: "p95", color: "violet", value: (point) => point.p95_seconds },
      { name: "target", color: "soft", aim: true, value: () => report().target_latency_seconds },
    ]),
    rated("Shop errors", (share) => `${short(share * 100)}%`, 0.02, [{ name: "5xx", color: "red", value: (point) => point.error_share }]),
  ];
}

/**
 * @param {Report} report
 * @param {Point[]} points
 */
function roomPanel(report, points) {
  const element = fromTemplate("room");
  /** @param {string} name */
  const part = (name) => /** @type {HTMLButtonElement} */ (element.querySelector(`[data-part="${name}"]`));
  const inputs = [...element.querySelectorAll("input")];
  const charts = roomCharts(() => report);
  part("charts").append(...charts.map(({ element }) => element));

  /** @type {(path: string, method: string, body?: object, applied?: HTMLInputElement[]) => Promise<void>} */
  async function change(path, method, body, applied = inputs) {
    inputs.forEach((input) => input.removeAttribute("aria-invalid"));
    try {
      const changed = await api(`/${report.room}${path}`, method, body);
      applied.forEach((input) => delete input.dataset.edited);
      part("problem").textContent = "";
      update(changed);
    } catch (caught) {
      const error = /** @type {Error} */ (caught);
      part("problem").textContent = error.message;
      inputs.find((input) => input.name === error.cause)?.setAttribute("aria-invalid", "true");
    }
  }
  inputs.forEach((input) => input.addEventListener("input", () => (input.dataset.edited = "")));
  part("pause").onclick = () => change("", "PATCH", { paused: !report.paused }, []);
  part("clear").onclick = () => change("", "PATCH", Object.fromEntries(inputs.map((input) => [input.name, null])));
  part("controls").onsubmit = (event) => {
    event.preventDefault();
    /** @param {HTMLInputElement} input */
    const value = ({ value, inputMode }) => (inputMode === "numeric" && /^\s*\d+\s*$/.test(value) ? Number(value) : value.trim() || null);
    const edited = inputs.filter((input) => "edited" in input.dataset);
    change("", "PATCH", Object.fromEntries(edited.map((input) => [input.name, value(input)])));
  };

  function showControls() {
    for (const input of inputs) {
      const [inFile, override] = [report.file[input.name], report.overrides[input.name]];
      if (!("edited" in input.dataset)) input.value = String(override ?? inFile ?? "");
      input.parentElement?.classList.toggle("overridden", override !== undefined);
      const source = override !== undefined ? `override (file: ${inFile ?? "none"})` : inFile !== undefined ? "from the file" : "not set";
      input.nextElementSibling?.replaceChildren(source);
    }
    part("clear").disabled = inputs.every((input) => report.overrides[input.name] === undefined);
  }

  /** @param {Report} next */
  function update(next) {
    report = next;
    const { now } = report;
    points = [...points.filter(({ at }) => at > now.at - HISTORY_SECONDS && at < now.at), now];
    const rated = withRates(points);
    /** @type {(limit: number | null, format: (value: number) => string) => string} */
    const outOf = (limit, format) => (limit === null ? "" : `of ${format(limit)}`);
    const texts = {
      name: report.room,
      limit: LIMITS[report.limited_by] ?? report.limited_by,
      fleet: `${report.nodes} ${report.nodes === 1 ? "node" : "nodes"}${report.rebuilding ? " · rebuilding the line from tickets" : ""}`,
      pause: report.paused ? "Resume" : "Pause",
      waiting: whole(now.waiting),
      wait: report.eta_seconds === null ? "–" : duration(report.eta_seconds),
      active: whole(now.active),
      cap: outOf(report.max_active, whole),
      entering: short(rated[rated.length - 1].rates.entered),
      target: outOf(now.target_per_second, short),
      sold: whole(report.sold),
      stock: outOf(report.stock, whole),
    };
    for (const [name, text] of Object.entries(texts)) if (part(name).textContent !== text) part(name).textContent = text;
    part("limit").dataset.limit = report.limited_by;
    charts.forEach(({ draw }) => draw(rated));
    showFairness(part, report);
    showControls();
  }
  return { element, update };
}

/** @param {Report[]} reports */
async function showRooms(reports) {
  for (const report of reports) {
    let panel = panels.get(report.room);
    if (!panel) {
      // With the store down there is no history, but there is still much to show.
      panel = roomPanel(report, await api(`/${report.room}/history`).catch(() => []));
      panels.set(report.room, panel);
      main.append(panel.element);
    }
    panel.update(report);
  }
  for (const [name, panel] of panels) panel.element.hidden = reports.every(({ room }) => room !== name);
}

async function refresh() {
  try {
    await showRooms(await api(""));
    [signIn.hidden, main.hidden] = [true, false];
    connection.textContent = `Live · ${new Date().toLocaleTimeString("en-GB")}`;
    document.body.classList.remove("stale");
  } catch (caught) {
    const refused = /** @type {Error} */ (caught).cause === "token";
    document.body.classList.add("stale");
    connection.textContent = !refused ? "No answer from this node. Trying again" : sessionStorage.getItem("token") ? "That token was refused" : "";
    if (refused) {
      [signIn.hidden, main.hidden] = [false, true];
      return;
    }
  }
  setTimeout(refresh, 1000);
}

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", String(new FormData(signIn).get("token")).replace(/[^!-~]/g, ""));
  signIn.reset();
  refresh();
});

// A fragment is never sent to a server. It is taken out of the address, which may be on a wall.
if (location.hash.startsWith("#token=")) {
  sessionStorage.setItem("token", location.hash.slice("#token=".length));
  history.replaceState(null, "", location.pathname);
}
refresh();
