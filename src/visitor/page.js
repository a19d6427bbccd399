// Keeps the waiting page current, and enters the shop when the turn comes.
// It fills in every element that has a data-ropeline attribute, so it also serves an operator's template.

/**
 * @typedef {object} Status
 * @property {string} room
 * @property {string} state
 * @property {number | null} position
 * @property {number} waiting
 * @property {number | null} eta_seconds
 * @property {number | null} poll_after_seconds
 * @property {boolean} paused
 * @property {number} [opens_in_seconds]
 * @property {boolean} [may_sell_out]
 * @property {string} [message]
 * @property {boolean} [ordered]
 */

/** @type {[{status: Status, first: number | null, submission: string, routes: string, noCookies: boolean}, Record<string, string>]} */
const [page, words] = JSON.parse(document.getElementById("ropeline-data")?.textContent ?? "");
const query = `?room=${page.status.room}`;
const unsent = page.submission === "not_sent" || page.submission === "doubtful";
const IN_LINE = ["waiting", "early"];
// Only those this near their turn, in seconds, keep a stream open.
const NEAR = 60;

let { status, first } = page;
let lowest = Infinity;
let failures = 0;
let timer = 0;
let opensAt = 0;
let polling = false;
let streams = "EventSource" in window;
/** @type {EventSource | undefined} */
let stream;

/** @param {string} name */
const parts = (name) => /** @type {NodeListOf<HTMLProgressElement>} */ (document.querySelectorAll(`[data-ropeline="${name}"]`));

/** @type {(name: string, text: string) => void} */
const fill = (name, text) => parts(name).forEach((part) => part.textContent === text || (part.textContent = text));

/** @param {number} value */
const number = (value) => String(value).replace(/\B(?=(\d{3})+$)/g, words.thousands);

/** @param {number} seconds */
function span(seconds) {
  const minutes = Math.round(seconds / 60);
  const [key, n] =
    seconds < 55 ? ["seconds", Math.ceil(Math.max(seconds, 1) / 5) * 5]
    : minutes < 100 ? ["minutes", minutes]
    : minutes < 2880 ? ["hours", Math.round(minutes / 60)]
    : ["days", Math.round(minutes / 1440)];
  return words[key].replace("{n}", String(n));
}

function showWait() {
  const early = status.opens_in_seconds !== undefined;
  const left = Math.max(0, Math.ceil((opensAt - Date.now()) / 1000));
  const countdown = left < 86400 ? new Date(left * 1000).toISOString().slice(left < 3600 ? 14 : 11, 19) : span(left);
  fill("wait-label", early ? words.opens : words.wait);
  fill("wait", early ? countdown : status.eta_seconds === null ? words.unknown : span(status.eta_seconds));
}

// The lowest position outlasts a reload, for as long as it is the same ticket's.
/** @param {number} position */
function showPosition(position) {
  first ??= position;
  lowest = Math.min(lowest, position);
  try {
    const key = `ropeline${query}`;
    const [savedFirst, saved] = JSON.parse(sessionStorage.getItem(key) ?? "[]");
    if (savedFirst === first) lowest = Math.min(lowest, saved);
    sessionStorage.setItem(key, JSON.stringify([first, lowest]));
  } catch {
    // Storage is blocked, and this page load's own memory has to do.
  }
  fill("position", number(lowest));
  for (const bar of parts("progress")) bar.value = 100 * (1 - lowest / first);
}

/** @param {string} [scene] */
function show(scene = status.state) {
  const inLine = IN_LINE.includes(scene);
  if (scene === "early" && status.position === null) scene = "draw";
  if (scene === "admitted" && unsent) scene = "resend";
  if (status.ordered) scene = "ordered";
  document.documentElement.dataset.state = scene;
  fill("headline", words[scene]);
  fill("detail", words[`${scene}_detail`]);
  fill("waiting", number(status.waiting));
  if (status.position) showPosition(status.position);
  showWait();
  const notices = [
    page.submission === "not_sent" && words.not_submitted,
    page.submission === "doubtful" && words.perhaps_submitted,
    inLine && status.paused && words.paused,
    status.may_sell_out && words.may_sell_out,
    status.message,
    failures > 1 && words.offline,
  ];
  fill("notice", notices.filter(Boolean).join("\n"));
  for (const button of parts("back")) button.hidden = !unsent || inLine;
}

