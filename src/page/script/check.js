// Shows the provider's widget while a human check would lift the ticket, and hands in its response.

import { ask, poll } from "./contact.js";
import { parts } from "./view.js";
import { visit } from "./visit.js";

/** @type {Record<string, {script: string, global: string}>} */
const PROVIDERS = {
  turnstile: { script: "https://challenges.cloudflare.com/turnstile/v0/api.js", global: "turnstile" },
  hcaptcha: { script: "https://js.hcaptcha.com/1/api.js", global: "hcaptcha" },
  recaptcha: { script: "https://www.google.com/recaptcha/api.js", global: "grecaptcha" },
};
/** All three are about this wide, unless they are compact. */
const WIDGET_WIDTH = 304;

const globals = /** @type {Record<string, unknown>} */ (/** @type {unknown} */ (window));
const box = document.createElement("div");

/** @type {WidgetApi | undefined} */
let api;
/** @type {unknown} */
let widget;
/** The reference of the ticket that the widget is for. */
let widgetIsFor = "";
let response = "";
let isLoading = false;
let mustReset = false;
let setbacks = 0;
let restUntil = 0;

/** A widget that needs no click would otherwise fail, and start again, as fast as it can. */
function rest() {
  setbacks += 1;
  restUntil = Date.now() + 1000 * Math.min(2 ** setbacks, 60) * (0.5 + Math.random() / 2);
}

/** @param {string} provider */
function load(provider) {
  isLoading = true;
  globals.ropelineCheck = () => (api = /** @type {WidgetApi} */ (globals[PROVIDERS[provider].global]));
  const script = document.createElement("script");
  const language = provider === "turnstile" ? "" : `&hl=${document.documentElement.lang}`;
  script.src = `${PROVIDERS[provider].script}?render=explicit&onload=ropelineCheck${language}`;
  script.onerror = () => {
    isLoading = false;
    script.remove();
    rest();
  };
  document.head.append(script);
}

/** @type {(api: WidgetApi, challenge: Challenge, reference: string) => void} */
function render(api, { provider, site_key: sitekey }, reference) {
  box.textContent = response = "";
  widgetIsFor = reference;
  const options = {
    sitekey,
    size: box.clientWidth < WIDGET_WIDTH ? "compact" : "normal",
    theme: matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light",
    callback: (/** @type {string} */ given) => (response = given),
  };
  // Turnstile gives this back with its verdict, so that the response lifts no other ticket.
  if (provider === "turnstile") Object.assign(options, { cData: reference });
  widget = api.render(box.appendChild(document.createElement("div")), options);
}

/** It takes the place of a poll, so that no older ticket can arrive after the lifted one. */
async function handIn() {
  rest();
  const status = await ask("verify", "POST", JSON.stringify({ response }));
  if (status.reason === "check_unanswered" || status.state === "limited") return status;
  response = "";
  mustReset = true;
  return status;
}

/** An operator's template may have no place for it. */
function placeBox() {
  const [place] = parts("check");
  const [notice] = parts("notice");
  if (notice && !place) notice.after(box);
  else (place || document.body).append(box);
  Object.assign(box.style, { justifyContent: "center", marginBottom: "1.25rem" });
}

/** Takes the next step that the status and the widget call for. */
export function followCheck() {
  const { challenge, reference = "", state } = visit.status;
  if (state === "limited") return;
  if (challenge && !box.parentNode) placeBox();
  box.style.display = challenge ? "grid" : "none";
  if (!challenge || Date.now() < restUntil) return;
  if (!api) {
    if (!isLoading) load(challenge.provider);
  } else if (widgetIsFor !== reference) {
    render(api, challenge, reference);
  } else if (response) {
    poll(handIn);
  } else if (mustReset) {
    mustReset = false;
    api.reset(widget);
  }
}
