// Seeded input for the benchmark.

import { execFileSync } from "node:child_process";
import { closeSync, existsSync, mkdirSync, openSync, readdirSync, renameSync, rmSync, writeSync } from "node:fs";
import { join } from "node:path";

function seededRandom(seed) {
  let state = Math.imul(seed, 0x9e3779b1) | 1;
  const random = () => {
    state = (state + 0x6d2b79f5) | 0;
    let t = Math.imul(state ^ (state >>> 15), state | 1);
    t ^= t + Math.imul(t ^ (t >>> 7), t | 61);
    return ((t ^ (t >>> 14)) >>> 0) / 2 ** 32;
  };
  const below = (n) => Math.floor(random() * n);
  return {
    below,
    letters: (n) => String.fromCharCode(...Array.from({ length: n }, () => 97 + below(26))),
    /** A rank in [0, n) whose frequency falls as 1/rank, as words and pages do. */
    zipf: (n) => Math.floor((n + 1) ** random()) - 1,
  };
}

/** The kinds of data. Each entry returns a function that makes the next line. */
const KINDS = {
  // 100-byte lines: a 10-character random key, a tab, an 88-character value.
  records({ below, letters }) {
    const fillers = Array.from({ length: 4096 }, () => letters(76));
    const key = Array.from({ length: 10 }, () => 0);
    let row = 0;
    return () => {
      for (let i = 0; i < 10; i++) key[i] = 33 + below(94);
      return `${String.fromCharCode(...key)}\t${String(row++).padStart(12, "0")}${fillers[below(4096)]}\n`;
    };
  },
  // Like `records`, but with the same key in nine records of ten.
  hot(random) {
    const nextRecord = KINDS.records(random);
    return () => (random.below(10) === 0 ? nextRecord() : `the-hotkey${nextRecord().slice(10)}`);
  },
  // 100-byte lines whose key is two fields: a random name, and a number of up to six digits.
  scores(random) {
    const nextRecord = KINDS.records(random);
    return () => {
      const record = nextRecord();
      const score = `\t${random.below(1e6)}`;
      return `${record.slice(0, 10)}${score}${record.slice(10, 99 - score.length)}\n`;
    };
  },
  // Prose-like lines over 500,000 words. Frequent words are short.
  text({ below, letters, zipf }) {
    const words = Array.from({ length: 500_000 }, (_, rank) =>
      letters(2 + below(3) + Math.floor(Math.log10(rank + 1))),
    );
    return () => `${Array.from({ length: 6 + below(14) }, () => words[zipf(words.length)]).join(" ")}\n`;
  },
  // Skewed keys with long shared prefixes, then a status and a byte count.
  urls({ below, letters, zipf }) {
    const sections = Array.from({ length: 40 }, () => letters(8));
    return () => {
      const page = zipf(2_000_000);
      const url = `https://www.example.com/catalog/${sections[page % 40]}/item-${page}`;
      return `${url}\t${below(20) ? 200 : 404}\t${below(90_000)}\n`;
    };
  },
  // Web logs as JSON, over 100,000 pages.
  hits({ below, letters, zipf }) {
    const agents = Array.from({ length: 200 }, () => `Mozilla/5.0 (${letters(30)})`);
    let time = Date.UTC(2026, 0, 1);
    return () => {
      const request = { url: `/catalog/item-${zipf(100_000)}`, status: below(20) ? 200 : 404 };
      const visitor = { user: `u${below(1e6)}`, agent: agents[zipf(200)] };
      time += below(40);
      return `${JSON.stringify({ time: new Date(time), ...visitor, request, bytes: below(90_000) })}\n`;
    };
  },
  // Two numbers, of which the first has 100,000 values.
  pairs({ below }) {
    return () => `${below(100_000)} ${below(100_000_000)}\n`;
  },
  // 11-byte lines, all different: an odd multiplier visits each 32-bit number once.
  distinct() {
    let row = 0;
    return () => `${String(Math.imul(row++, 0x9e3779b1) >>> 0).padStart(10, "0")}\n`;
  },
  tiny() {
    const lines = ["b\n", "a\n", "b\n"];
    return () => lines.shift();
  },
};

/** Makes the data unless an earlier run did. Returns its folder and its files. */
export function ensureData(root, { kind, bytes, files = 4, suffix = ".txt" }) {
  const folder = join(root, `${kind}-${bytes}-${files}`);
  if (!existsSync(folder)) {
    const unfinished = `${folder}.new`;
    rmSync(unfinished, { recursive: true, force: true });
    mkdirSync(unfinished, { recursive: true });
    const nextLine = KINDS[kind](seededRandom(1));
    for (let file = 0; file < files; file++) {
      const path = join(unfinished, String(file).padStart(5, "0") + suffix.replace(/\.gz$/, ""));
      writeLines(path, bytes / files, nextLine);
      if (suffix.endsWith(".gz")) execFileSync("gzip", [path]);
    }
    renameSync(unfinished, folder);
  }
  return { folder, files: readdirSync(folder).map((name) => join(folder, name)) };
}

function writeLines(path, bytes, nextLine) {
  const fd = openSync(path, "w");
  for (let written = 0; written < bytes;) {
    let block = "";
    while (block.length < Math.min(1 << 16, bytes - written)) block += nextLine();
    written += writeSync(fd, block, null, "latin1");
  }
  closeSync(fd);
}
