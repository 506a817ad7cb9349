import { expect, test } from "vitest";
import { RateEstimator } from "../../src/terminal/progress.ts";
import { HOWDAH, IN_OUT, sandbox } from "../support/sandbox.js";

const ON_A_TERMINAL = [
  "python3",
  "-c",
  "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))",
];
const ESCAPE = "\x1b";

function runSlowJob(wrapper, env) {
  const box = sandbox(
    Object.fromEntries(["a", "b", "c", "d", "e", "f"].map((name) => [`in/${name}`, `${name}\n`.repeat(5000)])),
  );
  const mapper = "sh -c 'echo reporter:status:counting sheep >&2; sleep 0.5; cat'";
  return box.spawn([...wrapper, ...HOWDAH, "streaming", ...IN_OUT, "-mapper", mapper, "--slots", "1"], {
    TERM: "xterm",
    ...env,
  }).done;
}

const FIGURES = /map .*\d+% +\d\/6 +[\d.]+ k?B\/s +[\d.]+ s left +scratch [\d.]+ kB +counting sheep/;

test("a terminal gets one live line, with the rate, the time left, the scratch in use and the status", async () => {
  const { code, stdout } = await runSlowJob(ON_A_TERMINAL);
  expect(code).toBe(0);
  expect(stdout).toMatch(FIGURES);
  expect(stdout).toContain(`\r${ESCAPE}[2KCounters: `);
});

test.for([
  ["a log", [], {}],
  ["a terminal with NO_COLOR", ON_A_TERMINAL, { NO_COLOR: "1" }],
])("%s gets plain lines", async ([, wrapper, env]) => {
  const { stdout, stderr } = await runSlowJob(wrapper, env);
  expect(stdout + stderr).toMatch(/^Running job_\S+ \(streaming\) locally/);
  expect(stdout + stderr).toMatch(FIGURES);
  expect(stdout + stderr).not.toContain(ESCAPE);
});

test("the pace follows recent progress, and survives long gaps and a step back", () => {
  const pace = new RateEstimator();
  expect(pace.observe(0, 0)).toBeNull();
  expect(pace.observe(60_000, 0.5)).toBe(0.5 / 60_000);
  expect(pace.observe(100_000, 0.5)).toBe(0.5 / 100_000);
  for (let second = 101; second < 130; second++) pace.observe(1000 * second, 0.5 + (second - 100) / 100);
  expect(pace.observe(130_000, 0.8)).toBeCloseTo(1e-5, 9);
  expect(pace.observe(131_000, 0.1)).toBeNull();
});
