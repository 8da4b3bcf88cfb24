// The page's names for the registers, and its picture of the two stacks.

const REGISTERS = "rax rdi rsi rdx r10 r8 r9 rcx r11 rip rsp rflags cs ss rbx rbp r12 r13 r14 r15".split(" ");
const UPPER_HALF = 0xffff800000000000n;

/** @param {Crossing} crossing @param {Details} details */
function showStacks(crossing, details) {
  const values = details.before.split(" ");
  const value = (/** @type {string} */ name) => values[REGISTERS.indexOf(name)];
  const who = crossing.way === 0 ? "the stub" : "the CPU";
  const top = (BigInt(`0x${details.frameAt}`) + 22n * 8n).toString(16);
  const from = crossing.tid
    ? [make("div", "user", `the program's stack\nRSP ${value("rsp")}`), make("div", "arrow", `↓ ${who} loads RSP from the TSS`)]
    : [make("div", "arrow", "already in ring 0: no switch")];
  byId("stacks").replaceChildren(
    ...from,
    make("div", "", `the kernel's stack\ntop ${top}`),
    make("div", "", `pushed by ${who}\n${["ss", "rsp", "rflags", "cs", "rip"].map((name) => `  ${name.padEnd(7)}${value(name)}`).join("\n")}`),
    make("div", "", "pushed by the stub\n  vector, 15 registers"),
    make("div", "", `RSP ${details.frameAt}`),
  );
}
