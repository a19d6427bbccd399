// In a long line, keeps the page live from the room's board, and puts off its polls for as long as the board works.

import { pollIn } from "./contact.js";
import { page } from "./given.js";
import { show } from "./view.js";
import { visit } from "./visit.js";

/** In seconds. */
const LONGEST_BETWEEN_READS = 30;
const LONGEST_WHEN_OVERLOADED = 120;
/** A board that is this many seconds old comes from a cache that holds it too long. */
const STALE = 20;

/**
 * The last status from a poll, which the board's news is laid over.
 * @typedef {{status: Status, bookmark: Bookmark, heardAt: number, position: number, readAt: number}} Told
 */

/** @type {Told | undefined} */
let told;
let hasFailed = false;

const isAsTold = () => told && visit.status.board === told.bookmark && !visit.failures;

/** Takes note of a new status, and reads the board when that is due. */
export function followBoard() {
  const { status, heardAt, position } = visit;
  if (status.board && !(told && told.bookmark === status.board)) {
    told = { status, bookmark: status.board, heardAt, position, readAt: nextRead(status) };
    const quiet = status.board.quiet_seconds * (1 - Math.random() / 10);
    if (!hasFailed) pollAfter(told, Math.max(quiet, Number(status.poll_after_seconds)));
  }
  if (told && isAsTold() && Date.now() >= told.readAt) read(told);
}

/** @param {Status} status */
function nextRead(status, longest = LONGEST_BETWEEN_READS) {
  const seconds = Math.min(Number(status.poll_after_seconds), longest);
  return Date.now() + 1000 * seconds * (1 - Math.random() / 4);
}

/**
 * Counted from the last poll. If that time has passed, it has for many others too, so they spread out.
 * @type {(last: Told, seconds: number) => void}
 */
function pollAfter(last, seconds) {
  const left = seconds - (Date.now() - last.heardAt) / 1000;
  pollIn(left > 0 ? left : Math.random() * Math.min(seconds, LONGEST_BETWEEN_READS));
}

/** @param {Told} last */
async function read(last) {
  last.readAt = Infinity;
  const board = await fetchBoard();
  if (told !== last || !isAsTold()) return;
  const before = last.bookmark.progress;
  hasFailed = !board || board.progress.at + STALE < before.at + (Date.now() - last.heardAt) / 1000;
  if (!board || hasFailed) return pollAfter(last, Number(last.status.poll_after_seconds));
  const isComparable = board.progress.edition === before.edition;
  const isHalfway = isComparable && last.position && board.progress.moved - before.moved >= last.position / 2;
  // With another edition the whole line would ask at once, so each keeps to the time that they were told.
  if (!isComparable) pollAfter(last, Number(last.status.poll_after_seconds));
  showNews(last, isComparable ? board : Object.assign(board, { progress: before }));
  if (isHalfway || board.state === "admitted") pollIn(Math.random());
  else last.readAt = nextRead(last.status, board.overloaded ? LONGEST_WHEN_OVERLOADED : LONGEST_BETWEEN_READS);
}

/** @returns {Promise<Board | undefined>} */
async function fetchBoard() {
  const request = new AbortController();
  setTimeout(() => request.abort(), 10000);
  try {
    const url = `${page.routes}/board?room=${visit.status.room}`;
    const board = await (await fetch(url, { signal: request.signal })).json();
    return board.progress && board;
  } catch (noAnswer) {
    return undefined;
  }
}

/** @type {(last: Told, board: Board) => void} */
function showNews({ status, bookmark, heardAt, position }, board) {
  const { waiting, paused } = board;
  const [short, whole] = [board.message || "", status.message || ""];
  const isCut = short.endsWith("…") && whole.startsWith(short.slice(0, -1));
  const news = Object.assign({}, status, { waiting, paused, message: isCut ? status.message : board.message });
  const gained = bookmark.has_lanes ? 0 : Math.max(board.progress.entered - bookmark.progress.entered, 0);
  // Past half of the way a poll is due, which knows better.
  visit.position = position - Math.min(gained, Math.floor(position / 2));
  if (position && !bookmark.has_lanes) visit.lowest = Math.min(visit.lowest, visit.position);
  if (paused) news.eta_seconds = null;
  else if (news.eta_seconds) news.eta_seconds = Math.max(news.eta_seconds - (Date.now() - heardAt) / 1000, 1);
  if (board.state === "sold_out" || board.state === "closed") {
    Object.assign(news, { state: board.state, position: null, eta_seconds: null });
    visit.position = 0;
  }
  visit.status = news;
  visit.heardAt = Date.now();
  show();
}
