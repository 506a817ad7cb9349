// Commands here are only text. None of them is run.

import { describe, expect, test } from "vitest";
import { Redactor, redactIdempotencyKey } from "../../src/model/secrets/redactor.ts";
import { REDACTION_MASK, redactCommand, redactText } from "../../src/model/secrets/detection.ts";

/** «» marks what is to be hidden. */
const written = (marked) => marked.replace(/[«»]/g, "");
const shown = (marked) => marked.replace(/«.*?»/g, REDACTION_MASK);
const passwordIn = (marked) => /«(?:\w*:)?['{]?(.*?)['}]?»/.exec(marked)[1];

const failureOf = (command, stderr) =>
  new Redactor({ command }).redactFailure({ code: "PROGRAM_FAILED", message: "", remedy: "", stderr }).stderr;

const CONNECTION_STRINGS = [
  "jdbc:oracle:thin:scott/«tiger»@db:1521:x",
  "jdbc:oracle:thin:scott/«Zq@a/bcd»@//db:1521/x",
  "user:«Zq7secret»@tcp(db:3306)/x",
  "user:«Zq@a/b:cd»@unix(/run/mysql.sock)/x",
  "user:«Zq7secret»@/x",
  "postgres://«u:Zq@Fa/bcd»@db/x",
  "postgres://«u:12/Zqbcd»@db/x",
  "https://«u:/Zq+bcd=»@host/x",
  "redis://«:Zq/bcd»@db:6379/0",
  "jdbc:mysql://«u:Zq#b/cd»@db:3306/x",
];

describe.each([
  ...CONNECTION_STRINGS.map((text) => `false ${text}`),
  "false jdbc:sqlserver://db:1433;user=sa;password=«Zq7abc»",
  "false Server=db;Uid=sa;Pwd=«Zq7abc»",
  "false jdbc:mysql://db/x?«password=Zq7abc»",
  "false --dbpass «Zq7abc» --rows 5",
  "false --dbPw=«Zq7abc»",
  "false -storepass «Zq7abc»",
  "sqoop import --username u --password «Zq7abc» --table t",
  "beeline -u jdbc:hive2://db:10000/x -n u -p «Zq7abc» -f q.sql",
  "/opt/oracle/bin/sqlplus -S scott/«tiger»@db @sql/report.sql",
  "sqlplus scott/«Zq7abc» as sysdba",
  "sqlldr control=etc/a.ctl userid=scott/«Zq@7abc»@db",
  "redis-cli -h db -p 6379 -a «Zq7abc» ping",
  "mongosh -u u -p «Zq7abc» x",
  "sqlcmd -S db -U sa -P «Zq7abc» -p",
  "bcp t out f -P«Zq7abc»",
  "mysql -P 3306 -u u -p«Zq7abc» x",
  "smbclient //host/share -U u%«Zq7%abc»",
  "lftp -u u,«Zq7,abc» host",
  "curl -su ann:«Zq7abc» host",
  "sshpass -p «Zq7abc» ssh -p 2222 host",
  "docker login -u u -p «Zq7abc» host",
])("%s", (marked) => {
  const words = marked.split(" ");

  test("is hidden as words, as a script and as output, and stays so", () => {
    expect(redactCommand(words.map(written))).toEqual(words.map(shown));
    expect(redactCommand(["sh", "-c", written(marked)])[2]).toBe(shown(marked));
    expect(redactText(`+ ${written(marked)}\n`, "output")).toBe(`+ ${shown(marked)}\n`);
    const message = `The command \`sh -c '${shown(marked)}'\` exited. It isn't retried.`;
    expect(redactText(message)).toBe(message);
  });

  test("is hidden where the program repeats the password alone", () => {
    const stderr = `refused ${passwordIn(marked).replace("password=", "")} today`;
    expect(failureOf(words.map(written), stderr)).toBe(`refused ${REDACTION_MASK} today`);
    expect(failureOf(["sh", "-c", written(marked)], stderr)).toBe(`refused ${REDACTION_MASK} today`);
  });
});

