// One sale through a line with a cap of one. Each step starts where the last one ended.

import assert from "node:assert/strict";
import fs from "node:fs";
import process from "node:process";

import { BAND, Buyer, EVENT, startBrowser } from "./buyer.js";
import { Stack, eventually } from "./stack.js";

const IN_LINE = /in line/i;
const stack = new Stack();
/** @type {import("playwright-core").Browser | undefined} */
let browser;

async function step(/** @type {string} */ name, /** @type {() => Promise<unknown>} */ check) {
  await check();
  console.log(`ok: ${name}`);
}

/** Waits until the admin API has these figures. */
function roomHas(/** @type {Record<string, number>} */ figures) {
  return eventually(`the room has ${JSON.stringify(figures)}`, async () => {
    const room = await stack.room();
    return Object.entries(figures).every(([name, value]) => room[name] === value);
  });
}

async function orderCodes() {
  return (await stack.event("/orders/")).results.map((order) => order.code).sort();
}

/** Ropeline and pretix both count this many, and know them by the same codes. */
async function ordersAre(/** @type {number} */ count) {
  await roomHas({ sold: count });
  const codes = await orderCodes();
  assert.equal(codes.length, count);
  assert.deepEqual((await stack.room("/sales")).sales.map((sale) => sale.order).sort(), codes);
}

async function sale() {
  const ann = await Buyer.arrive(browser, "ann", EVENT);
  const bob = await Buyer.arrive(browser, "bob", BAND);

  await step("the first buyer walks in", async () => {
    await ann.fillCart();
    await ann.fillCheckout();
    await roomHas({ active: 1, waiting: 0 });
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
    await ann.placeOrder();
    await ann.sees("no longer available");
    await ann.photograph("no-quota");
    await stack.event("/quotas/1/", { size: 100 });
    await ann.tab.goto(EVENT);
    await ann.fillCart();
    await ann.fillCheckout();
    await ordersAre(0);
    await bob.sees(IN_LINE);
  });

  await step("a double click makes one order, which lets the next buyer in", async () => {
    await ann.placeOrderImpatiently();
    await ann.seesConfirmation();
    await ordersAre(1);
    await bob.fillCart();
  });

  await step("a confirmation that is reloaded sells nothing, and ends nobody's turn", async () => {
    await ann.tab.reload();
    await ann.seesConfirmation();
    const bobsOtherTab = await bob.tab.context().newPage();
    await bobsOtherTab.goto(ann.tab.url());
    await bob.fillCheckout();
    await ordersAre(1);
  });

  const cho = await Buyer.arrive(browser, "cho", EVENT, { javaScriptEnabled: false });
  await step("the buyer who came by the widget orders, while the next waits without JavaScript", async () => {
    await cho.sees(IN_LINE);
    await bob.placeOrder();
    await bob.seesConfirmation();
    await ordersAre(2);
  });

  await step("without JavaScript, a double click sends two checkouts and makes one order", async () => {
    await cho.fillCart();
    await cho.fillCheckout();
    const before = stack.checkoutsSent();
    await cho.placeOrderImpatiently();
    await cho.seesConfirmation();
    await cho.photograph("confirmed");
    assert.equal(stack.checkoutsSent() - before, 2);
    await ordersAre(3);
  });

  await step("with no line, the widget and its iframe share one turn", async () => {
    await roomHas({ active: 0, waiting: 0 });
    const dee = await Buyer.arrive(browser, "dee", BAND);
    await dee.pressBuyInWidget();
    const pressedAt = Date.now();
    dee.lookAtIframe();
    await dee.fillCheckout();
    assert(Date.now() - pressedAt < 45_000, "the buyer waited for her own first turn to lapse");
    await roomHas({ active: 1, waiting: 0 });
    await dee.placeOrder();
    await dee.seesConfirmation();
    await dee.photograph("confirmed");
    await ordersAre(4);
    await roomHas({ active: 0 });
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
    for (const code of await orderCodes()) await staff.sees(code);
    await staff.photograph("orders");
  });

  await step("during a pause, a newcomer waits, and no bypassed path leads to a cart", async () => {
    const eve = await Buyer.arrive(browser, "eve", EVENT);
    await roomHas({ active: 0, waiting: 1 });
    const post = (/** @type {string} */ url) =>
      fetch(url, { method: "POST", body: new URLSearchParams({ item_1: "1" }) }).then((answer) => answer.status);
    const cart = "w/aaaaaaaaaaaaaaaa/cart/add?ajax=1";
    assert.equal(await eve.tab.evaluate(post, EVENT + cart), 429);
    for (const below of ["order/", "ticket/a/new", "widget/", "paypal2/"]) {
      assert.equal(await eve.tab.evaluate(post, EVENT + below + cart), 404, below);
    }
    assert.equal(stack.sql("select count(*) from pretixbase_cartposition"), "[(0,)]");
  });

  await step("pretix itself has a cart below a bypassed path, so nginx's rule is needed", async () => {
    const url = `http://localhost:${stack.ports.pretix}/acme/rock/order/w/aaaaaaaaaaaaaaaa/cart/add?ajax=1`;
    await fetch(url, { method: "POST", body: new URLSearchParams({ item_1: "1" }) });
    assert.equal(stack.sql("select count(*) from pretixbase_cartposition"), "[(1,)]");
  });

  await step("`sold` is pretix's own count of orders", () => ordersAre(4));
}

async function stop() {
  await browser?.close();
  await stack.stop();
}

for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop().then(() => process.exit(1)));

try {
  await stack.start();
  browser = await startBrowser(stack.ports.nginx);
  await sale();
} catch (error) {
  process.exitCode = 1;
  console.error(error, `\nThe logs, and a picture of each tab, are in ${stack.directory}`);
  const tabs = browser?.contexts().flatMap((profile) => profile.pages()) ?? [];
  await Promise.allSettled(tabs.map((tab, index) => tab.screenshot({ path: `${stack.directory}/tab-${index}.png` })));
} finally {
  await stop();
}
if (!process.exitCode) fs.rmSync(stack.directory, { recursive: true });
