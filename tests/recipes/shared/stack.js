// Starts Ropeline and the servers around it from the blocks of docs/shops.md, on free ports and in a directory of their own.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";

const ADMIN_TOKEN = "the-admin-token-of-the-test";
export const PATIENCE_MS = 60_000;

/**
 * Waits for something that must come to be true.
 * @param {string} what
 * @param {() => unknown} holds
 */
export async function eventually(what, holds) {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await holds())) {
    assert(Date.now() < deadline, `gave up waiting until ${what}`);
    await sleep(100);
  }
}

/** @returns {Promise<number[]>} */
export async function freePorts(/** @type {number} */ count) {
  const servers = Array.from({ length: count }, () => net.createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

/** @returns {Promise<boolean>} */
function listens(/** @type {number} */ port) {
  return new Promise((resolve) => {
    const socket = net.connect(port, "127.0.0.1", () => resolve(Boolean(socket.end())));
    socket.on("error", () => resolve(false));
  });
}

/**
 * @param {string} url
 * @param {string} authorization
 * @param {object} [change]
 */
export async function callApi(url, authorization, change, method = change ? "PATCH" : "GET") {
  const headers = { authorization, "content-type": "application/json" };
  const answer = await fetch(url, { headers, method, body: JSON.stringify(change) });
  assert(answer.ok, `${url} answered ${answer.status}`);
  return answer.json();
}

export class Stack {
  /** @type {Record<string, number>} */
  ports = {};
  /** @type {Map<string, import("node:child_process").ChildProcess>} */
  servers = new Map();

  /**
   * @param {string} recipe Its heading in docs/shops.md.
   * @param {string} roomName
   */
  constructor(recipe, roomName) {
    this.recipe = recipe;
    this.roomName = roomName;
    this.directory = fs.mkdtempSync(`${os.tmpdir()}/ropeline-${recipe}-`);
  }

  /**
   * The recipe's block in `language`. Each change must apply, so that the page cannot drift away from the test.
   * @param {string} language
   * @param {Record<string, string>} changes
   */
  block(language, changes = {}) {
    const page = fs.readFileSync(new URL("../../../docs/shops.md", import.meta.url), "utf8");
    let text = page.split(`\n## ${this.recipe}\n`)[1].split("```" + language + "\n")[1].split("```")[0];
    for (const [printed, ours] of Object.entries(changes)) {
      assert(text.includes(printed), `the ${language} block no longer has ${printed}`);
      text = text.replaceAll(printed, ours);
    }
    return text;
  }

  write(/** @type {string} */ name, /** @type {string} */ text) {
    fs.writeFileSync(`${this.directory}/${name}`, text);
  }

  /**
   * @param {string} name Of its log.
   * @param {string[]} command
   * @param {Record<string, string>} env
   */
  serve(name, [program, ...flags], env) {
    const log = fs.openSync(`${this.directory}/${name}.log`, "a");
    this.servers.set(name, spawn(program, flags, { cwd: this.directory, env, stdio: ["ignore", log, log] }));
  }

  /** Writes the recipe's config, with our ports and a cap of one. */
  configureRopeline(/** @type {Record<string, string>} */ changes) {
    const ports = { ':8080"': `:${this.ports.ropeline}"`, ':8081"': `:${this.ports.admin}"` };
    this.write("config.toml", this.block("toml", { ...ports, "max_active = 200": "max_active = 1", ...changes }));
  }

  startRopeline() {
    const binary = fs.realpathSync(process.env.ROPELINE_TEST_BINARY);
    this.serve("ropeline", [binary, "serve"], { ROPELINE_ADMIN_TOKEN: ADMIN_TOKEN });
  }

  async untilListening() {
    for (const [name, port] of Object.entries(this.ports)) {
      await eventually(`${name} listens`, () => {
        const ended = [...this.servers.values()].find((server) => server.exitCode !== null);
        assert(!ended, `${ended?.spawnfile} has exited`);
        return listens(port);
      });
    }
  }

  async stop() {
    const running = [...this.servers.values()].filter((server) => server.exitCode === null && server.kill());
    await Promise.all(running.map((server) => once(server, "exit")));
  }

  /** Calls the admin API, below the room. */
  room(path = "", /** @type {object=} */ change, /** @type {string=} */ method) {
    const url = `http://127.0.0.1:${this.ports.admin}/api/rooms/${this.roomName}${path}`;
    return callApi(url, `Bearer ${ADMIN_TOKEN}`, change, method);
  }

  /** Waits until the admin API has these figures. */
  roomHas(/** @type {Record<string, number | boolean>} */ figures) {
    return eventually(`the room has ${JSON.stringify(figures)}`, async () => {
      const room = await this.room();
      return Object.entries(figures).every(([name, value]) => room[name] === value);
    });
  }

  /** Ropeline and the shop both count this many orders, and know them by the same names. */
  async ordersAre(/** @type {number} */ count) {
    await this.roomHas({ sold: count });
    const names = (await this.ordersInShop()).sort();
    assert.equal(names.length, count);
    assert.deepEqual((await this.room("/sales")).sales.map((sale) => sale.order).sort(), names);
  }
}
