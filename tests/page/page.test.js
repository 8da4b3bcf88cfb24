import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, afterEach, before, describe, test } from "node:test";
import { filter, launch, open, pageOf, shows, textOf } from "./browser.js";

const axe = readFileSync("node_modules/axe-core/axe.min.js", "utf8");
const PHONE = { width: 390, height: 800 };
const CRASH = 'write(1, "so far", 6);\nchar *volatile nothing = 0;\nreturn strlen(nothing);';
const SLEEPER = 'int ends[2]; char byte; pipe(ends); if (!fork()) { sleep(1); return write(ends[1], "x", 1); }\nread(ends[0], &byte, 1); write(creat("log.txt", 0600), "y", 1);';

const frame = (page) => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
const picture = async (page) => (await frame(page), page.$eval("canvas", (canvas) => canvas.toDataURL()));
const boxOf = (page, selector) => page.$eval(selector, (element) => element.getBoundingClientRect().toJSON());
const valueOf = (page, selector) => page.$eval(selector, (element) => element.value);

/** The rectangles and the words of one drawing, each with the name of its colour. */
function drawing(page) {
  return page.evaluate(async () => {
    const [pen, drawn] = [document.querySelector("canvas").getContext("2d"), []];
    const style = getComputedStyle(document.documentElement);
    const colour = () => ["ink", "faded", "way0", "way1", "way2"].find((name) => style.getPropertyValue(`--${name}`) === pen.fillStyle);
    pen.fillRect = (x, y, width, height) => drawn.push({ colour: colour(), x, y, width, height });
    pen.fillText = (text, x) => drawn.push({ colour: colour(), x, text });
    document.getElementById("lanes").dispatchEvent(new Event("scroll"));
    await new Promise((done) => requestAnimationFrame(done));
    delete pen.fillRect;
    delete pen.fillText;
    return drawn;
  });
}

