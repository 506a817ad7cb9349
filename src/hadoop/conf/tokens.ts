// Delegation tokens, as `hdfs fetchdt` and `hadoop dtutil` save them.
//
//     file        = "HDTS"  0  vint count  (bytes alias  token)…  and secret keys, which are not read
//                 | "HDTS"  1  a delimited protobuf: 1 { 1 alias, 2 { the four fields of a token } }…
//     token       = bytes identifier  bytes password  bytes kind  bytes service
//     bytes       = vint length  the bytes
//
// WebHDFS takes a token in base64url.

import { badOption, messageOf, systemCode } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { readSmallFile } from "../../system/small-file.ts";

type Token = [identifier: Buffer, password: Buffer, kind: Buffer, service: Buffer];

/**
 * The one that was made out to one of `services`. With `mayGuess`, the only one will do too, unless it is another name
 * service's. Null if the user has none.
 */
export function findToken(services: string[], file: string | undefined, mayGuess = true): string | null {
  const { HADOOP_TOKEN_FILE_LOCATION: files = "", HADOOP_TOKEN: texts = "" } = process.env;
  const each = (list: string) =>
    list
      .split(",")
      .map((item) => item.trim())
      .filter(Boolean);
  const tokens = [
    ...[...(file ? [file.replace(/^file:(\/\/)?/, "")] : []), ...each(files)].flatMap((path) =>
      parse(path, () => tokensInFile(path)),
    ),
    ...each(texts).map((text) => parse("HADOOP_TOKEN", () => new Cursor(Buffer.from(text, "base64url")).token())),
  ].filter(([, , kind]) => /^(HDFS_DELEGATION_TOKEN|S?WEBHDFS delegation)$/.test(kind.toString()));
  // A name service's is made out to "ha-hdfs:NAME", and any other to "HOST:PORT".
  const own = tokens.find(([, , , service]) =>
    services.includes(service.toString().replace(/^ha-\w+:|:\d+$/g, "")),
  );
  if (!own && mayGuess && tokens.length > 1)
    throw badOption(
      `There are several delegation tokens, and none is made out to ${services[0]}.`,
      "Give a file that has only the one for that cluster.",
    );
  const token = own ?? tokens.find(([, , , service]) => mayGuess && !service.toString().startsWith("ha-"));
  return token
    ? Buffer.concat(token.flatMap((field) => [vintOf(field.length), field])).toString("base64url")
    : null;
}

function parse<T>(source: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw badOption(
      `The delegation token in ${source} cannot be read: ${systemCode(error) ?? messageOf(error)}.`,
      "Fetch one with `hdfs fetchdt`.",
    );
  }
}

function tokensInFile(path: string): Token[] {
  const bytes = readSmallFile(path, MiB);
  if (!bytes) throw new Error("the file is over the limit of 1 MiB");
  const file = new Cursor(bytes);
  const format = file.take(5).toString("latin1");
  if (format === "HDTS\x01") {
    const entries = fieldsOf(file.take(file.varint())).get(1) ?? [];
    return entries.map((entry) => {
      const fields = fieldsOf(fieldsOf(entry).get(2)?.[0] ?? Buffer.alloc(0));
      return [1, 2, 3, 4].map((number) => fields.get(number)?.[0] ?? Buffer.alloc(0)) as Token;
    });
  }
  if (format !== "HDTS\0") throw new Error("it is not one of Hadoop's token files");
  const tokens = [];
  for (let left = file.vint(); left > 0; left--) {
    file.take(file.vint());
    tokens.push(file.token());
  }
  return tokens;
}

/** All of these messages' fields have a length. */
function fieldsOf(message: Buffer): Map<number, Buffer[]> {
  const [cursor, fields] = [new Cursor(message), new Map<number, Buffer[]>()];
  while (!cursor.isAtEnd) {
    const number = cursor.varint() >> 3;
    const earlier = fields.get(number) ?? [];
    earlier.push(cursor.take(cursor.varint()));
    fields.set(number, earlier);
  }
  return fields;
}

/** Up to 127 is one byte. Otherwise that byte is -112 less the number of those that follow. */
function vintOf(value: number): Buffer {
  if (value < 128) return Buffer.of(value);
  const digits = Buffer.from(value.toString(16).padStart(2 * Math.ceil(value.toString(16).length / 2), "0"), "hex");
  return Buffer.of(144 - digits.length, ...digits);
}

class Cursor {
  #rest: Buffer;

  constructor(bytes: Buffer) {
    this.#rest = bytes;
  }

  get isAtEnd(): boolean {
    return this.#rest.length === 0;
  }

  take(length: number): Buffer {
    if (!(length <= this.#rest.length)) throw new Error("it is cut short or damaged");
    const bytes = this.#rest.subarray(0, length);
    this.#rest = this.#rest.subarray(length);
    return bytes;
  }

  vint(): number {
    const first = this.take(1)[0]!;
    if (first < 128) return first;
    if (first < 140 || first > 143) throw new Error("it is damaged");
    return this.take(144 - first).readUIntBE(0, 144 - first);
  }

  varint(): number {
    for (let [value, scale] = [0, 1]; ; scale *= 128) {
      const byte = this.take(1)[0]!;
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }

  token(): Token {
    return Array.from({ length: 4 }, () => this.take(this.vint())) as Token;
  }
}
