import { symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { adviseBrokenLink, explainMissingDependency } from "../../src/runner/programs/missing-file-diagnosis.ts";
import { resolveCommand } from "../../src/runner/programs/resolve-command.ts";
import { executable, sandbox } from "../support/sandbox.js";

const NOT_THERE = "is a link to /no-such/python3.9, which is not there";

/** A virtual environment that was made on another machine. */
function shippedEnvironment() {
  const box = sandbox({
    "env/bin/tool": executable("#!env/bin/python\n"),
    "env/bin/by-path": executable("#!/usr/bin/env python\n"),
    "env/bin/pip": executable("#!/no-such/env/bin/python\n"),
    "env/bin/nested": executable("#!env/bin/pip\n"),
    "env/bin/foreign": executable("\x7fELF\0/no-such/ld-musl-x86_64.so.1\0"),
  });
  symlinkSync("/no-such/python3.9", box.path("env/bin/python3"));
  symlinkSync("python3", box.path("env/bin/python"));
  symlinkSync("/no-such/lib", box.path("env/lib"));
  symlinkSync("loop", box.path("env/loop"));
  return { box, context: { directory: box.dir, submitDirectory: box.root, environment: { PATH: "env/bin" } } };
}

test.for([
  ["env/bin/python", `The mapper's program cannot be run: env/bin/python ${NOT_THERE}.`],
  ["python", `env/bin/python ${NOT_THERE}`],
  ["env/lib/deep/tool", "env/lib is a link to /no-such/lib, which is not there"],
  ["env/loop", "env/loop is part of a loop of links"],
  ["env/bin/tool", `which env/bin/tool asks for, cannot be run: env/bin/python ${NOT_THERE}`],
  ["env/bin/by-path", `which env/bin/by-path asks for, cannot be run: env/bin/python ${NOT_THERE}`],
  ["env/bin/absent", "env/bin/absent was not found"],
])("%s cannot be run, and the error says why", ([program, message]) => {
  expect(() => resolveCommand([program], "mapper", shippedEnvironment().context)).toThrow(message);
});

test.for([
  ["env/bin/nested", "The interpreter /no-such/env/bin/python, which env/bin/pip asks for, is not installed."],
  [
    "env/bin/foreign",
    "The dynamic loader /no-such/ld-musl-x86_64.so.1, which env/bin/foreign asks for, is not installed.",
  ],
])("%s is there, and what it needs is named", ([program, message]) => {
  expect(explainMissingDependency(program, shippedEnvironment().context).message).toBe(message);
});

test("a broken link in a shell's script is named", () => {
  const { context } = shippedEnvironment();
  expect(adviseBrokenLink(["sh", "-c", "cat | env/bin/python x"], context)).toContain(
    `env/bin/python ${NOT_THERE}`,
  );
  expect(adviseBrokenLink(["sh", "-c", "env/bin/absent"], context)).toBeNull();
});

test.for([
  ["env", "env/bin/python", `env/bin/python ${NOT_THERE}`],
  ["env/bin/python", "true", `env/bin/python ${NOT_THERE}`],
])("a job that ships %s names the broken link", async ([shipped, program, message]) => {
  const run = await shippedEnvironment().box.howdah("exec", "--retries", "0", "--files", shipped, "--", program);
  expect(run).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
});
