import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from "node:crypto";
import { refusal } from "../../model/errors.ts";

const VERSION = "v1.";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** What the tracker does with its secret key, which is kept outside the database. */
export class Vault {
  readonly #sealingKey: Buffer;
  readonly #signingKey: Buffer;

  constructor(secret: string) {
    const derive = (purpose: string) => Buffer.from(hkdfSync("sha256", secret, "", purpose, 32));
    this.#sealingKey = derive("sealing");
    this.#signingKey = derive("signing");
  }

  /** AES-256-GCM. What is sealed for one `owner` does not open as another's. */
  seal(text: string, owner: string): string {
    return VERSION + this.sealBytes(Buffer.from(text), owner).toString("base64");
  }

  open(sealed: string, owner: string): string {
    return this.openBytes(Buffer.from(sealed.slice(VERSION.length), "base64"), owner).toString();
  }

  /** The nonce, the ciphertext and the tag. */
  sealBytes(bytes: Uint8Array, owner: string): Buffer {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv("aes-256-gcm", this.#sealingKey, nonce).setAAD(Buffer.from(owner));
    return Buffer.concat([nonce, cipher.update(bytes), cipher.final(), cipher.getAuthTag()]);
  }

  openBytes(bytes: Uint8Array, owner: string): Buffer {
    try {
      const decipher = createDecipheriv("aes-256-gcm", this.#sealingKey, bytes.subarray(0, NONCE_BYTES));
      decipher.setAAD(Buffer.from(owner)).setAuthTag(bytes.subarray(-TAG_BYTES));
      return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
    } catch {
      throw refusal(
        "FOLDER_UNUSABLE",
        `The tracker's secret key does not open ${owner}.`,
        "Restore the keys folder that belongs with this database.",
      );
    }
  }

  /** The same in every epoch, so it needs no storing. */
  tokenFor(purpose: "shuffle" | "logs" | "mark", subject: string): string {
    return createHmac("sha256", this.#signingKey).update(`${purpose} ${subject}`).digest("base64url");
  }
}