/** @param {Status} next */
function update(next) {
  status = next;
  const opening = Date.now() + 1000 * (next.opens_in_seconds ?? 0);
  // The seconds are rounded, and following every one of them would make the countdown stutter.
  if (Math.abs(opening - opensAt) > 1500) opensAt = opening;
  show();
}

/**
 * @param {string} route
 * @returns {Promise<Status>}
 */
async function ask(route, method = "GET") {
  const response = await fetch(`${page.routes}/${route}${query}`, { method, signal: AbortSignal.timeout?.(10000) });
  const answer = await response.json();
  if (!words[answer.state]) throw new Error("not an answer from the waiting room");
  return answer;
}

/** @param {number} seconds */
function pollIn(seconds) {
  clearTimeout(timer);
  timer = setTimeout(poll, seconds * 1000);
}

// Polling goes on beside a stream, so a stream that a proxy holds back costs nothing.
function listen() {
  const near = status.state === "waiting" && (status.eta_seconds ?? Number(status.position) / 2) < NEAR;
  if (!streams || stream || !near || document.hidden) return;
  stream = new EventSource(`${page.routes}/events${query}`);
  stream.onmessage = (event) => {
    const next = JSON.parse(event.data);
    if (IN_LINE.includes(next.state)) update(next);
  };
  stream.addEventListener("refresh", () => {
    hangUp();
    pollIn(0.1 + Math.random() / 4);
  });
  stream.onerror = () => {
    hangUp();
    streams = false;
  };
}

function hangUp() {
  stream?.close();
  stream = undefined;
}

async function poll() {
  if (polling) return;
  polling = true;
  try {
    let next = await ask("status");
    // A page that has no ticket may still have the cookie of a turn that ended long ago.
    if (next.state === "none" || (next.state === "done" && !IN_LINE.includes(status.state))) {
      next = await ask("join", "POST");
      [first, lowest] = [null, Infinity];
      if (next.state === "admitted" || IN_LINE.includes(next.state)) next = await ask("status");
    }
    failures = 0;
    follow(next);
  } catch {
    failures += 1;
    show();
    pollIn(Math.min(2 ** (failures - 1), Math.max(2, status.poll_after_seconds ?? 0)) * (0.5 + Math.random() / 2));
  }
  polling = false;
}

/** @param {Status} next */
function follow(next) {
  update(next);
  if (next.state === "none") {
    show("no_cookies");
  } else if (next.poll_after_seconds !== null && next.state !== "login_required") {
    pollIn(next.poll_after_seconds);
    listen();
  } else if (!unsent && ["admitted", "login_required"].includes(next.state)) {
    // A reload keeps the whole address, with its fragment.
    location.reload();
  }
}

for (const button of parts("back")) button.onclick = () => history.back();
document.addEventListener("visibilitychange", () => {
  hangUp();
  if (!document.hidden && IN_LINE.includes(status.state)) poll();
});
addEventListener("online", () => IN_LINE.includes(status.state) && poll());
setInterval(showWait, 250);

update(status);
if (page.noCookies || status.state === "none" || (status.state === "login_required" && unsent)) {
  if (page.noCookies) show("no_cookies");
  poll();
} else if (status.poll_after_seconds !== null && status.state !== "login_required") {
  // The first poll comes soon, so that a browser that refuses cookies is told at once.
  pollIn(Math.min(status.poll_after_seconds, IN_LINE.includes(status.state) ? 1 + 2 * Math.random() : Infinity));
}
