// How a room is doing, in a few words, and how urgently that needs the operator.

import { clock, duration, percent, whole } from "./format.js";

/** @typedef {import("./types").Room} Room */

/** The most urgent first. Each is also a tone in the styles. */
const KINDS = ["trouble", "warning", "busy", "quiet", "upcoming", "over"];
const FAILING = 0.05;

/** @type {Record<string, [kind: string, text: string]>} */
const LIMITS = {
  nothing: ["quiet", "Quiet: nobody waits"],
  rate: ["busy", "Limited by the rate"],
  cap: ["busy", "Limited by the cap"],
  stock: ["busy", "Every item is reserved"],
  observing: ["busy", "Dry run: nobody is held"],
  health: ["warning", "Slowed for the shop’s health"],
  pause: ["warning", "Paused"],
  store_latency: ["trouble", "Limited by Redis’s latency"],
  data_loss: ["trouble", "Redis lost data. Check the sales, then resume"],
  rebuilding: ["warning", "Putting the line back together"],
  unreached: ["busy", "Waiting for those who have yet to hear of their turns"],
  human_check: ["busy", "Those in line have yet to pass the check"],
  closed: ["over", "Closed"],
};

/** @type {Record<string, string>} */
const OUTAGES = {
  cut_off: "This node is cut off from Redis",
  disk_failure: "The data file cannot be written",
};

/** @param {Room} room */
export function shopTrouble({ shop }) {
  if (shop.unanswered) return `Shop: ${whole(shop.unanswered)} unanswered, for up to ${duration(shop.longest_unanswered_seconds)}`;
  return (shop.error_share ?? 0) >= FAILING ? `Shop: ${percent(shop.error_share ?? 0)} errors` : null;
}

/**
 * By the store's clock, since the screen's own may be wrong. It is negative once the time has passed.
 * @param {Room} room
 * @param {string | null} time
 */
export const secondsUntil = (room, time) => (time ? Date.parse(time) / 1000 - room.now.at : -1);

/** @param {Room} room */
export const isSoldOut = (room) => room.stock !== null && room.sold >= room.stock;

/**
 * @param {Room} room
 * @returns {[kind: string, text: string]}
 */
function byLimit(room) {
  if (room.fault) return ["trouble", "This node cannot run it"];
  const outage = OUTAGES[room.limited_by] ?? "Redis is down";
  if (!room.store_up) return ["trouble", `${outage}. ${room.figures_at ? `Figures of ${clock(room.figures_at)}` : "No figures"}`];
  const [gatedIn, opensIn] = [secondsUntil(room, room.gate_from), secondsUntil(room, room.opens_at)];
  switch (room.limited_by) {
    case "not_gated":
      return gatedIn > 0 ? ["upcoming", `No gate yet. It begins in ${duration(gatedIn)}`] : ["over", "Over: the gate is gone"];
    case "not_open":
      return [room.waiting ? "busy" : "upcoming", opensIn > 0 ? `Opens in ${duration(opensIn)}` : "A lane has yet to open"];
    case "stock":
      return isSoldOut(room) ? ["over", "Sold out"] : LIMITS.stock;
    default:
      return LIMITS[room.limited_by] ?? ["warning", room.limited_by];
  }
}

/** @param {Room} room */
export function condition(room) {
  const unknown = room.unknown_orders ? `${whole(room.unknown_orders)} order(s) with no answer: see “ropeline orders”` : null;
  const [[ownKind, ownText], trouble] = [byLimit(room), shopTrouble(room) ?? unknown];
  const kind = trouble ? "trouble" : ownKind;
  const startsIn = ownKind === "upcoming" ? Math.max(secondsUntil(room, room.gate_from), secondsUntil(room, room.opens_at)) : 0;
  return { kind, text: trouble ? `${trouble}. ${ownText}` : ownText, urgency: KINDS.indexOf(kind), startsIn };
}
