// Makes the README's picture.
import { launch, open, pageOf, shows } from "./browser.js";

const browser = await launch("chromium");
const page = await open(browser, `${pageOf("trace", "isolation")}#hide=routine&filter=%23PF`, { width: 1500, height: 900 });
await shows(page, "#headline", "SIGSEGV");
await page.screenshot({ path: "../../docs/timeline.png" });
await browser.close();
