// The values of options, and what other programs print.

import fc from "fast-check";
import { expect, test } from "vitest";
import { toJobOptions, JOB_OPTIONS, RETRIES_OPTION } from "../../src/cli/options/job-options.ts";
import { flagOf } from "../../src/cli/parser/options.ts";
import { parseCommandLine } from "../../src/cli/parser/parse.ts";
import { commandJob } from "../../src/client/specs/command-job.ts";
import { StderrLog } from "../../src/runner/programs/stderr-log.ts";
import { parseDouble, parseLong } from "../../src/util/java-numbers.ts";
import { splitStreamingCommand } from "../../src/hadoop/streaming/split-command.ts";
import { parseKeyOptions } from "../../src/hadoop/streaming/key-options.ts";
import { Counters } from "../../src/model/counters.ts";
import { expandIndexRanges, formatIndexes } from "../../src/model/array-indexes.ts";
import { translateJavaPattern } from "../../src/hadoop/streaming/java-pattern.ts";
import { parseDuration, parseSize } from "../../src/util/units.ts";
import { parseHostPort, formatBaseUrl } from "../../src/net/addresses.ts";
import { parseSqueueOutput } from "../../src/autoscale/slurm/squeue.ts";
import { jobSpec } from "../../src/protocol/schemas/spec.ts";
import { seeded } from "../support/arbitraries.js";
import { damages, outcomeOf, sourceOf } from "../support/damage.js";
import { textsOf, verdictOf } from "../support/fuzz.js";
import { sandbox } from "../support/sandbox.js";

test("a size or a duration is its number times its unit, and is nothing without both", () => {
  const SIZES = { B: 1, k: 2 ** 10, KB: 2 ** 10, Mi: 2 ** 20, GiB: 2 ** 30, t: 2 ** 40 };
  const DURATIONS = { ms: 1, s: 1000, h: 3_600_000, d: 86_400_000 };
  const units = fc.constantFrom(...Object.keys({ ...SIZES, ...DURATIONS }), "", "iB", "GG", "sec");
  const amounts = textsOf(["0", "1", "25", "99999", ".", ".5", "-", "e3", ","], 3);
  const property = fc.property(amounts, fc.constantFrom("", " "), units, (amount, gap, unit) => {
    const isPlain = /^\d[\d.]*$/.test(amount) && !amount.endsWith(".");
    const exact = [SIZES, DURATIONS].map((table) => (isPlain ? amount * table[unit] : NaN));
    expect([parseSize, parseDuration].map((parse) => parse(amount + gap + unit))).toEqual(
      exact.map((value) => (value < 2 ** 50 ? Math.round(value) : null)),
    );
  });
  fc.assert(property, seeded(400));
});

