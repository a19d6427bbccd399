// What the server has given the script. If the page's data is missing, the script stops here with an error,
// and the page goes on refreshing itself.

/// <reference path="types.d.ts" />
/* global TAG, WORDS */

export const tag = TAG;
export const words = WORDS;
export const scriptUrl = /** @type {HTMLScriptElement} */ (document.currentScript).src;

/** @type {PageData} */
export const page = JSON.parse(/** @type {HTMLElement} */ (document.getElementById("ropeline-data")).innerHTML);

let isFetchingWords = false;

/**
 * The script comes with the words of an ordinary wait. The rest are in a file beside it.
 * @param {() => unknown} then It is called after a failure too, to try again.
 */
export async function fetchOtherWords(then) {
  if (isFetchingWords) return;
  isFetchingWords = true;
  let pause = 2000;
  try {
    const response = await fetch(scriptUrl.replace(/js$/, "json"));
    Object.assign(words, await response.json());
    if ("title" in words) pause = 0;
  } catch (offline) {
    // The page stays as it is.
  }
  setTimeout(() => {
    isFetchingWords = false;
    then();
  }, pause);
}
