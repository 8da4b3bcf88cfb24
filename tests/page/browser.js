import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

const folder = mkdtempSync(join(tmpdir(), "ringside-page-"));
process.on("exit", () => rmSync(folder, { recursive: true }));
const made = new Map();

/** Runs `ringside COMMAND --html FILE WORDS...`, once, and returns the page's address. A word with a `;` is the body of a C program. */
export function pageOf(command, ...words) {
  const key = JSON.stringify([command, words]);
  if (!made.has(key)) {
    const [file, source] = [join(folder, `${made.size}.html`), `program${made.size}.c`];
    const body = words.find((word) => word.includes(";"));
    const headers = ["fcntl", "string", "unistd"].map((name) => `#include <${name}.h>\n`).join("");
    if (body) writeFileSync(join(folder, source), `${headers}int main(void) {\n${body}\n}\n`);
    const limit = command === "trace" && !words.includes("--timeout") ? ["--timeout", "240"] : [];
    const all = [command, "--html", file, ...limit, ...words.map((word) => (word === body ? source : word))];
    spawnSync(join(import.meta.dirname, "../../ringside"), all, { cwd: folder, stdio: ["ignore", "ignore", "inherit"] });
    made.set(key, pathToFileURL(file).href);
  }
  return made.get(key);
}

/** `name` is chromium or firefox. */
export function launch(name) {
  const executablePath = process.env[name.toUpperCase()] ?? execFileSync("sh", ["-c", `command -v ${name} || command -v ${name}-esr`], { encoding: "utf8" }).trim();
  if (name === "firefox") return puppeteer.launch({ browser: "firefox", executablePath, extraPrefsFirefox: { "network.proxy.type": 1, "network.proxy.http": "127.0.0.1", "network.proxy.http_port": 1, "network.proxy.ssl": "127.0.0.1", "network.proxy.ssl_port": 1 } });
  return puppeteer.launch({ executablePath, args: process.getuid?.() === 0 ? ["--no-sandbox"] : [] });
}

/** Errors and requests go in `page.problems`. */
export async function open(browser, address, viewport = { width: 1280, height: 720 }) {
  const page = await browser.newPage();
  page.problems = [];
  page.on("pageerror", (error) => page.problems.push(error.message));
  page.on("request", (request) => /^(file|blob|data):/.test(request.url()) || page.problems.push(request.url()));
  await page.setViewport(viewport);
  await page.goto(address);
  await page.waitForFunction(() => document.getElementById("explorer").hidden || document.getElementById("headline").textContent);
  return page;
}

/** Waits until the element has this text. */
export async function shows(page, selector, text) {
  const has = (selector, text) => document.querySelector(selector)?.textContent.includes(text);
  await page.waitForFunction(has, { timeout: 20000 }, selector, text).catch(async () => {
    throw new Error(`${selector} never had "${text}". It has: ${await textOf(page, selector)}`);
  });
}

export function textOf(page, selector) {
  return page.evaluate((selector) => document.querySelector(selector)?.innerText, selector);
}

export async function filter(page, text) {
  await page.$eval("#filter", (input) => (input.focus(), input.select()));
  await page.keyboard.press("Backspace");
  await page.keyboard.type(text);
  await page.keyboard.press("Enter");
}
