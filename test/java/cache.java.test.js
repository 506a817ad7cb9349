// Hadoop's local mode links cached files into the driver's own folder, so these expectations are YARN's behaviour.

import { cpSync } from "node:fs";
import { expect, test } from "vitest";
import { quickJavaHome } from "../support/hadoop-reference.js";
import { jobJar } from "../support/java.js";
import { python, sandbox } from "../support/sandbox.js";

/** How a task reads something, and what it must find. The driver's own entries come before those of its options. */
const READS = {
  "file plain.txt": "plain",
  "file renamed": "original",
  "file added-link": "added",
  "file words.zip/in/zip.txt": "words.zip",
  "file unpacked/in/tar.txt": "tar",
  "local-cache-file 0": "added",
  "local-cache-file 2": "plain",
  "local-cache-archive in/zip.txt": "words.zip",
  "original-path 2": "plain",
  "resource plain.txt": "plain",
  "resource from-library.txt": "library.jar",
  "resource from-added-jar.txt": "added.jar",
  "resource from-added-zip.txt": "added.zip",
  "resource from-nested-jar.txt": "nested.jar",
  "resource from-classes.txt": "classes",
  "resource unshipped.txt": "not found",
  "system-resource from-library.txt": "library.jar",
  "system-resource from-nested-jar.txt": "nested.jar",
  "copies-of-resource from-library.txt": "1",
};

const MAKE_ARCHIVES = `
import tarfile, zipfile
for archive, entry in [("words.zip", "in/zip.txt"), ("library.jar", "from-library.txt"), ("nested.jar", "from-nested-jar.txt"),
                       ("added.jar", "from-added-jar.txt"), ("added.zip", "from-added-zip.txt")]:
    with zipfile.ZipFile(archive, "w") as file: file.writestr(entry, archive)
with tarfile.open("words.tgz", "w:gz") as file: file.add("tar.txt", "in/tar.txt")
with zipfile.ZipFile("job.jar", "a") as file:
    file.write("nested.jar", "lib/nested.jar")
    file.writestr("classes/from-classes.txt", "classes")
`;

test("a task finds shipped files, archives and jars by name, by path and on its class path", async () => {
  const texts = Object.fromEntries(
    ["plain", "original", "added", "tar", "unshipped"].map((name) => [`${name}.txt`, name]),
  );
  const box = sandbox({ ...texts, in: Object.keys(READS).join("\n") });
  cpSync(await jobJar("cache"), box.path("job.jar"));
  python(MAKE_ARCHIVES, { cwd: box.dir });
  const home = await quickJavaHome(box);
  const shipping =
    "-files plain.txt,original.txt#renamed -archives words.zip,words.tgz#unpacked -libjars library.jar";
  await home.output("hadoop", "jar", "job.jar", "ReadCache", shipping.split(" "));
  const lines = box.read("out/part-m-00000").trimEnd().split("\n");
  expect(Object.fromEntries(lines.map((line) => line.split("\t")))).toEqual(READS);
});
