// One sale through a line with a cap of one.

import assert from "node:assert/strict";

import { IN_LINE } from "../shared/shopper.js";
import { run, step } from "../shared/steps.js";
import { BAND, Buyer, EVENT, PLACE_ORDER } from "./buyer.js";
import { PretixStack } from "./stack.js";

const stack = new PretixStack();

await run(stack, async (browser) => {
  const ann = await Buyer.arrive(browser, "ann", EVENT);
  const bob = await Buyer.arrive(browser, "bob", BAND);

  await step("the first buyer walks in", async () => {
    await ann.fillCart();
    await ann.fillCheckout();
    await stack.roomHas({ active: 1, waiting: 0 });
  });

  await step("while the shop is full, the widget reserves nothing and leads to the line", async () => {
    await bob.pressBuyInWidget();
    await bob.sees("too many users in this ticket shop");
    await bob.photograph("busy");
    assert.equal(stack.sql("select count(*) from pretixbase_cartposition"), "[(1,)]");
    await bob.continueInNewTab();
    await bob.sees(IN_LINE);
    await bob.photograph("waiting");
  });

  await step("a checkout that fails for lack of quota keeps its turn", async () => {
    // A cart reserves its tickets, so it must run out before someone else can take them.
    stack.sql("update pretixbase_cartposition set expires = '2000-01-01 00:00:00'");
    await stack.event("/quotas/1/", { size: 0 });
    await ann.press(PLACE_ORDER);
    await ann.sees("no longer available");
    await ann.photograph("no-quota");
    await stack.event("/quotas/1/", { size: 100 });
    await ann.tab.goto(EVENT);
    await ann.fillCart();
    await ann.fillCheckout();
    await stack.ordersAre(0);
    await bob.sees(IN_LINE);
  });

  await step("a double click makes one order, which lets the next buyer in", async () => {
    await ann.pressTwice(PLACE_ORDER);
    await ann.seesConfirmation();
    await stack.ordersAre(1);
    await bob.fillCart();
  });

  await step("a confirmation that is reloaded sells nothing, and ends nobody's turn", async () => {
    await ann.tab.reload();
    await ann.seesConfirmation();
    const bobsOtherTab = await bob.tab.context().newPage();
    await bobsOtherTab.goto(ann.tab.url());
    await bob.fillCheckout();
    await stack.ordersAre(1);
  });

  const cho = await Buyer.arrive(browser, "cho", EVENT, { javaScriptEnabled: false });
  await step("the buyer who came by the widget orders, while the next waits without JavaScript", async () => {
    await cho.sees(IN_LINE);
    await bob.press(PLACE_ORDER);
    await bob.seesConfirmation();
    await stack.ordersAre(2);
  });

  await step("without JavaScript, a double click sends two checkouts and makes one order", async () => {
    await cho.fillCart();
    await cho.fillCheckout();
    const before = stack.checkoutsSent();
    await cho.pressTwice(PLACE_ORDER);
    await cho.seesConfirmation();
    await cho.photograph("confirmed");
    assert.equal(stack.checkoutsSent() - before, 2);
    await stack.ordersAre(3);
  });

  await step("with no line, the widget and its iframe share one turn", async () => {
    await stack.roomHas({ active: 0, waiting: 0 });
    const dee = await Buyer.arrive(browser, "dee", BAND);
    await dee.pressBuyInWidget();
    const pressedAt = Date.now();
    dee.lookAtIframe();
    await dee.fillCheckout();
    assert(Date.now() - pressedAt < 45_000, "the buyer waited for her own first turn to lapse");
    await stack.roomHas({ active: 1, waiting: 0 });
    await dee.press(PLACE_ORDER);
    await dee.seesConfirmation();
    await dee.photograph("confirmed");
    await stack.ordersAre(4);
    await stack.roomHas({ active: 0 });
  });

  await stack.room("", { paused: true });
  await step("during a pause, the link in an order's e-mail works on another device", async () => {
    const [link] = stack.mail().match(/https:\/\/tickets\.example\/acme\/rock\/order\/\w+\/\w+\/open\/\w+\//);
    const reader = await Buyer.arrive(browser, "reader", link);
    await reader.sees("Payment pending");
    await reader.photograph("order");
  });

  await step("during a pause, staff sign in to the control panel and see the orders", async () => {
    const staff = await Buyer.arrive(browser, "staff", "https://tickets.example/control/event/acme/rock/orders/");
    await staff.tab.locator("input[name=email]").fill("staff@tickets.example");
    await staff.tab.locator("input[name=password]").fill("the password of the test");
    await staff.press("Log in");
    for (const code of await stack.ordersInShop()) await staff.sees(code);
    await staff.photograph("orders");
  });

  await step("during a pause, a newcomer waits, and no bypassed path leads to a cart", async () => {
    const eve = await Buyer.arrive(browser, "eve", EVENT);
    await stack.roomHas({ active: 0, waiting: 1 });
    const post = (/** @type {string} */ url) =>
      fetch(url, { method: "POST", body: new URLSearchParams({ item_1: "1" }) }).then((answer) => answer.status);
    const cart = "w/aaaaaaaaaaaaaaaa/cart/add?ajax=1";
    assert.equal(await eve.tab.evaluate(post, EVENT + cart), 429);
    for (const below of ["order/", "ticket/a/new", "widget/a/b/", "paypal2/a/b/c/", "resend/a/b/c/d/e/f/"]) {
      assert.equal(await eve.tab.evaluate(post, EVENT + below + cart), 429, below);
    }
    assert.equal(stack.sql("select count(*) from pretixbase_cartposition"), "[(0,)]");
  });

  await step("pretix itself has a cart below a bypassed path, so the preset must except it", async () => {
    const url = `http://localhost:${stack.ports.pretix}/acme/rock/order/w/aaaaaaaaaaaaaaaa/cart/add?ajax=1`;
    await fetch(url, { method: "POST", body: new URLSearchParams({ item_1: "1" }) });
    assert.equal(stack.sql("select count(*) from pretixbase_cartposition"), "[(1,)]");
  });

  await step("`sold` is pretix's own count of orders", () => stack.ordersAre(4));
});
