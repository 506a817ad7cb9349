import { PeerClient } from "../../net/peer-client.ts";
import { tlsOptionsForCa, workerTlsName } from "../../net/tls-trust.ts";
import type { Vault } from "../../system/vault.ts";
import type { CertificateAuthority } from "../auth/certificate-authority.ts";

/** Opens the HTTP clients with which the tracker calls workers. */
export class WorkerPeers {
  readonly #vault: Vault;
  readonly #authority: CertificateAuthority;

  constructor(vault: Vault, authority: CertificateAuthority) {
    this.#vault = vault;
    this.#authority = authority;
  }

  /** The token by which one worker process recognises the tracker's requests. */
  trackerTokenFor(sessionHash: string): string {
    return this.#vault.deriveToken("logs", sessionHash);
  }

  /** The caller must close the client. */
  open({ name, url }: { name: string; url: string }, sessionHash: string): PeerClient {
    const tls = tlsOptionsForCa(this.#authority.certificate, workerTlsName(name));
    return new PeerClient(url, this.trackerTokenFor(sessionHash), tls);
  }
}
