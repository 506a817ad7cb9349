// Delegation tokens, as `hdfs fetchdt` and `hadoop dtutil` save them.
//
//     file        = "HDTS"  0  vint count  (bytes alias  token)…  and secret keys, which are not read
//                 | "HDTS"  1  a delimited protobuf: 1 { 1 alias, 2 { the four fields of a token } }…
//     token       = bytes identifier  bytes password  bytes kind  bytes service
//     bytes       = vint length  the bytes
//
// WebHDFS takes a token in base64url.

import { badOptionError, errorMessage, systemErrorCode } from "../../model/errors.ts";
import { MiB } from "../../model/limits.ts";
import { readSmallFile } from "../../system/small-file.ts";

const HDFS_TOKEN_KIND = /^(HDFS_DELEGATION_TOKEN|S?WEBHDFS delegation)$/;

type DelegationToken = [identifier: Buffer, password: Buffer, kind: Buffer, service: Buffer];

/**
 * Returns the token for one of `services`, or null if the user has none. With `mayGuess`, a single token is used
 * whatever service it names, unless it belongs to another name service.
 */
export function findDelegationToken(services: string[], file: string | undefined, mayGuess = true): string | null {
  const { HADOOP_TOKEN_FILE_LOCATION: files = "", HADOOP_TOKEN: texts = "" } = process.env;
  const splitList = (list: string) =>
    list
      .split(",")
      .map((item) => item.trim())
      .filter(Boolean);
  const paths = [...(file ? [file.replace(/^file:(\/\/)?/, "")] : []), ...splitList(files)];
  const fromFiles = paths.flatMap((path) => parseOrThrow(path, () => readTokenFile(path)));
  const fromVariable = splitList(texts).map((text) =>
    parseOrThrow("HADOOP_TOKEN", () => new TokenFileReader(Buffer.from(text, "base64url")).readToken()),
  );
  const tokens = [...fromFiles, ...fromVariable].filter(([, , kind]) => HDFS_TOKEN_KIND.test(kind.toString()));
  // A token's service is "ha-hdfs:NAME" for a name service, and otherwise "HOST:PORT".
  const matchingToken = tokens.find(([, , , service]) =>
    services.includes(service.toString().replace(/^ha-\w+:|:\d+$/g, "")),
  );
  if (!matchingToken && mayGuess && tokens.length > 1)
    throw badOptionError(
      `There are several delegation tokens, and none is made out to ${services[0]}.`,
      "Give a file that has only the one for that cluster.",
    );
  const token =
    matchingToken ?? tokens.find(([, , , service]) => mayGuess && !service.toString().startsWith("ha-"));
  return token
    ? Buffer.concat(token.flatMap((field) => [encodeVint(field.length), field])).toString("base64url")
    : null;
}

function parseOrThrow<T>(source: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw badOptionError(
      `The delegation token in ${source} cannot be read: ${systemErrorCode(error) ?? errorMessage(error)}.`,
      "Fetch one with `hdfs fetchdt`.",
    );
  }
}

function readTokenFile(path: string): DelegationToken[] {
  const bytes = readSmallFile(path, MiB);
  if (!bytes) throw new Error("the file is over the limit of 1 MiB");
  const file = new TokenFileReader(bytes);
  const format = file.readBytes(5).toString("latin1");
  if (format === "HDTS\x01") {
    const entries = parseProtobufFields(file.readBytes(file.readVarint())).get(1) ?? [];
    return entries.map((entry) => {
      const fields = parseProtobufFields(parseProtobufFields(entry).get(2)?.[0] ?? Buffer.alloc(0));
      return [1, 2, 3, 4].map((number) => fields.get(number)?.[0] ?? Buffer.alloc(0)) as DelegationToken;
    });
  }
  if (format !== "HDTS\0") throw new Error("it is not one of Hadoop's token files");
  const tokens = [];
  for (let left = file.readVint(); left > 0; left--) {
    file.readBytes(file.readVint());
    tokens.push(file.readToken());
  }
  return tokens;
}

/** Groups a message's fields by their numbers. In a token file, every field is length-delimited. */
function parseProtobufFields(message: Buffer): Map<number, Buffer[]> {
  const cursor = new TokenFileReader(message);
  const fields = new Map<number, Buffer[]>();
  while (!cursor.isAtEnd) {
    const number = cursor.readVarint() >> 3;
    const earlier = fields.get(number) ?? [];
    earlier.push(cursor.readBytes(cursor.readVarint()));
    fields.set(number, earlier);
  }
  return fields;
}

/**
 * Hadoop's VInt. A value up to 127 is one byte. Otherwise, the first byte is -112 minus the count of bytes that
 * follow.
 */
function encodeVint(value: number): Buffer {
  if (value < 128) return Buffer.of(value);
  const digits = Buffer.from(value.toString(16).padStart(2 * Math.ceil(value.toString(16).length / 2), "0"), "hex");
  return Buffer.of(144 - digits.length, ...digits);
}

class TokenFileReader {
  #rest: Buffer;

  constructor(bytes: Buffer) {
    this.#rest = bytes;
  }

  get isAtEnd(): boolean {
    return this.#rest.length === 0;
  }

  readBytes(length: number): Buffer {
    if (!(length <= this.#rest.length)) throw new Error("it is cut short or damaged");
    const bytes = this.#rest.subarray(0, length);
    this.#rest = this.#rest.subarray(length);
    return bytes;
  }

  /** Reads Hadoop's variable-length integer. */
  readVint(): number {
    const first = this.readBytes(1)[0]!;
    if (first < 128) return first;
    if (first < 140 || first > 143) throw new Error("it is damaged");
    return this.readBytes(144 - first).readUIntBE(0, 144 - first);
  }

  /** Reads protobuf's variable-length integer. */
  readVarint(): number {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.readBytes(1)[0]!;
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }

  readToken(): DelegationToken {
    return Array.from({ length: 4 }, () => this.readBytes(this.readVint())) as DelegationToken;
  }
}
