import { expect, test } from "vitest";
import { detectNetworkFileSystem } from "../../src/system/mounts.ts";
import { parseSettings } from "../../src/server/config/parse.ts";
import { DEFAULT_SETTINGS_FILE } from "../../src/server/config/schema.ts";
import { sandbox } from "../support/sandbox.js";

const LEAST = "version: 1\nqueues:\n  default:\n";

test("the starter file spells out the defaults", () => {
  expect(parseSettings(DEFAULT_SETTINGS_FILE, "f")).toEqual(parseSettings(LEAST, "f"));
});

test.for([
  ["", 1, "starting with `version: 1`"],
  ["version: 2\nqueues:\n  a:\n", 1, "must be 1"],
  ["version: 1\nqueues: {}\n", 2, "at least one queue"],
  [`${LEAST}  default:\n`, 4, "keys must be unique"],
  [`${LEAST}\tsubmit: []\n`, 4, "not valid YAML"],
  [`${LEAST}    submit: [*]\n`, 4, "not valid YAML"],
  [`${LEAST}    submit:\n      - alice\n      - bob smith\n`, 6, "queues.default.submit.1: must be a user's name"],
  [`${LEAST}    submit:\n`, 4, "queues.default.submit"],
  [`${LEAST}  no such:\n`, 4, "a queue's name must be"],
  [`${LEAST}limits:\n  taskMemory: 4096\n`, 5, "a size with its unit"],
  [`${LEAST}limits:\n  specSize: 17M\n`, 5, "at most 16 MiB"],
  [`${LEAST}\n\nlimit:\n  tasksPerJob: 1\n`, 6, "limit is not a setting"],
  [`${LEAST}workerTimeout: 1s\n`, 4, "at least 2s"],
])("%j is refused at line %i", ([text, line, problem]) => {
  expect(() => parseSettings(text, "f.yaml")).toThrow(`f.yaml, line ${line}: `);
  expect(() => parseSettings(text, "f.yaml")).toThrow(problem);
});

test("a folder is on a network file system if the deepest mount above it is one", () => {
  const box = sandbox({ "my home/a/.keep": "", "my home/local/.keep": "", "my homework/.keep": "" });
  const home = box.path("my home").replace(" ", "\\040");
  const table = `/dev/sda1 / ext4 rw 0 0\n/dev/sdb1 ${home}/local xfs rw 0 0\nfiler:/home ${home} nfs4 rw 0 0\n`;
  expect(
    ["my home/a", "my home/local", "my homework"].map((path) => detectNetworkFileSystem(box.path(path), table)),
  ).toEqual(["nfs4", null, null]);
});
