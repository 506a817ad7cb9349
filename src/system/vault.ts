import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from "node:crypto";
import { howdahError } from "../model/errors.ts";

const VERSION_PREFIX = "v1.";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** Encrypts secrets and derives tokens with one secret key. A tracker keeps that key outside its database. */
export class Vault {
  readonly #encryptionKey: Buffer;
  readonly #signingKey: Buffer;

  constructor(secret: string) {
    const derive = (purpose: string) => Buffer.from(hkdfSync("sha256", secret, "", purpose, 32));
    this.#encryptionKey = derive("sealing");
    this.#signingKey = derive("signing");
  }

  /** Encrypts with AES-256-GCM. The result can be decrypted only with the same `associatedData`. */
  encrypt(text: string, associatedData: string): string {
    return VERSION_PREFIX + this.encryptBytes(Buffer.from(text), associatedData).toString("base64");
  }

  decrypt(ciphertext: string, associatedData: string): string {
    return this.decryptBytes(
      Buffer.from(ciphertext.slice(VERSION_PREFIX.length), "base64"),
      associatedData,
    ).toString();
  }

  /** Returns the nonce, the ciphertext and the authentication tag, in that order. */
  encryptBytes(bytes: Uint8Array, associatedData: string): Buffer {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv("aes-256-gcm", this.#encryptionKey, nonce).setAAD(Buffer.from(associatedData));
    return Buffer.concat([nonce, cipher.update(bytes), cipher.final(), cipher.getAuthTag()]);
  }

  decryptBytes(bytes: Uint8Array, associatedData: string): Buffer {
    try {
      const decipher = createDecipheriv("aes-256-gcm", this.#encryptionKey, bytes.subarray(0, NONCE_BYTES));
      decipher.setAAD(Buffer.from(associatedData)).setAuthTag(bytes.subarray(-TAG_BYTES));
      return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
    } catch {
      throw howdahError(
        "FOLDER_UNUSABLE",
        `The tracker's secret key does not open ${associatedData}.`,
        "Restore the keys folder that belongs with this database.",
      );
    }
  }

  /** A derived token is the same in every epoch, so it need not be stored. */
  deriveToken(purpose: "shuffle" | "logs" | "mark" | "jobId", subject: string): string {
    return createHmac("sha256", this.#signingKey).update(`${purpose} ${subject}`).digest("base64url");
  }
}
