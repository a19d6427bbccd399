// What the page knows of its visitor, and which scene follows from it. All news comes in through `learn`.

import { notices, page, scenes } from "./given.js";

/** Times are on the device's clock, in milliseconds, and 0 if there is none. */
export const visit = {
  status: page.status,
  heardAt: 0,
  opensAt: 0,
  closesAt: 0,
  /** Tells one ticket from another. Empty while the page knows of none. */
  ticket: "",
  reference: "",
  first: 0,
  /** Within the ticket's own line. */
  lowest: Infinity,
  /** As it is shown. */
  position: 0,
  /** Polls that have failed in a row. */
  failures: 0,
  /** The facts that do not follow from the status. scene.rs lists them. */
  circumstances: new Set(page.facts),
};

const storageKey = `ropeline_${page.status.room}`;

/**
 * What this ticket's other tabs, and earlier loads of this one, have noted.
 * @returns {{lowest?: number, left?: boolean}}
 */
export function recall() {
  try {
    const note = JSON.parse(localStorage[storageKey]);
    return note.ticket === visit.ticket ? note : {};
  } catch (nothingStored) {
    return {};
  }
}

/** @param {{lowest?: number, left?: boolean}} note */
export function remember(note) {
  try {
    localStorage[storageKey] = JSON.stringify(Object.assign(recall(), note, { ticket: visit.ticket }));
  } catch (storageIsBlocked) {
    // This page load's own memory has to do.
  }
}

/**
 * A status gives whole seconds, rounded up. So the earliest of the times that it names is the truest,
 * unless the time has been moved.
 * @type {(known: number, seconds: number | undefined) => number}
 */
function settle(known, seconds) {
  if (seconds === undefined) return 0;
  const told = visit.heardAt + 1000 * seconds;
  return told > known + 1500 ? told : Math.min(known, told);
}

/** @param {Status} status */
export function learn(status, heardAt = Date.now()) {
  visit.status = status;
  visit.heardAt = heardAt;
  visit.opensAt = settle(visit.opensAt, status.opens_in_seconds);
  visit.closesAt = settle(visit.closesAt, status.closes_in_seconds);
  const ticket = `${status.reference} ${status.joined_at} ${status.lane}`;
  if (status.reference && ticket !== visit.ticket) {
    Object.assign(visit, { ticket, reference: status.reference, first: 0, lowest: Infinity });
  }
  // In a draw, a place from before it counts for nothing.
  if (status.state === "early" && !status.position && (visit.first || recall().lowest)) {
    Object.assign(visit, { first: 0, lowest: Infinity });
    remember({ lowest: 0 });
  }
  // A position can rise when someone ahead comes back. One ticket is never shown that, but for other lanes.
  const others = status.others_first || 0;
  if (status.position) {
    visit.first = visit.first || status.position;
    visit.lowest = Math.min(visit.lowest, status.position - others, recall().lowest || Infinity);
    remember({ lowest: visit.lowest });
  }
  visit.position = status.position ? others + visit.lowest : 0;
}

export const isInLine = (status = visit.status) => status.state === "waiting" || status.state === "early";

/** The page has been out of touch for longer than a place is sure to be kept. */
export const isOverdue = () => Date.now() > visit.heardAt + 1000 * page.keep;

/** `Figures::facts` in figures.rs finds the same ones. */
export function situation() {
  const { status, opensAt } = visit;
  const closesIn = status.closes_in_seconds === undefined ? Infinity : status.closes_in_seconds;
  /** @type {Record<string, unknown>} */
  const facts = Object.assign({}, status, {
    // The status has a count of this name.
    waiting: false,
    [status.state]: true,
    placed: status.position,
    estimated: status.eta_seconds !== null,
    opening: opensAt && Date.now() >= opensAt,
    last: status.lane === "last",
    may_close: Number(status.eta_seconds) > closesIn,
    closes_soon: closesIn < 3600,
    offline: visit.failures > 1,
    overdue: isOverdue(),
  });
  /** @param {string} fact */
  const holds = (fact) => facts[fact] || visit.circumstances.has(fact);
  /** @param {string} when */
  const applies = (when) =>
    !when || when.split(" ").every((term) => (term[0] === "!" ? !holds(term.slice(1)) : term.split("|").some(holds)));
  const fitting = scenes.filter((scene) => applies(scene.when));
  const special = fitting.find((scene) => scene.is_state);
  const said = notices.filter(([, when]) => applies(when)).map(([word]) => word);
  return {
    scene: fitting[0],
    state: special ? special.name : status.state,
    notices: status.reason ? [status.reason, ...said] : said,
  };
}
