import { createPrivateKey, X509Certificate } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { badOptionError, errorMessage } from "../../model/errors.ts";
import { certificatePin, TRACKER_TLS_NAME, workerTlsName } from "../../net/tls-trust.ts";
import { writePrivateFile } from "../../system/private-file.ts";
import type { CertificateAndKey } from "./certificates.ts";

export interface CertificateAuthorityFiles {
  certificate: string;
  key: string;
}

/** The cluster's certificate authority. */
export class CertificateAuthority {
  readonly certificate: string;
  /** The certificate's digest. Tokens end in it, so that a client can verify the tracker. */
  readonly pin: string;
  readonly #keyPair: CertificateAndKey;
  /** The authority's certificate with any certificates above it. The tracker sends these along with its own. */
  readonly #chain: string;

  /**
   * Loads the given authority, or else the one in `folder`, which is made on first use. A tracker on loopback has an
   * authority too, so that its tokens still work after a move to TLS.
   */
  static async load(folder: string, given: CertificateAuthorityFiles | null): Promise<CertificateAuthority> {
    const files = given ?? { certificate: join(folder, "ca.pem"), key: join(folder, "ca.key") };
    if (!given && !existsSync(files.certificate)) {
      const { generateCertificateAuthority } = await import("./certificates.ts");
      const { certificate, key } = await generateCertificateAuthority();
      writePrivateFile(files.key, key);
      writePrivateFile(files.certificate, certificate);
    }
    try {
      return new CertificateAuthority(readFileSync(files.certificate, "utf8"), readFileSync(files.key, "utf8"));
    } catch (error) {
      throw badOptionError(
        `The certificate authority in ${files.certificate} and ${files.key} cannot be used: ${errorMessage(error)}`,
        "It must be a CA's certificate and its RSA or EC key, both in PEM form, with no pass phrase.",
      );
    }
  }

  private constructor(chain: string, key: string) {
    const certificate = new X509Certificate(chain);
    const privateKey = createPrivateKey({ key, passphrase: "" });
    if (!certificate.ca) throw new Error("the certificate may not sign others");
    if (!certificate.checkPrivateKey(privateKey)) throw new Error("the key is not the certificate's");
    if (!/^(rsa|ec)$/.test(privateKey.asymmetricKeyType!))
      throw new Error(`the key is ${privateKey.asymmetricKeyType}`);
    if (Date.parse(certificate.validTo) < Date.now()) throw new Error(`it expired on ${certificate.validTo}`);
    this.certificate = certificate.toString();
    this.pin = certificatePin(certificate);
    this.#keyPair = { certificate: this.certificate, key };
    this.#chain = chain;
  }

  /** Issues a key and a certificate. `hosts` are for browsers and curl, as Howdah's clients check TRACKER_TLS_NAME. */
  async issueTrackerCertificate(hosts: string[]): Promise<{ key: string; cert: string }> {
    const { issueCertificate, generatePrivateKey } = await import("./certificates.ts");
    const key = generatePrivateKey();
    const certificate = await issueCertificate(this.#keyPair, key, [TRACKER_TLS_NAME, ...hosts]);
    return { key, cert: certificate + this.#chain };
  }

  async issueWorkerCertificate(name: string, publicKey: string): Promise<string> {
    const { issueCertificate } = await import("./certificates.ts");
    return issueCertificate(this.#keyPair, publicKey, [workerTlsName(name)]);
  }
}