async function assertAccessible(page) {
  await page.evaluate(axe);
  const found = await page.evaluate(async () => (await window.axe.run()).violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`));
  assert.deepEqual(found, []);
}

for (const name of ["chromium", "firefox"]) {
  describe(name, () => {
    let [browser, page] = [];
    const visit = async (address, viewport) => (page = await open(browser, address, viewport));
    const chosen = (text) => shows(page, "#headline", text);
    before(async () => (browser = await launch(name)));
    after(() => browser.close());
    afterEach(async () => {
      assert.deepEqual(page.problems, []);
      await page.close();
    });

    test("a crossing shows its story, registers, stacks, address space and source", async () => {
      await visit(pageOf("trace", "efault"));
      await page.keyboard.press("/");
      await page.keyboard.type("address read");
      await page.keyboard.press("Enter");
      await chosen("read(3, 0x1, 6) = -1 EFAULT");
      assert.match(await textOf(page, "#count"), /^3 of/);
      assert.match(await textOf(page, "#steps"), /exception table/);
      assert.match(await textOf(page, "#ownLine"), /efault.rs:\d+\n.*read/);
      assert.match(await textOf(page, "#registers .changed"), /rax\s+0\s+fffffffffffffff2/);
      assert.match(await textOf(page, "#stacks"), /the stub loads RSP from the TSS/);
      assert.match(await textOf(page, "#regions .marked"), /not mapped.*the pointer, 1/s);
      await shows(page, "#source .ran", "fn sys_read");

      // The last step with a source is out of sight. Its source must not be.
      await (await page.$$("#steps button")).at(-1).click();
      await shows(page, "#source .ran", "syscall_entry:");
      assert.ok((await boxOf(page, "#source .ran")).bottom < 720 && (await page.$eval("#story", (story) => story.scrollTop)) > 0);
      await page.focus("#source");
      await page.keyboard.press("ArrowRight");
      await chosen("read(3, 0x1, 6)");
      await page.focus("#list");
      await page.keyboard.press("ArrowDown");
      await chosen("read(3, 0xffff");
      assert.equal(await page.$eval("#story", (story) => story.scrollTop), 0);
      assert.match(await textOf(page, "#regions .marked"), /the kernel/);
      assert.ok(await page.$eval("#source", (box) => parseFloat(getComputedStyle(box).fontSize) >= 13 && box.scrollWidth <= box.clientWidth));
      await assertAccessible(page);
    });

    test("no zoom leaves the timeline blank", async () => {
      await visit(pageOf("trace", "efault"));
      const [whole, box] = [await picture(page), await boxOf(page, "canvas")];
      for (let turn = 0; turn < 5; turn++) {
        await page.$eval("canvas", (canvas, clientX) => canvas.dispatchEvent(new WheelEvent("wheel", { ctrlKey: true, deltaY: -100, clientX })), box.right - 5);
      }
      assert.notEqual(await picture(page), whole);
      for (const button of ["#zoomOut", "#zoomIn", "#zoomIn", "#zoomOut"]) {
        await page.click(button);
        assert.ok((await drawing(page)).some(({ colour, x }) => colour?.startsWith("way") && x > 150 && x < box.width), button);
      }
      await page.click("#zoomAll");
      assert.equal(await picture(page), whole);
      await page.mouse.click(box.right - 3, box.top + 40);
      await chosen("exit_group");
    });

    test("a blocked call keeps its own name and colour, and says who woke it", async () => {
      await visit(`${pageOf("trace", SLEEPER)}#real=time&filter=read`);
      assert.match(await textOf(page, "#timing"), /Thread 2, at [\d.]+ ms, for [\d.]+ s\. Blocked for [\d.]+ s, until thread 3's write woke it/);
      await filter(page, "");
      const drawn = await drawing(page);
      const waits = drawn.filter(({ width, height }) => width > 300 && height === 1);
      assert.deepEqual(waits.map(({ colour }) => colour), ["way0", "way0"]);
      assert.ok(["read, ", "nanosleep, "].every((start) => drawn.some(({ text }) => text?.includes(start))));
      await filter(page, "nanosleep");
      await shows(page, "#timing", "until the timer woke it");
      await filter(page, "WRITE log.txt");
      await chosen('"y"');
    });

    test("what -e trace= leaves out is not drawn as running", async () => {
      await visit(`${pageOf("trace", "-e", "trace=pipe,pipe2,exit_group", SLEEPER)}#real=time`);
      const long = (await drawing(page)).filter(({ colour, width }) => colour && width > 300);
      assert.deepEqual(long.map(({ colour, height }) => `${colour} ${height}`), ["faded 1", "faded 1"]);
      assert.match(await textOf(page, "#count"), /^3 of/);
    });

    test("a crash is announced, and the page opens on it, at the program's own line", async () => {
      await visit(pageOf("trace", "--pti", CRASH));
      assert.match(await textOf(page, ".trouble"), /killed by SIGSEGV.*called from main \(program\d+.c:7\)/s);
      await chosen("✖");
      await shows(page, "#ownLine", "return strlen(nothing);");
      await shows(page, "#source .ran", "return strlen(nothing);");
      await shows(page, "#text details", "so far");
      assert.ok([await textOf(page, "#steps"), await textOf(page, "#stacks")].every((text) => text.includes("a small entry stack")));
      await assertAccessible(page);
    });

    test("a hang is explained, and the page opens on the call that never returns", async () => {
      await visit(pageOf("trace", "--timeout", "3", "int ends[2]; char byte; pipe(ends); read(ends[0], &byte, 1);"));
      await shows(page, ".trouble", "whose only writer is its own descriptor 4");
      await chosen("read(3");
      await shows(page, "#timing", "It never returns");
    });

    test("what a program writes stays text", async () => {
      const attack = "</script><img src=x onerror=alert(1)><!--";
      await visit(pageOf("trace", "-s", "99", `open("${attack}", 0); write(1, "${attack}", ${attack.length});`, attack));
      await filter(page, "write(");
      await chosen(attack);
      assert.equal((await page.$$("img")).length, 0);
      assert.ok((await page.title()).includes(attack));
    });

    test("the work of a frame does not grow with 100,000 crossings, and what is left out is said", async () => {
      await visit(pageOf("trace", "for (int i = 0; i < 100000; i++) close(1000 + i);"));
      const drawn = (await drawing(page)).length;
      assert.ok(drawn > 100 && drawn < 10000, `${drawn} rectangles`);
      assert.ok((await page.$$("#rows div")).length < 100);
      await filter(page, "close(100999)");
      await chosen("close(100999)");
      assert.match(await textOf(page, "#story"), /only the first crossings of each kind/);
      await page.click("#alike");
      await shows(page, "#steps", "EBADF");
    });

    test("the tour's page is the whole tour, and each lesson opens on what it is about", async () => {
      await visit(pageOf("tour"));
      await shows(page, "#text", "GDT");
      await shows(page, "#text", "> ");
      await assertAccessible(page);
      const count = (await page.$$("#lesson option")).length;
      for (let number = 2; number <= count; number++) {
        await page.click("#next");
        await shows(page, "#text h2", `${number}. `);
        assert.ok((await page.$$("#text pre")).length > 0 && (await page.$$("#text p")).length > 0 && !(await page.$(".trouble")), `lesson ${number}`);
      }
      assert.ok(count > 20 && (await page.$eval("#next", (button) => button.disabled)));
      for (const [lesson, line] of [["timer", "timer (vector 32)"], ["mode-switch", "read("], ["signal", "SIGSEGV"], ["power-cut", "fsync("]]) {
        await page.select("#lesson", lesson);
        await chosen(line);
      }
      await page.select("#lesson", "pti");
      await filter(page, "exit_group");
      const first = await textOf(page, "#count");
      await (await page.$$("#text button")).at(-1).click();
      assert.equal(await valueOf(page, "#run"), "1");
      await filter(page, "exit_group");
      assert.deepEqual([first, await textOf(page, "#count")].map((text) => text.split(" ")[0]), ["1", "1"]);
    });

    test("a reload, Back and a pasted link come to the same place", async () => {
      await visit(`${pageOf("tour")}#lesson=efault`);
      await filter(page, "efault");
      await page.keyboard.press("ArrowRight");
      await chosen("read(3, 0xffff");
      await page.waitForFunction(() => location.hash.includes("at="));
      const link = await page.evaluate(() => location.href);
      const isThere = async () => {
        await shows(page, "#text h2", "trusts no pointer");
        await chosen("read(3, 0xffff");
        assert.deepEqual([await valueOf(page, "#lesson"), await valueOf(page, "#filter")], ["efault", "efault"]);
      };
      await page.click("#next");
      assert.equal(await valueOf(page, "#filter"), "");
      await page.evaluate(() => history.back());
      await isThere();
      await page.reload();
      await isThere();
      await page.goto("about:blank");
      await page.goto(link);
      await isThere();
    });

    test("on a phone there is one column, many lanes scroll, and scrolling chooses nothing", async () => {
      await visit(pageOf("trace", "for (int i = 0; i < 9; i++) if (!fork()) return 0; sleep(1);"), PHONE);
      const [story, list, line] = [await boxOf(page, "#story"), await boxOf(page, "#list"), await textOf(page, "#headline")];
      assert.ok(story.width > 360 && (await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth)));
      await page.mouse.move(100, list.top + 100);
      await page.mouse.down();
      await page.mouse.wheel({ deltaY: 200 });
      await frame(page);
      assert.equal(await textOf(page, "#headline"), line);
      await page.mouse.move(250, (await boxOf(page, "#lanes")).top + 60);
      await page.mouse.up();
      await page.mouse.wheel({ deltaY: 200 });
      await page.waitForFunction(() => document.getElementById("lanes").scrollTop > 0);
      await assertAccessible(page);
    });

    test("in dark mode the timeline is dark too, and all is still legible", { skip: name === "firefox" }, async () => {
      await visit(pageOf("trace", "--pti", CRASH));
      const light = await picture(page);
      await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: "dark" }]);
      assert.notEqual(await picture(page), light);
      await assertAccessible(page);
    });
  });
}
