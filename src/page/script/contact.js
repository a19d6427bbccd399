// Keeps in touch with the waiting room: polls, a stream near the front, and what follows from each answer.

import { ring } from "./alert.js";
import { page } from "./given.js";
import { goOn } from "./onward.js";
import { show } from "./view.js";
import { isInLine, isOverdue, learn, recall, remember, situation, visit } from "./visit.js";

/** Only those this near their turn, in seconds, keep a stream open. */
const NEAR = 60;

let timer = 0;
let isBusy = false;
let canStream = "EventSource" in window;
/** @type {EventSource | undefined} */
let stream;
let stateSince = Date.now();

/**
 * The time in it keeps a shop's service worker from answering out of its cache.
 * @param {string} route
 */
const routeUrl = (route) => `${page.routes}/${route}?room=${page.status.room}&t=${Date.now()}`;

/**
 * @param {string} route
 * @param {string} [body]
 * @returns {Promise<Status>}
 */
export async function ask(route, method = "GET", body = undefined) {
  const request = new AbortController();
  // A link that is only slow gets more time with each try.
  setTimeout(() => request.abort(), 10000 * Math.min(visit.failures + 1, 3));
  const response = await fetch(routeUrl(route), { method, body, credentials: "same-origin", signal: request.signal });
  const answer = await response.json();
  // A balancer's error, or a Wi-Fi login page, is no answer from the waiting room.
  if (answer.room !== page.status.room) throw new Error();
  return answer;
}

/** Where the visitor stands, with a new ticket if they need one. */
async function standing() {
  const { circumstances } = visit;
  if (visit.ticket) {
    const status = await ask("status");
    // They may have left the line in another tab.
    if (recall().left) circumstances.add("left");
    if (status.state !== "none" || circumstances.has("left")) return status;
    circumstances.delete("expired");
    circumstances.delete("replaced");
    circumstances.add(isOverdue() ? "expired" : "replaced");
    visit.ticket = "";
  }
  const joined = await ask("join", "POST");
  if (!joined.reference) return joined;
  // A user's place can outlast their ticket.
  if (joined.reference === visit.reference && Number(joined.position) <= visit.lowest) {
    circumstances.delete("expired");
    circumstances.delete("replaced");
  }
  const status = await ask("status");
  if (status.state === "none") circumstances.add("no_cookies");
  return status;
}

export async function poll(question = standing) {
  if (isBusy || situation().scene.pace === "never") return;
  isBusy = true;
  try {
    const status = await question();
    visit.failures = 0;
    if (!visit.circumstances.has("left")) return follow(status);
    learn(Object.assign(status, { state: "done", position: null }));
    show();
  } catch (noAnswer) {
    visit.failures += 1;
    show();
    const longest = Math.max(2, visit.status.poll_after_seconds || page.recheck);
    pollIn(Math.min(2 ** (visit.failures - 1), longest) * (0.5 + Math.random() / 2));
  } finally {
    isBusy = false;
  }
}

/** @param {Status} status */
function follow(status) {
  const isNews = status.state !== visit.status.state;
  if (isNews) stateSince = Date.now();
  learn(status);
  const scene = show();
  const ringsFor = isNews && status.state === "admitted" ? ring() : 0;
  // The shop's address leads on to its login page, with no need for a link.
  const mustSignIn = isNews && scene.link === "sign_in" && !page.onward;
  if (scene.name === "admitted" || mustSignIn) {
    // A slow shop is asked once. If nothing comes of it, there is the link.
    clearTimeout(timer);
    if (isNews) setTimeout(goOn, 1000 * ringsFor);
  } else {
    pollIn(pause(scene));
    listen();
  }
}

/**
 * In seconds.
 * @param {Scene} scene
 */
export function pause({ pace }) {
  const { status, opensAt } = visit;
  if (pace === "soon") return 2;
  if (pace !== "told") {
    // A page that has been left open for hours asks every few minutes.
    const seconds = Math.max(page.recheck, Math.min((Date.now() - stateSince) / 10000, 300));
    return seconds * (1 - Math.random() / 4);
  }
  const told = Number(status.poll_after_seconds);
  const afterOpening = told - Number(status.opens_in_seconds);
  if (!opensAt || afterOpening < 0) return told;
  // The status counts in whole seconds, and the page knows the opening better than that.
  return Math.max((opensAt - Date.now()) / 1000, 0.2) + afterOpening + Math.random() / (afterOpening ? 1 : 2);
}

/** @param {number} seconds */
export function pollIn(seconds) {
  clearTimeout(timer);
  timer = setTimeout(poll, seconds * 1000);
}

/** Polling goes on beside a stream, so a stream that a proxy holds back costs nothing. */
function listen() {
  const { state, position, eta_seconds: eta } = visit.status;
  const isNear = state === "waiting" && (eta === null ? Number(position) / 2 : eta) < NEAR;
  if (!canStream || stream || !isNear || visit.status.board || document.hidden) return;
  stream = new EventSource(routeUrl("events"));
  stream.onmessage = (event) => {
    const status = JSON.parse(event.data);
    // The stream stays with the ticket that opened it, which the browser may have replaced since.
    if (isInLine() && isInLine(status) && status.reference === visit.reference && status.lane === visit.status.lane) {
      learn(status);
      show();
    }
  };
  stream.addEventListener("refresh", () => {
    hangUp();
    pollIn(0.1 + Math.random() / 4);
  });
  stream.onerror = () => {
    hangUp();
    canStream = false;
  };
}

export function hangUp() {
  if (stream) stream.close();
  stream = undefined;
}

export async function leave() {
  try {
    const status = await ask("leave", "POST");
    remember({ left: true });
    visit.circumstances.add("left");
    visit.failures = 0;
    hangUp();
    learn(status);
  } catch (noAnswer) {
    // The visitor is told at once that they are offline, and so still in line.
    visit.failures += 2;
  }
  show();
}
