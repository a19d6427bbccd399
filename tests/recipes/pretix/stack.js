// nginx, Ropeline and pretix.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import process from "node:process";
import { fileURLToPath } from "node:url";

import { Stack, callApi, freePorts } from "../shared/stack.js";

const HERE = fileURLToPath(new URL(".", import.meta.url));
const { ROPELINE_TEST_CACHE: CACHE, ROPELINE_TEST_PRETIX_VENV: VENV } = process.env;

export class PretixStack extends Stack {
  #pretixToken = "";

  constructor() {
    super("pretix", "tickets");
  }

  async start() {
    const [nginx, ropeline, admin, pretix] = await freePorts(4);
    this.ports = { nginx, ropeline, admin, pretix };
    this.configureRopeline({ ':8345"': `:${pretix}"` });
    this.startRopeline();
    this.#startNginx();
    this.#startPretix();
    await this.untilListening();
  }

  hosts() {
    return { "*.example": this.ports.nginx };
  }

  /** @returns {Promise<string[]>} */
  async ordersInShop() {
    return (await this.event("/orders/")).results.map((order) => order.code);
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

  #startPretix() {
    const data = `${this.directory}/data`;
    fs.mkdirSync(data);
    fs.copyFileSync(`${CACHE}/empty.sqlite3`, `${data}/db.sqlite3`);
    this.write("pretix.cfg", this.block("ini", { "/var/pretix/data": data }));
    const env = {
      PRETIX_CONFIG_FILE: `${this.directory}/pretix.cfg`,
      DJANGO_SETTINGS_MODULE: "offline_settings",
      PYTHONPATH: HERE,
      PYTHONDONTWRITEBYTECODE: "1",
      HOME: this.directory,
    };
    this.#pretixToken = execFileSync(`${VENV}/bin/python`, [`${HERE}/seed.py`], { env, encoding: "utf8" }).trim();
    const bind = `--bind=127.0.0.1:${this.ports.pretix}`;
    this.serve("pretix", [`${VENV}/bin/gunicorn`, "pretix.wsgi", "--threads=4", "--graceful-timeout=1", bind], env);
  }

  #startNginx() {
    const { directory, ports } = this;
    const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=example -keyout key.pem -out cert.pem";
    execFileSync("openssl", request.split(" "), { cwd: directory, stdio: "ignore" });
    const python = fs.readdirSync(`${VENV}/lib`)[0];
    const recipe = this.block("nginx", {
      "listen 443": `listen 127.0.0.1:${ports.nginx}`,
      ":8080;": `:${ports.ropeline};`,
      "/etc/ssl/shop": directory,
      "/var/pretix/venv/lib/python3.11": `${VENV}/lib/${python}`,
      "/var/pretix/data": `${directory}/data`,
    });
    fs.mkdirSync(`${directory}/band`);
    this.write("band/index.html", `<!doctype html><meta charset="utf-8"><title>The band</title>${this.block("html")}`);
    const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
    this.write(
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
    this.serve("nginx", ["nginx", "-p", directory, "-c", "nginx.conf", "-e", "stderr"], { PATH: process.env.PATH });
  }
}
