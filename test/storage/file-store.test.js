import { readdirSync, statSync } from "node:fs";
import { fileStore } from "../../src/storage/local-fs/file-store.ts";
import { testRecords } from "../support/record-suite.js";
import { sandbox } from "../support/sandbox.js";
import { testStore } from "../support/store-suite.js";

function open() {
  const box = sandbox();
  const { dir, path, read } = box;
  const keys = (prefix) =>
    readdirSync(dir, { recursive: true })
      .filter((name) => name.startsWith(prefix) && statSync(path(name)).isFile())
      .toSorted();
  return { store: fileStore, top: dir, write: (files) => box.write(files), read, keys };
}

testStore(open);
testRecords(open);
