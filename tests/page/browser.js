import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

export const folder = mkdtempSync(join(tmpdir(), "ringside-page-"));
const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });

/** Runs `ringside COMMAND --html FILE WORDS...` and opens the page. Errors and requests go in `page.problems`. */
export async function open(command, words, viewport = { width: 1600, height: 1000 }) {
  const file = join(folder, "page.html");
  const limit = command === "trace" ? ["--timeout", "240"] : [];
  execFileSync(join(import.meta.dirname, "../../ringside"), [command, "--html", file, ...limit, ...words], { stdio: ["ignore", "ignore", "inherit"] });
  const page = await (await browser.newContext({ viewport, offline: true })).newPage();
  page.problems = [];
  page.on("pageerror", (error) => page.problems.push(error.message));
  page.on("request", (request) => request.url().startsWith("file:") || request.url().startsWith("blob:") || page.problems.push(request.url()));
  await page.goto(pathToFileURL(file).href);
  await page.locator("#steps li").first().waitFor();
  return page;
}

/** Waits until the chosen crossing's line has this text. */
export function chosen(page, text) {
  return page.locator("#headline", { hasText: text }).waitFor();
}

export async function close() {
  await browser.close();
  rmSync(folder, { recursive: true });
}
