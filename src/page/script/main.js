// Takes over from the page's refresh, keeps the page current, and enters the shop when the turn comes.

import { toggleAlert } from "./alert.js";
import { followBoard } from "./board.js";
import { followCheck } from "./check.js";
import { hangUp, leave, pause, poll, pollIn } from "./contact.js";
import { page, words } from "./given.js";
import { followLink, goOn } from "./onward.js";
import { parts, show } from "./view.js";
import { isInLine, learn, visit } from "./visit.js";

const TICK_MILLISECONDS = 200;

/** @type {(parent: HTMLElement, kind: string, text?: string) => HTMLElement} */
function add(parent, kind, text = "") {
  return Object.assign(parent.appendChild(document.createElement(kind)), { textContent: text });
}

/**
 * These need the script, so the script makes them.
 * @param {HTMLElement} tools
 */
function addTools(tools) {
  const alertButton = add(tools, "button", words.alert);
  alertButton.onclick = () => toggleAlert(alertButton);
  // Leaving takes two clicks in different places, so a double click cannot do it.
  const leaving = add(tools, "details");
  add(leaving, "summary", words.leave);
  add(leaving, "button", words.leave_confirm).onclick = leave;
}

function wake() {
  hangUp();
  if (!document.hidden) poll();
}

/** Keeps the countdown, the board and the human check in step with the clock and the latest status. */
function tick() {
  if (visit.opensAt) show();
  followBoard();
  followCheck();
}

function start() {
  // On a slow link the page is some seconds old by now.
  const receivedAt = performance.timing.responseStart || Date.now();
  if (page.opens_in) visit.opensAt = receivedAt + 1000 * page.opens_in;
  learn(page.status, receivedAt);
  visit.first = page.first || visit.first;

  parts("tools").forEach(addTools);
  for (const link of parts("link")) link.onclick = followLink;
  for (const button of parts("back")) button.onclick = () => history.back();
  // A hidden tab's timers are slowed, and those of a page in the back/forward cache are stopped.
  document.addEventListener("visibilitychange", wake);
  addEventListener("online", () => poll());
  // A policy that allows the script but no polls leaves only reloading.
  document.addEventListener("securitypolicyviolation", ({ disposition, blockedURI }) => {
    if (disposition === "enforce" && /\/(status|join)\?/.test(blockedURI)) setTimeout(goOn, 1000 * pause(show()));
  });

  const scene = show();
  if (scene.name === "admitted") goOn();
  else if (scene.name === "none") poll();
  // The first poll comes soon, so that a browser that refuses cookies is told at once.
  else pollIn(Math.min(pause(scene), isInLine() ? 1 + 2 * Math.random() : Infinity));
  tick();
  setInterval(tick, TICK_MILLISECONDS);
}

// A browser that is too old for this, or for the syntax, is left to the refresh.
if (window.AbortController) {
  // `Page::with_scripts` in shell.rs says how this turns the refresh off.
  document.write("<noscript>");
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", start);
  else start();
}
