import { expect, test, vi } from "vitest";
import { integer } from "../../src/cli/options/value-parsers.ts";
import { parseCommandLine } from "../../src/cli/parser/parse.ts";
import { sandbox } from "../support/sandbox.js";

const OPTIONS = {
  dryRun: { short: "n", conflicts: ["force"] },
  force: {},
  count: { value: "N", parse: integer(1) },
  input: { value: "PATH", repeatable: true, takesFollowingWords: true },
  group: { value: "NAME", repeatable: true, negation: "Clears the groups." },
  inspect: { value: "PORT", impliedValue: "9229" },
  sbatch: { value: "OPTION", takesOptionAsValue: true },
};
const OPERANDS = { file: { value: "FILE", required: true }, target: { value: "TARGET" } };

const parse = (line, syntax = { options: OPTIONS, operands: OPERANDS }) =>
  parseCommandLine("howdah try", line.split(" ").filter(Boolean), syntax);

test.for([
  ["a", {}],
  ["-n a -", { dryRun: true, target: "-" }],
  ["a --count 2 --count=3", { count: 3 }],
  ["--input x y --force a --input=z", { input: ["x", "y", "z"], force: true }],
  ["--input x -- a --force", { input: ["x"], target: "--force" }],
  ["a --group x --no-group", { group: false }],
  ["a --group x --no-group --group y", { group: ["y"] }],
  ["a --inspect --force", { inspect: "9229", force: true }],
  ["a --inspect 1", { inspect: "1" }],
  ["a --sbatch --exclusive", { sbatch: "--exclusive" }],
])("`%s` is parsed", ([line, values]) => {
  expect(parse(line)).toEqual({ file: "a", ...values });
});

test.for([
  ["", "Missing required argument 'FILE'."],
  ["a b c", 'Too many arguments: "c" belongs to no option.'],
  ["a --cuont 1", "--cuont is not an option."],
  ["a --count", "The option --count has no value."],
  ["a --count --force", "The option --count has no value."],
  ["a --count -1", '--count is "-1".'],
  ["a --force=yes", "The option --force takes no value."],
  ["a --force -n", "--dry-run cannot be used with --force."],
])("`%s` is refused", ([line, message]) => {
  expect(() => parse(line)).toThrow(message);
});

test("a request for help wins over a bad value and a missing operand", () => {
  expect(parse("--count x -h")).toBeNull();
});

test("a command that stops at its first operand leaves the later options to that operand", () => {
  const syntax = {
    options: OPTIONS,
    operands: { words: { value: "WORD", repeatable: true } },
    stopsAtFirstOperand: true,
  };
  expect(parse("--force ls --help -- x", syntax)).toEqual({ force: true, words: ["ls", "--help", "--", "x"] });
});

test("an environment variable stands in for a required option, and the option wins over it", ({
  onTestFinished,
}) => {
  onTestFinished(() => vi.unstubAllEnvs());
  const syntax = { options: { db: { value: "URL", variable: "TRY_DB", required: true } } };
  expect(() => parse("", syntax)).toThrow("Required option '--db URL' not specified.");
  vi.stubEnv("TRY_DB", "first");
  expect([parse("", syntax), parse("--db second", syntax)]).toEqual([{ db: "first" }, { db: "second" }]);
});

test("a group prints its help, suggests a subcommand, and fails without one", async () => {
  const box = sandbox();
  const help = {
    code: 0,
    stdout: expect.stringMatching(/^Usage: howdah job logs ID \[OPTIONS\]\n[^]*-f, --follow/),
  };
  expect(await box.howdah("help", "job", "logs")).toMatchObject(help);
  expect(await box.howdah("job", "help", "logs")).toMatchObject(help);
  expect(await box.howdah("job", "lst")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Did you mean `howdah job list`?"),
  });
  expect(await box.howdah("job")).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("\nCommands:\n"),
  });
});
