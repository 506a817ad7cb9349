import fc from "fast-check";
import { expect, test } from "vitest";
import { Redactor } from "../../src/model/secrets/redactor.ts";
import { isSecretName } from "../../src/model/secrets/detection.ts";
import { computeFairShares } from "../../src/server/insight/fair-shares.ts";
import { listJobSettings } from "../../src/tracker/insight/job-settings.ts";
import { ShareHistory } from "../../src/server/insight/share-history.ts";

test.each([
  ["psql postgres://ann:p@ss@db/orders", "psql postgres://[hidden]@db/orders"],
  ["https://files.test/a.zip?X-Amz-Expires=60&sv=abc", "https://files.test/a.zip?[hidden]"],
  ["load --password hunter2 --rows 5", "load --password [hidden] --rows 5"],
  ["load --api-key='two words' in", "load --api-key=[hidden] in"],
  ["sh -c 'A=1 DB_PASS=x ./load'", "sh -c 'A=1 DB_PASS=[hidden] ./load'"],
  ["curl -H 'Authorization: Bearer abc' -u ann:x", "curl -H 'Authorization: [hidden]' -u ann:[hidden]"],
  ['{"secret": "x", "n": 1}', '{"secret": [hidden], "n": 1}'],
  ["echo hwd_0123456789ab_abcdefghijklmnop", "echo [hidden]"],
  ["call --key abc", "call --key [hidden]"],
  ["login known-to-be-one", "login [hidden]"],
  ["grep token notes.txt | sort -k 2", "grep token notes.txt | sort -k 2"],
])("secrets are hidden in %s", (text, shown) => {
  expect(
    new Redactor({ environment: { TOKEN: "known-to-be-one", PASSWORD: "1" } }).redactText(text, "command"),
  ).toBe(shown);
});

test("names of secrets are told from those of Hadoop's keys", () => {
  const secret = ["AWS_SECRET_ACCESS_KEY", "fs_s3a_access_key", "PGPASSWORD", "hf.token", "apiKey", "SENTRY_DSN"];
  const plain = [
    "stream_num_map_output_key_fields",
    "mapreduce_partition_keypartitioner_options",
    "PATH",
    "AUTHOR",
  ];
  expect([...secret, ...plain].filter(isSecretName)).toEqual(secret);
});

test("a secret is hidden wherever a spec holds it", () => {
  const spec = {
    kind: "mapreduce",
    environment: { MODE: "fast", TOKEN: "first-secret" },
    mapper: { command: ["map", "first-secret"], environment: { PASSWORD: "second-secret", LEVEL: "3" } },
    script: { parameters: { "api-key": "third-secret" } },
    files: [{ source: "https://files.test/a", authorization: "fourth-secret" }],
    input: { key: { kind: "offset" } },
  };
  const shown = (isForOwner) =>
    Object.fromEntries(listJobSettings(spec, isForOwner).map(({ name, value }) => [name, value]));
  expect(JSON.stringify(shown(true))).not.toContain("-secret");
  expect(shown(true)).toMatchObject({
    MODE: "fast",
    TOKEN: null,
    "mapper.command": "map [hidden]",
    "input.key.kind": "offset",
  });
  expect(Object.keys(shown(false)).filter((name) => /MODE|LEVEL/.test(name))).toEqual([]);
});

test("fair shares go by weight above the minimums, and what one queue leaves goes to the others", () => {
  const shares = (...claims) =>
    computeFairShares(claims.map(([weight, minimum, demand]) => ({ weight, minimum, demand }))).map((share) =>
      Math.round(100 * share),
    );
  expect(shares([1, 0, 1], [3, 0, 1])).toEqual([25, 75]);
  expect(shares([1, 0, 1], [3, 0, 0.1])).toEqual([90, 10]);
  expect(shares([1, 0.6, 1], [3, 0, 1])).toEqual([60, 40]);
  expect(shares([1, 0.9, 1], [1, 0.6, 1], [1, 0.5, 0])).toEqual([60, 40, 0]);

  const part = fc.integer({ min: 0, max: 100 }).map((n) => n / 100);
  const claims = fc.array(fc.record({ weight: fc.integer({ min: 1, max: 50 }), minimum: part, demand: part }), {
    minLength: 1,
  });
  const total = (values) => values.reduce((sum, value) => sum + value, 0);
  fc.assert(
    fc.property(claims, (all) => {
      const fair = computeFairShares(all);
      expect(total(fair)).toBeCloseTo(Math.min(total(all.map(({ demand }) => demand)), 1));
      expect(fair.every((share, index) => share <= all[index].demand)).toBe(true);
    }),
    { seed: 9 },
  );
});

test("share history keeps a day, and answers in a bounded number of means", () => {
  const HOUR_MS = 3_600_000;
  let nowMs = 0;
  const history = new ShareHistory(
    () => new Map([["lab", { used: nowMs < 18 * HOUR_MS ? 1 : 0.25, fair: 0.5, demand: 1 }]]),
  );
  for (; nowMs < 30 * HOUR_MS; nowMs += 20_000) history.record(nowMs);
  const day = history.samplesOf("lab", 24 * HOUR_MS, nowMs);
  expect([day.length, day[0], day.at(-1).slice(1)]).toEqual([240, [6 * HOUR_MS, 1, 0.5, 1], [0.25, 0.5, 1]]);
  expect(history.samplesOf("lab", 300_000, nowMs)).toHaveLength(15);
  expect(history.samplesOf("lab", 48 * HOUR_MS, nowMs)[0][0]).toBeGreaterThan(5.9 * HOUR_MS);
});

test("a secret in a command is hidden however it is quoted, and a spec too large to search shows none", () => {
  const command = [
    "sh",
    "-c",
    "PGPASSWORD='one secret' psql --password 'two secret'",
    "--token=three secret",
    "--api-key",
    "four secret",
    "last",
  ];
  const shown = (spec) =>
    listJobSettings({ kind: "command", environment: {}, ...spec }, true).find(({ name }) => name === "command")
      .value;
  expect(shown({ command })).toMatch(/^sh -c 'PGPASSWORD=\[hidden\](?!.*secret).* last$/);
  const environment = Object.fromEntries(
    Array.from({ length: 40_000 }, (_, index) => [`TOKEN_${index}`, `secret-${index}`]),
  );
  expect(shown({ command: ["echo", "secret-39999 ".repeat(100_000)], environment })).not.toContain("secret");
});
