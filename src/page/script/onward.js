// Leaving this page: for the shop, or by the scene's link.

import { page } from "./given.js";
import { situation } from "./visit.js";

const address = location.href;

/** Asks again for what the visitor came for. A form is never sent again. */
export function goOn() {
  if (page.onward) {
    location.replace(page.onward);
  } else if (address.includes("#")) {
    // A reload would keep this page's scroll position, and going to the same address would only scroll.
    // So the page first takes another address that means the same.
    history.replaceState(null, "", address.replace("#", address.split("#")[0].includes("?") ? "&#" : "?#"));
    location.replace(address);
  } else {
    location.reload();
  }
}

/** @param {Event} click */
export function followLink(click) {
  const { link } = situation().scene;
  if (link === "sign_in") return;
  click.preventDefault();
  // The browser still has what was typed into the form.
  if (link === "back" && page.posted && history.length > 1) history.back();
  else goOn();
}
