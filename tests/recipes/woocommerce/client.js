// A client without a browser, which can send any spelling of a request.

import { Buffer } from "node:buffer";
import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";

/**
 * @typedef {object} Content
 * @property {Record<string, string>} [form]
 * @property {Record<string, string>} [multipart]
 * @property {unknown} [json]
 * @property {string} [raw]
 * @property {Record<string, string>} [headers]
 */

/** @returns {Response} It has the body and its type. */
function encode(/** @type {Content} */ { form, multipart, json, raw }) {
  if (json) return Response.json(json);
  if (!multipart) return new Response(form ? new URLSearchParams(form) : raw);
  const parts = new FormData();
  for (const [name, value] of Object.entries(multipart)) parts.append(name, value);
  return new Response(parts);
}

export class Client {
  /** @type {Map<string, string>} */
  cookies = new Map();
  /** The Store API's, from its last answer. */
  nonce = "";

  /**
   * @param {string} server The URL that it connects to.
   * @param {string} host The name that it asks for.
   */
  constructor(server, host) {
    this.server = server;
    this.host = host;
  }

  /** The same shopper, at another server. */
  at(/** @type {string} */ server) {
    return Object.assign(new Client(server, this.host), { cookies: this.cookies, nonce: this.nonce });
  }

  /**
   * @param {string} request As in "POST /path". An OPTIONS has no cookies, as a browser's preflight has none.
   * @param {Content} content
   */
  async send(request, content = {}) {
    const [method, path] = request.split(" ");
    const encoded = encode(content);
    const cookie = [...this.cookies].map((pair) => pair.join("=")).join("; ");
    const headers = { host: this.host, cookie, nonce: this.nonce, ...Object.fromEntries(encoded.headers), ...content.headers };
    if (method === "OPTIONS") delete headers.cookie;
    const body = Buffer.from(await encoded.arrayBuffer());
    const [answer] = await once(http.request(this.server, { method, path, headers }).end(body), "response");
    for (const line of answer.headers["set-cookie"] ?? []) {
      const [, name, value] = line.match(/^([^=]*)=([^;]*)/);
      this.cookies.set(name, value);
    }
    this.nonce = answer.headers.nonce ?? this.nonce;
    return { status: answer.statusCode, headers: answer.headers, text: await text(answer) };
  }
}
