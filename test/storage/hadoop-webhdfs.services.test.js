import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findDelegationToken } from "../../src/hadoop/conf/delegation-tokens.ts";
import { HOWDAH, PROJECT, sandbox, sh } from "../support/sandbox.js";
import { startHdfs } from "../support/webhdfs.js";

const WRITE = sh('echo written > "$HOWDAH_OUTPUT_DIR/result"');

test("Hadoop's own client works with the tests' server, and Howdah reads the token files that it writes", async () => {
  const files = Object.fromEntries(["a", "b", "c", "d", "e"].map((name) => [`closed/${name}`, ""]));
  const hdfs = await startHdfs({ active: 1, pageSize: 2, blockBytes: 6, trashMinutes: 90, files });
  const box = sandbox(hdfs.siteFiles());
  const write = (output, env) =>
    box.spawn([...HOWDAH, "exec", "--output", `hdfs://lake/${output}`, ...WRITE], {
      HADOOP_CONF_DIR: "conf",
      ...env,
    }).done;
  expect((await write("out")).code).toBe(0);

  const java = [
    "java",
    "-XX:TieredStopAtLevel=1",
    "-cp",
    `${process.env.HADOOP_JARS}/*`,
    join(PROJECT, "test/storage/HadoopWebHdfs.java"),
    box.dir,
  ];
  const { code, stdout, stderr } = await box.spawn(java).done;
  expect(code, stderr).toBe(0);
  const { token, longToken, ...results } = Object.fromEntries(
    [...stdout.matchAll(/^(\w+)=(.*)$/gm)].map((match) => match.slice(1)),
  );
  expect(results).toEqual({
    create: "10 alice",
    createAgain: "FileAlreadyExistsException",
    createWithoutParent: "FileNotFoundException",
    read: "789",
    missing: "FileNotFoundException",
    denied: "AccessControlException",
    pages: "[a, b, c, d, e]",
    blocks: "[0,6,127.0.0.1, 6,4,127.0.0.1]",
    append: "0123456789ab",
    trashInterval: "90",
    renameMissing: "false",
    renameIntoFolder: "true",
    deleteFull: "PathIsNotEmptyDirectoryException",
    delete: "true false",
    howdahsOutput: "written",
    howdahsTag: expect.stringMatching(/^([\da-f-]{36}) \1 [\da-f]{32}$/),
    attribute: "kept",
  });

  hdfs.isSecure = true;
  for (const format of ["WRITABLE", "PROTOBUF"]) {
    expect([
      findDelegationToken(["lake"], box.path(format)),
      findDelegationToken(["10.0.0.9"], box.path(format)),
    ]).toEqual([token, longToken]);
    expect(() => findDelegationToken(["pond"], box.path(format))).toThrow("none is made out to pond");
    expect((await write(format, { HADOOP_TOKEN_FILE_LOCATION: format })).code).toBe(0);
    // Any damage gives a clear error, or else some token, which the NameNode then refuses.
    const whole = readFileSync(box.path(format));
    for (let at = 0; at < whole.length; at += 3) {
      for (const damaged of [
        whole.subarray(0, at),
        Buffer.from(whole).fill(0xff, at, at + 1),
        Buffer.from(whole).fill(0x8c, at, at + 1),
      ]) {
        box.write({ damaged });
        const look = () => findDelegationToken(["lake"], box.path("damaged"));
        await Promise.resolve()
          .then(look)
          .catch((error) => expect(error.code).toBe("BAD_OPTION"));
      }
    }
  }
});

test("swebhdfs trusts an authority only if it is told to", async () => {
  const box = sandbox();
  const subject = ["-subj", "/CN=lake", "-addext", "subjectAltName=IP:127.0.0.1"];
  execFileSync(
    "openssl",
    ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key", "-out", "cert", ...subject],
    { cwd: box.dir, stdio: "ignore" },
  );
  const hdfs = await startHdfs({ tls: { key: box.read("key"), cert: box.read("cert") } });
  const write = (env) => box.spawn([...HOWDAH, "exec", "--output", `${hdfs.root}/out`, ...WRITE], env).done;
  expect((await write({})).stderr).toContain("NODE_EXTRA_CA_CERTS");
  expect((await write({ NODE_EXTRA_CA_CERTS: box.path("cert") })).code).toBe(0);
  expect(hdfs.read("out/result")).toBe("written\n");
});

test("a token goes only to the cluster that it is made out to", async () => {
  const lake = await startHdfs({ isSecure: true });
  const other = await startHdfs({ files: { data: "1" } });
  const box = sandbox(lake.siteFiles());
  const env = { HADOOP_CONF_DIR: "conf", HADOOP_TOKEN: lake.issueToken("alice", "howdah") };
  const { code, stderr } = await box.spawn(
    [...HOWDAH, "exec", "--files", `${other.root}/data`, "--output", "hdfs://lake/out", ...WRITE],
    env,
  ).done;
  expect(code, stderr).toBe(0);
  expect(new Set(other.requests.map(({ query }) => query.delegation))).toEqual(new Set([undefined]));
});
