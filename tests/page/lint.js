// The page's files share one scope, so they are linted as the one script that they become.
import js from "@eslint/js";
import { ESLint } from "eslint";
import globals from "globals";
import { readFileSync } from "node:fs";

const linter = (languageOptions) => new ESLint({ overrideConfigFile: true, overrideConfig: [js.configs.recommended, { languageOptions }] });
const read = (name) => readFileSync(`../../cli/showing/src/page/${name}`, "utf8");
const script = [...read("mod.rs").matchAll(/include_str!\("(\w+\.js)"\)/g)].map(([, name]) => read(name)).join("");
const page = linter({ sourceType: "script", globals: globals.browser });
const tests = linter({ globals: { ...globals.node, ...globals.browser } });
const results = [...(await page.lintText(script, { filePath: "the-page.js" })), ...(await tests.lintFiles("*.js"))];
process.stdout.write(await (await page.loadFormatter()).format(results));
process.exitCode = results.some((result) => result.messages.length > 0) ? 1 : 0;