test("an array has the indexes that counting gives, each once, and they can be written again", async () => {
  const indexesOf = async (array) =>
    expandIndexRanges((await commandJob({ command: ["a"], environment: {}, array })).indexes);
  const item = fc.array(fc.nat(40), { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(fc.array(item, { minLength: 1, maxLength: 3 }), async (items) => {
    const text = items.map((numbers) => numbers.map((number, at) => ["", "-", ":"][at] + number).join("")).join();
    const wanted = [];
    const lasts = [-1];
    for (const [first, last = first, step = 1] of items) {
      if (step === 0 || last < first || first <= lasts.at(-1)) {
        expect((await outcomeOf(indexesOf(text))).code).toBe("BAD_OPTION");
        return;
      }
      for (let index = first; index <= last; index += step) wanted.push(index);
      lasts.push(last);
    }
    expect([await indexesOf(text), await indexesOf(formatIndexes(wanted))]).toEqual([wanted, wanted]);
  });
  await fc.assert(property, seeded(200));
});

test("any options of `run` and `exec` are refused with a remedy, or give a job that a tracker would take", async () => {
  const { dir: directory } = sandbox({ a: "" });
  const value = fc.oneof(
    fc.constantFrom(
      "",
      "0",
      "1",
      "4G",
      "0.1B",
      "high",
      "a=1",
      "cpus=0",
      "__proto__=1",
      "job_1_0001",
      "group:a",
      "--",
    ),
    textsOf([..."a1,=#*{}[/.: -é", "file:", "sha256="], 5),
  );
  const syntax = {
    options: { ...JOB_OPTIONS, retries: RETRIES_OPTION, output: { value: "DIR" } },
    operands: { words: { value: "WORD", repeatable: true } },
  };
  const option = fc.tuple(fc.constantFrom(...Object.keys(syntax.options), "", "constructor"), value);
  const ends = new Set();
  const property = fc.asyncProperty(fc.array(option, { maxLength: 2 }), async (options) => {
    const words = options.flatMap(([name, text]) => [flagOf(name), text]);
    const describe = async () => {
      const values = parseCommandLine("howdah exec", words, syntax);
      const { retries, output } = values;
      return commandJob({ ...toJobOptions(values), retries, output, command: ["a"], environment: {}, directory });
    };
    const { value: spec } = await outcomeOf(describe());
    ends.add(spec ? "taken" : "refused");
    // Shipped files are staged before a spec reaches the tracker.
    if (spec) expect(jobSpec.safeParse({ ...spec, files: [] }).error?.issues).toBeUndefined();
  });
  await fc.assert(property, seeded(300));
  expect(ends.size).toBe(2);
});

test("key options give back the keys that were written, and a key with a slip is refused", () => {
  const place = fc.integer({ min: 1, max: 999_999_999 });
  const end = fc.nat(12);
  const flags = { numeric: fc.boolean(), reverse: fc.boolean() };
  const range = fc.record({ startField: place, startByte: place, endField: end, endByte: end, ...flags });
  const lettersOf = ({ numeric, reverse }) => (numeric ? "n" : "") + (reverse ? "r" : "");
  const slips = fc.constantFrom("-k", "-k0", "-k1.0", "-k1,", "-k1,2,3", "-k1x", "-k-1", "-k1.", "-k9999999999");
  const lists = fc.array(range, { minLength: 1, maxLength: 3 });
  const property = fc.property(lists, fc.record(flags), fc.boolean(), slips, (ranges, global, isEarly, slip) => {
    const words = ranges.map((key) => {
      const start = `${key.startField}.${key.startByte}`;
      const stop = `${key.endField}.${key.endByte}`;
      return isEarly ? `-k ${start}${lettersOf(key)},${stop}` : `-k${start},${stop}${lettersOf(key)}`;
    });
    const text = `${words.join("\t")} ${lettersOf(global).replace(/./g, " -$&")}`;
    expect(parseKeyOptions(text, "it", expect.unreachable)).toEqual(
      ranges.map((key) => (lettersOf(key) ? key : { ...key, ...global })),
    );
    expect(verdictOf(() => parseKeyOptions(`${text} ${slip}`, "it", expect.unreachable)).code).toBe("BAD_OPTION");
  });
  fc.assert(property, seeded(150));
});

test("a command is cut into words as by reading it one character at a time", () => {
  const property = fc.property(textsOf([..."ab '\"\\\t\n"], 12), (text) => {
    const words = [""];
    let quote = null;
    for (const character of text) {
      const endsWord = quote ? character === quote : " '\"".includes(character);
      if (endsWord) quote = quote || character === " " ? null : character;
      words.push(endsWord ? "" : words.pop() + character);
    }
    expect(splitStreamingCommand(text)).toEqual(words.filter(Boolean));
  });
  fc.assert(property, seeded(300));
});

test("an address is refused, or makes a URL with its port", () => {
  const property = fc.property(textsOf([..."a1.:[]-_/@", "::", "256", "65535", "65536", "0x"], 6), (text) => {
    const { value, code } = verdictOf(() => parseHostPort(text, "--listen"));
    if (!value) {
      expect(code).toBe("BAD_OPTION");
      return;
    }
    const port = value.port ?? 1;
    expect(new URL(formatBaseUrl(false, value.host, port))).toMatchObject({ port: String(port), pathname: "/" });
  });
  fc.assert(property, seeded(400));
});

test("numbers for `aggregate` are exact, or are no numbers", () => {
  const pieces = [..."019-+.e", "00000000", "9007199254740993", "922337203685477580", "8", "7"];
  const property = fc.property(textsOf(pieces, 4), (text) => {
    const parse = (parser) => parser(Buffer.from(`1${text}1`), 1, 1 + text.length);
    const whole = /^[+-]?\d+$/.test(text) ? BigInt(text) : null;
    const long = parse(parseLong);
    expect(long === null ? null : BigInt(long)).toBe(whole >= -(2n ** 63n) && whole < 2n ** 63n ? whole : null);
    expect(parse(parseDouble)).toBe(text === "" || Number.isNaN(Number(text)) ? null : Number(text));
  });
  fc.assert(property, seeded(400));
});

test("in a Java pattern, a hyphen after any set stands for itself", () => {
  for (const set of ["\\d", "\\s", "\\p{Blank}", "\\p{Cntrl}", "\\p{Lu}"]) {
    const { source, flags } = translateJavaPattern(`[${set}-x]+`, "it");
    expect(new RegExp(source, flags).exec("ab-x!")[0], set).toBe("-x");
  }
});

test("reports on stderr add up wherever the reads end, and all else stays stderr", async () => {
  const line = fc.oneof(
    fc.record({ name: fc.constantFrom("a", "é b", ""), amount: fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n) }),
    fc.record({ status: textsOf([..."aé,:"], 4) }),
    fc
      .tuple(
        fc.constantFrom("", "reporter:", "reporter:counter:g,a,x", "reporter:counter:g,", " reporter:status:"),
        textsOf([..."a1 :"], 4),
      )
      .map((parts) => ({ plain: parts.join("") })),
  );
  const property = fc.asyncProperty(fc.array(line), fc.integer({ min: 1, max: 60 }), async (lines, readBytes) => {
    const texts = lines.map(
      ({ name, amount, status, plain }) =>
        plain ?? (status === undefined ? `reporter:counter:g,${name},${amount}` : `reporter:status:${status}`),
    );
    let shown = "";
    const reporter = { status: "", reportProgress() {}, showStderr: async (text) => void (shown += text) };
    const log = new StderrLog(reporter, { protocol: { prefix: "reporter:", maxCounters: 3 } });
    await log.follow(sourceOf(Buffer.from(texts.map((text) => `${text}\n`).join("")), readBytes));
    const found = new Counters();
    const wanted = new Counters();
    log.addCountersTo(found);
    for (const { name, amount } of lines) if (name !== undefined) wanted.add(["g", name], amount);
    expect([found.toList(), reporter.status, shown]).toEqual([
      wanted.toList(),
      lines.findLast((each) => "status" in each)?.status ?? "",
      lines.map(({ plain }) => (plain === undefined ? "" : `${plain}\n`)).join(""),
    ]);
  });
  await fc.assert(property, seeded(150));
});

test("squeue's times are read to the second, and a damaged line spoils no other", () => {
  const slurmTime = (seconds) => {
    const days = Math.floor(seconds / 86_400);
    const clock = new Date(1000 * seconds).toISOString().slice(11, 19);
    return days > 0 ? `${days}-${clock}` : clock.replace(/^00:0?|^0/, "");
  };
  const seconds = fc.oneof(fc.nat(4000), fc.nat(400 * 86_400));
  const property = fc.property(seconds, seconds, textsOf([..."a |,("], 5), damages, (limit, left, why, damage) => {
    const line = (id) => `${id}|RUNNING|${slurmTime(limit)}|${slurmTime(left)}|${why}`;
    const found = parseSqueueOutput([line(1), damage(Buffer.from(line(2))), line(3)].join("\n"));
    const time = { limitMs: 1000 * limit, leftMs: 1000 * left };
    expect([found[0], found.at(-1)]).toMatchObject(["1", "3"].map((id) => ({ id, state: "running", time })));
    expect(found.flatMap((each) => Object.values(each.time ?? {})).every(Number.isSafeInteger)).toBe(true);
  });
  fc.assert(property, seeded(150));
});
