// The catalogue of properties, against the lists in Hadoop's own jars.

import { join } from "node:path";
import { expect, test } from "vitest";
import { readSiteProperties } from "../../src/hadoop/conf/site-files.ts";
import { checkProperties, findPropertyRule } from "../../src/hadoop/compatibility/property-checks.ts";
import { HADOOP_VERSION } from "../../src/model/hadoop-home.ts";
import { python, sandbox } from "../support/sandbox.js";

const DEFAULTS = ["core-default.xml", "yarn-default.xml", "mapred-default.xml"];

test("Hadoop's default files can be read, and each MapReduce property in them is known", async () => {
  const box = sandbox({ in: "a\n" });
  const jar = join(process.env.HADOOP_JARS, `hadoop-client-api-${HADOOP_VERSION}.jar`);
  python(`import zipfile; zipfile.ZipFile(${JSON.stringify(jar)}).extractall(".", ${JSON.stringify(DEFAULTS)})`, {
    cwd: box.dir,
  });

  const properties = await readSiteProperties(DEFAULTS.map((name) => box.path(name)));
  expect(properties.names().length).toBeGreaterThan(1000);
  expect(properties.names().filter((name) => name.startsWith("map") && !findPropertyRule(name))).toEqual([]);
  const warnings = [];
  checkProperties(properties, (text) => warnings.push(text));
  expect(warnings.filter((text) => text.includes("Did you mean"))).toEqual([]);

  // Some people start a site's files from these.
  box.write(
    Object.fromEntries(DEFAULTS.map((name) => [`conf/${name.replace("default", "site")}`, box.read(name)])),
  );
  box.env.HADOOP_CONF_DIR = box.path("conf");
  const { code, stderr } = await box.streaming("-input", "in", "-output", "out", "-mapper", "cat");
  expect([code, stderr.match(/^Warning.*/gm)], stderr).toEqual([0, null]);
});
