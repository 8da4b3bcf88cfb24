import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { chosen, close, folder, open } from "./browser.js";

after(close);

function program(body) {
  writeFileSync(join(folder, "program.c"), `#include <fcntl.h>\n#include <unistd.h>\nint main(void) { ${body}; return 0; }`);
  return join(folder, "program.c");
}

const picture = (page) => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => done(document.querySelector("canvas").toDataURL()))));

test("a crossing shows its story, registers, stacks, address space and source", async () => {
  const page = await open("trace", ["efault"]);
  await page.keyboard.press("/");
  await page.keyboard.type("bad address");
  await page.keyboard.press("Enter");
  await chosen(page, "read(3, 0x1, 6) = -1 EFAULT");
  assert.match(await page.innerText("#count"), /^3 of/);
  assert.match(await page.innerText("#steps"), /exception table/);
  assert.match(await page.innerText("#registers .changed"), /rax\s+0\s+fffffffffffffff2/);
  assert.match(await page.innerText("#stacks"), /the stub loads RSP from the TSS/);
  assert.match(await page.innerText("#regions .marked"), /not mapped.*the pointer, 1/s);
  assert.match(await page.locator("#source .ran").first().innerText(), /fn sys_read/);
  await page.locator("#steps li", { hasText: "The stub leaves" }).click();
  assert.match(await page.locator("#source .ran").first().innerText(), /syscall_entry:/);

  await page.keyboard.press("ArrowRight");
  await chosen(page, "0xffffffff80110000");
  assert.match(await page.innerText("#regions .marked"), /the kernel/);
  const whole = await picture(page);
  await page.keyboard.press("+");
  assert.notEqual(await picture(page), whole);
  await page.keyboard.press("0");
  assert.equal(await picture(page), whole);

  await page.fill("#filter", "");
  await page.locator("#way1").uncheck();
  await page.locator("#way2").uncheck();
  const box = await page.locator("canvas").boundingBox();
  await page.mouse.click(box.x + box.width - 2, box.y + box.height - 30);
  await chosen(page, "exit_group");
  assert.deepEqual(page.problems, []);
});

test("what a program writes stays text", async () => {
  const attack = "</script><img src=x onerror=alert(1)><!--";
  const page = await open("trace", ["-s", "99", program(`open("${attack}", 0); write(1, "${attack}", ${attack.length})`), attack]);
  await page.fill("#filter", "write(");
  await chosen(page, attack);
  assert.equal(await page.locator("img").count(), 0);
  assert.ok((await page.title()).includes(attack));
  assert.deepEqual(page.problems, []);
});

test("the work of a frame does not grow with 100,000 crossings", async () => {
  const page = await open("trace", [program("for (int i = 0; i < 100000; i++) close(1000 + i)")]);
  await page.evaluate(() => {
    const fillRect = CanvasRenderingContext2D.prototype.fillRect;
    window.rectangles = 0;
    CanvasRenderingContext2D.prototype.fillRect = function (...where) {
      window.rectangles++;
      fillRect.apply(this, where);
    };
  });
  await page.keyboard.press("0");
  await picture(page);
  const drawn = await page.evaluate(() => window.rectangles);
  assert.ok(drawn > 100 && drawn < 10000, `${drawn} rectangles`);
  assert.ok((await page.locator("#rows div").count()) < 100);
  await page.fill("#filter", "close(100999)");
  await chosen(page, "close(100999)");
  assert.deepEqual(page.problems, []);
});

test("the tour is one page with a run for each lesson", async () => {
  const page = await open("tour", []);
  assert.ok((await page.locator("#run option").count()) >= 20);
  await page.selectOption("#run", { label: "timer: Taking the CPU back" });
  assert.match(await page.innerText("#noteText"), /endless loop/);
  await page.locator("#way0").uncheck();
  await page.locator("#way1").uncheck();
  await chosen(page, "timer (vector 32)");
  assert.deepEqual(page.problems, []);
});