test.each([
  `psql -c "alter user u password '«Zq7 abc»'"`,
  `psql -c "CREATE ROLE u ENCRYPTED PASSWORD E'«Zq''7abc»' LOGIN"`,
  String.raw`psql -c 'alter user u password '\''«Zq7abc»'\'''`,
  `mysql -e "CREATE USER 'u'@'%' IDENTIFIED WITH caching_sha2_password BY '«Zq7abc»'"`,
  `echo 'alter user u identified by "«Zq7 abc»";'`,
  "echo 'create user u identified by «tiger»;'",
  "echo 'connect scott/«tiger»@db'",
  "false 'jdbc:sqlserver://db;password=«{Zq7; abc}»'",
  "beeline -u 'jdbc:hive2://db/x;ssl=true' \\\n  -p «'Zq7 abc'» && mkdir -p out",
  "smbclient -U 'u%«Zq7 abc»' //host/share",
  "sqlplus 'scott/«Zq7 abc»@db'",
  "redis-cli -a «Zq7abc»; redis-cli -a «Zq8abc» | grep -a x",
  `sshpass -p «Zq7abc» ssh host "mysql -p«Zq8abc» x"`,
  "Command '['redis-cli', '-a', '«Zq7abc»', 'ping']' returned non-zero exit status 1.",
  "false https://«u:Zq?a/bc@host/x»",
  "echo 'password: «swordfish»'",
  "echo db password: «swordfish» user: ann",
  "echo password: «no-entry7»",
  "echo invalid token: «Zq7abc»",
  "false --key «2Zq7abc» --password «2»",
])("a script's password is hidden in %s", (marked) => {
  expect(redactText(written(marked), "command")).toBe(shown(marked));
  expect(redactText(shown(marked), "command")).toBe(shown(marked));
});

test.each([
  [["redis-cli", "-a", `«Zq7 a;b'c"d»`, "ping"]],
  [["beeline", "-u", "jdbc:hive2://db/x;ssl=true", "-e", "select 'a' | 1", "-p", "«Zq7 abc»"]],
  [["lftp", "-u", "u,«Zq7 & abc»", "host"]],
  [["false", "--password", "«required»"]],
])("a word's spaces and quotes do not end the password in %j", (words) => {
  expect(redactCommand(words.map(written))).toEqual(words.map(shown));
});

test.each([
  "sort --key 2",
  "sort --key=2,2nr --key 1.3",
  "sqoop import -P --merge-key id --password-file /user/ann/pw --password-alias db.alias",
  "psql --no-password sales",
  "mysql -u ann -p sales",
  "mongosh -u ann -p --quiet",
  "sqlplus /nolog @sql/report.sql",
  "redis-cli ping && ls -a folder",
  "sshpass -e ssh -p 2222 host",
  "date -u +%H:%M",
  "docker run --name mongo -p 27017:27017 image",
  "docker run -u 1000:1000 image:1@sha256:abcd",
  "false --bypass cache --compass north",
  "false jdbc:oracle:thin:@//db:1521/x hdfs://nn:8020/user/ann@REALM http://host:4873/@scope/name",
])("the command %s stays readable", (line) => {
  expect(redactCommand(line.split(" ")).join(" ")).toBe(line);
  expect(redactCommand(["sh", "-c", line])[2]).toBe(line);
});

test.each([
  "SyntaxError: Unexpected token: punc ())",
  "SyntaxError: Unexpected token '<', \"<html>\" is not valid JSON",
  "password: authentication failed",
  "botocore.exceptions.NoCredentialsError: Unable to locate credentials",
  "KeyError: 'password'",
  "load.py: error: argument --password: expected one argument",
  "load.py: error: the following arguments are required: --token",
  "TypeError: connect() got an unexpected keyword argument 'password'",
  "Error: SASL: SCRAM-SERVER-FIRST-MESSAGE: client password must be a string",
  "error: option --password requires an argument",
  "    at load (file:///app/node_modules/@scope/token/index.js:10:5)",
  "java.sql.SQLException: Access denied for user 'ann'@'db' (using password: YES)",
  "java.sql.SQLException: ORA-01017: invalid username/password; logon denied",
  "org.apache.hadoop.security.AccessControlException: Client cannot authenticate via:[TOKEN, KERBEROS]",
  "org.apache.hadoop.security.token.SecretManager$InvalidToken: token (HDFS_DELEGATION_TOKEN token 5) is expired",
  "com.fasterxml.jackson.core.JsonParseException: Unrecognized token 'abc': was expecting a value",
  'psql: error: FATAL:  password authentication failed for user "ann"',
  "psql: error: fe_sendauth: no password supplied",
  "ERROR 1054 (42S22): Unknown column 'password' in 'field list'",
  "curl: (22) The requested URL returned error: 401",
  "curl: option --pass: requires parameter",
  "Basic Authentication is required for the file identified by its path",
])("the error %s stays readable, even if the job's command holds it", (line) => {
  expect(failureOf(["false"], line)).toBe(line);
  expect(failureOf(["sh", "-c", `echo "${line}" >&2; false`], line)).toBe(line);
});

test.each(CONNECTION_STRINGS)("the key %s is stored without its password, and stays distinct", (marked) => {
  const key = redactIdempotencyKey(written(marked));
  expect(key.replace(/#[\da-f]{16}$/, "")).toBe(shown(marked));
  expect(redactIdempotencyKey(key)).toBe(key);
  expect(redactIdempotencyKey(written(marked.replace("»", "2»")))).not.toBe(key);
});
