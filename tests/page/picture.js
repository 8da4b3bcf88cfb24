// Makes the README's picture.
import { chosen, close, open } from "./browser.js";

const page = await open("trace", ["isolation"]);
await page.locator("#routine").uncheck();
await page.locator("#rows div", { hasText: "#PF" }).first().click();
await chosen(page, "SIGSEGV");
await page.screenshot({ path: "../../docs/timeline.png" });
await close();
