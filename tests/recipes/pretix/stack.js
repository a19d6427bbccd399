// Starts nginx, Ropeline and pretix from the blocks of docs/shops.md, on free ports and in a directory of their own.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const HERE = fileURLToPath(new URL(".", import.meta.url));
const { ROPELINE_TEST_BINARY: BINARY, ROPELINE_TEST_CACHE: CACHE, ROPELINE_TEST_PRETIX_VENV: VENV } = process.env;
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

/**
 * The recipe's block in `language`. Each change must apply, so that the page cannot drift away from this script.
 * @param {string} language
 * @param {Record<string, string>} changes
 */
function block(language, changes = {}) {
  const recipe = fs.readFileSync(`${HERE}/../../../docs/shops.md`, "utf8").split("\n## pretix\n")[1];
  let text = recipe.split("```" + language + "\n")[1].split("```")[0];
  for (const [printed, ours] of Object.entries(changes)) {
    assert(text.includes(printed), `the ${language} block no longer has ${printed}`);
    text = text.replaceAll(printed, ours);
  }
  return text;
}

/** @returns {Promise<number[]>} */
async function freePorts(/** @type {number} */ count) {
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
 * @param {object} [change] Makes it a PATCH.
 */
async function callApi(url, authorization, change) {
  const headers = { authorization, "content-type": "application/json" };
  const answer = await fetch(url, { headers, method: change ? "PATCH" : "GET", body: JSON.stringify(change) });
  assert(answer.ok, `${url} answered ${answer.status}`);
  return answer.json();
}

export class Stack {
  directory = fs.mkdtempSync(`${os.tmpdir()}/ropeline-pretix-`);
  ports = { nginx: 0, ropeline: 0, admin: 0, pretix: 0 };
  /** @type {import("node:child_process").ChildProcess[]} */
  #servers = [];
  #pretixToken = "";

  async start() {
    const [nginx, ropeline, admin, pretix] = await freePorts(4);
    this.ports = { nginx, ropeline, admin, pretix };
    this.#startRopeline();
    this.#startNginx();
    this.#startPretix();
    for (const [name, port] of Object.entries(this.ports)) {
      await eventually(`${name} listens`, () => {
        const ended = this.#servers.find((server) => server.exitCode !== null);
        assert(!ended, `${ended?.spawnfile} has exited`);
        return listens(port);
      });
    }
  }

  async stop() {
    const running = this.#servers.filter((server) => server.exitCode === null && server.kill());
    await Promise.all(running.map((server) => once(server, "exit")));
  }

  /** Calls the admin API, below the room. */
  room(path = "", /** @type {object=} */ change) {
    return callApi(`http://127.0.0.1:${this.ports.admin}/api/rooms/tickets${path}`, `Bearer ${ADMIN_TOKEN}`, change);
  }

  /** Calls pretix's REST API, below the event. */
  event(/** @type {string} */ path, /** @type {object=} */ change) {
    const url = `http://localhost:${this.ports.pretix}/api/v1/organizers/acme/events/rock${path}`;
    return callApi(url, `Token ${this.#pretixToken}`, change);
  }

  /** Runs a statement in pretix's database, and returns the rows as Python prints them. */
  sql(/** @type {string} */ statement) {
    const script = "import sqlite3, sys; print(sqlite3.connect(sys.argv[1], isolation_level=None).execute(sys.argv[2]).fetchall())";
    const database = `${this.directory}/data/db.sqlite3`;
    return execFileSync(`${VENV}/bin/python`, ["-c", script, database, statement], { encoding: "utf8" }).trim();
  }

  /** All that pretix would have sent, with its long lines joined again. */
  mail() {
    const folder = `${this.directory}/data/mail`;
    const texts = fs.readdirSync(folder).map((name) => fs.readFileSync(`${folder}/${name}`, "utf8"));
    return texts.join("").replaceAll(/=\r?\n/g, "");
  }

  /** How many checkouts browsers have sent to nginx. */
  checkoutsSent() {
    return fs.readFileSync(`${this.directory}/access.log`, "utf8").match(/POST \S+\/checkout\/confirm/g)?.length ?? 0;
  }

  #write(/** @type {string} */ name, /** @type {string} */ text) {
    fs.writeFileSync(`${this.directory}/${name}`, text);
  }

  /**
   * @param {string} name Of its log.
   * @param {string[]} command
   * @param {Record<string, string>} env
   */
  #serve(name, [program, ...flags], env) {
    const log = fs.openSync(`${this.directory}/${name}.log`, "a");
    this.#servers.push(spawn(program, flags, { cwd: this.directory, env, stdio: ["ignore", log, log] }));
  }

  #startPretix() {
    const data = `${this.directory}/data`;
    fs.mkdirSync(data);
    fs.copyFileSync(`${CACHE}/empty.sqlite3`, `${data}/db.sqlite3`);
    this.#write("pretix.cfg", block("ini", { "/var/pretix/data": data }));
    const env = {
      PRETIX_CONFIG_FILE: `${this.directory}/pretix.cfg`,
      DJANGO_SETTINGS_MODULE: "offline_settings",
      PYTHONPATH: HERE,
      PYTHONDONTWRITEBYTECODE: "1",
      HOME: this.directory,
    };
    this.#pretixToken = execFileSync(`${VENV}/bin/python`, [`${HERE}/seed.py`], { env, encoding: "utf8" }).trim();
    const bind = `--bind=127.0.0.1:${this.ports.pretix}`;
    this.#serve("pretix", [`${VENV}/bin/gunicorn`, "pretix.wsgi", "--threads=4", "--graceful-timeout=1", bind], env);
  }

  #startRopeline() {
    const { ropeline, admin, pretix } = this.ports;
    const changes = { ':8080"': `:${ropeline}"`, ':8081"': `:${admin}"`, ':8345"': `:${pretix}"` };
    this.#write("config.toml", block("toml", { ...changes, "max_active = 200": "max_active = 1" }));
    this.#serve("ropeline", [fs.realpathSync(BINARY), "serve"], { ROPELINE_ADMIN_TOKEN: ADMIN_TOKEN });
  }

  #startNginx() {
    const { directory, ports } = this;
    const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=example -keyout key.pem -out cert.pem";
    execFileSync("openssl", request.split(" "), { cwd: directory, stdio: "ignore" });
    const python = fs.readdirSync(`${VENV}/lib`)[0];
    const recipe = block("nginx", {
      "listen 443": `listen 127.0.0.1:${ports.nginx}`,
      ":8080;": `:${ports.ropeline};`,
      "/etc/ssl/shop": directory,
      "/var/pretix/venv/lib/python3.11": `${VENV}/lib/${python}`,
      "/var/pretix/data": `${directory}/data`,
    });
    fs.mkdirSync(`${directory}/band`);
    this.#write("band/index.html", `<!doctype html><meta charset="utf-8"><title>The band</title>${block("html")}`);
    const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
    this.#write(
      "nginx.conf",
      `daemon off; pid nginx.pid; ${process.getuid() === 0 ? "user root;" : ""}
      events {}
      http {
        include /etc/nginx/mime.types; access_log access.log; ${temporary.join(" ")}
        ${recipe}
        server {
          listen 127.0.0.1:${ports.nginx} ssl; server_name www.band.example; root band;
          ssl_certificate cert.pem; ssl_certificate_key key.pem;
        }
      }`,
    );
    this.#serve("nginx", ["nginx", "-p", directory, "-c", "nginx.conf", "-e", "stderr"], { PATH: process.env.PATH });
  }
}
