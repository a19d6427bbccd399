// Claims a coupon from the gateway, and shows it once the worker has issued it.

const [news, button, wayOn] = ["news", "claim", "way-on"].map(
  (id) => /** @type {HTMLElement} */ (document.getElementById(id)),
);

/**
 * The states in which pressing the button again cannot help.
 * @type {Record<string, string | undefined>}
 */
const REFUSALS = {
  sold_out: "All the coupons have gone.",
  closed: "The drop has ended.",
  done: "Your turn is over.",
  none: "Your turn is over.",
  waiting: "It is not your turn just now.",
  login_required: "You are no longer signed in.",
};
const TRY_AGAIN = "Press the button again: you will not get two coupons.";

/** @param {string} url @param {string} method */
function send(url, method) {
  return fetch(url, { method, signal: AbortSignal.timeout(10_000) });
}

async function showCoupon() {
  news.textContent = "Claimed. Your coupon is being issued…";
  for (let tries = 0; tries < 40; tries++) {
    if ((await send("/coupon", "HEAD")).ok) return location.replace("/coupon");
    await new Promise((resolve) => setTimeout(resolve, 250));
  }
  news.textContent = `Your claim is counted, but the coupon is not there yet. ${TRY_AGAIN}`;
}

async function claim() {
  news.textContent = "Claiming…";
  const answer = await (await send("/_ropeline/claim", "POST")).json();
  if (answer.claim_id) return showCoupon();
  const refusal = REFUSALS[answer.state];
  news.textContent = refusal ?? `Your claim cannot be counted just now. ${TRY_AGAIN}`;
  button.hidden = Boolean(refusal);
  wayOn.hidden = !refusal;
}

button.addEventListener("click", () => {
  claim().catch(() => (news.textContent = `No answer came, so check your connection. ${TRY_AGAIN}`));
});
