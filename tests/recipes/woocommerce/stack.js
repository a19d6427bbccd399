// Ropeline and a payment site, in front of a WooCommerce shop that is already running.

import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import process from "node:process";

import { Stack, freePorts } from "../shared/stack.js";
import { Client } from "./client.js";

/** `failed` is not among them, though an order whose payment failed on another site was accepted before that. */
const ACCEPTED = ["pending", "on-hold", "processing", "completed"];

export class WooStack extends Stack {
  /** The shop's own address, as in http://shop.example. */
  home = "";
  product = { id: 0, permalink: "" };
  /** Of a page with the classic cart and the classic checkout, which has the nonces of both. */
  formsPath = "";
  #checkoutPage = { id: 0, content: { raw: "" } };
  #paymentSite = http.createServer((request, response) => this.#takePayment(request, response));

  constructor(/** @type {string} */ shopUrl) {
    super("WooCommerce", "shop");
    this.shopUrl = shopUrl;
  }

  get gateUrl() {
    return `http://127.0.0.1:${this.ports.ropeline}`;
  }

  async start() {
    this.home = (await (await fetch(`${this.shopUrl}/wp-json/?_fields=home`)).json()).home;
    assert.match(this.home, /^http:\/\/[^/]+$/, "the shop's address must be plain HTTP, with no path");
    [this.#checkoutPage] = await this.api("GET /wp/v2/pages?slug=checkout&context=edit");
    assert.match(this.#checkoutPage.content.raw, /wp:woocommerce\/checkout/, "/checkout/ must be the block checkout");
    this.product = await this.addProduct();
    const forms = { title: "Forms", status: "publish", content: "[woocommerce_cart][woocommerce_checkout]" };
    this.formsPath = new URL((await this.api("POST /wp/v2/pages", forms)).link).pathname;

    const [ropeline, admin, payments] = await freePorts(3);
    this.ports = { ropeline, admin, payments };
    this.#paymentSite.listen(payments, "127.0.0.1");
    this.#configure({});
    this.startRopeline();
    await this.untilListening();
  }

  async stop() {
    await super.stop();
    if (!this.#paymentSite.listening) return;
    await once(this.#paymentSite.close(), "close");
    await this.useCheckout("block");
  }

  hosts() {
    return { [new URL(this.home).hostname]: this.ports.ropeline, "pay.example": this.ports.payments };
  }

  /** A new shopper, who goes through the gate unless given the shop's own URL. */
  client(server = this.gateUrl) {
    return new Client(server, new URL(this.home).host);
  }

  /** Calls the shop's REST API as its administrator. */
  async api(/** @type {string} */ request, /** @type {object=} */ json) {
    const headers = { authorization: `Basic ${btoa(process.env.ROPELINE_TEST_SHOP_LOGIN)}` };
    const answer = await this.client(this.shopUrl).send(request.replace(" ", " /wp-json"), { json, headers });
    assert(answer.status < 300, `${request} answered ${answer.text}`);
    return JSON.parse(answer.text);
  }

  /** Each run sells products of its own, which tell its orders from any others. */
  addProduct() {
    return this.api("POST /wc/v3/products", { name: "Ticket", regular_price: "10", virtual: true });
  }

  setPrice(/** @type {string} */ price) {
    return this.api(`POST /wc/v3/products/${this.product.id}`, { regular_price: price });
  }

  useCheckout(/** @type {"block" | "classic"} */ kind) {
    const content = kind === "block" ? this.#checkoutPage.content.raw : "[woocommerce_checkout]";
    return this.api(`POST /wp/v2/pages/${this.#checkoutPage.id}`, { content });
  }

  /** @returns {Promise<{ id: number, status: string, payment_method: string, payment_url: string }[]>} Newest first. */
  orders(product = this.product) {
    return this.api(`GET /wc/v3/orders?product=${product.id}&per_page=100&orderby=id`);
  }

  async ordersInShop() {
    const wasAccepted = (order) => ACCEPTED.includes(order.status) || order.payment_method === "test_site";
    return (await this.orders()).filter(wasAccepted).map((order) => String(order.id));
  }

  /** Shortens `idle_timeout` until no turn is left. */
  async letTurnsLapse() {
    this.#reload({ 'idle_timeout = "15m"': 'idle_timeout = "3s"' });
    await this.roomHas({ active: 0 });
    this.#reload({});
  }

  #configure(/** @type {Record<string, string>} */ changes) {
    this.configureRopeline({ "http://127.0.0.1:8000": this.shopUrl, ...changes });
  }

  #reload(/** @type {Record<string, string>} */ changes) {
    this.#configure(changes);
    this.servers.get("ropeline").kill("SIGHUP");
  }

  /**
   * Tells the shop through the gate, as PayPal does, and sends the buyer back with the parameters that Stripe adds.
   * @param {http.IncomingMessage} request
   * @param {http.ServerResponse} response
   */
  async #takePayment(request, response) {
    const query = new URL(request.url, "http://pay.example").searchParams;
    const show = (/** @type {string} */ html) => response.setHeader("content-type", "text/html").end(html);
    if (!query.has("outcome")) {
      return show(["Completed", "Failed"].map((name) => `<p><a href="?${query}&outcome=${name}">${name}</a>`).join(""));
    }
    const form = { invoice: query.get("order"), payment_status: query.get("outcome") };
    const notice = await this.client().send("POST /wc-api/WC_Gateway_Paypal/", { form });
    const added = new URLSearchParams({
      order_id: form.invoice,
      wc_payment_method: "stripe",
      _wpnonce: "0a1b2c3d4e",
      save_payment_method: "no",
      payment_intent: "pi_1",
      payment_intent_client_secret: "pi_1_secret_2",
      redirect_status: form.payment_status === "Completed" ? "succeeded" : "failed",
    });
    show(`<p>The notice got ${notice.status}. <a href="${query.get("return")}&${added}">Back to the shop</a>`);
  }
}
