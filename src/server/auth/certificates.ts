// Makes certificates. The X.509 library is slow to load, so this file is imported only when a certificate is needed.

import "reflect-metadata"; // @peculiar/x509 fails to load unless this comes first.
import { createPrivateKey, createPublicKey, generateKeyPairSync, webcrypto, type KeyObject } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "@peculiar/x509";

const DAY_MS = 86_400_000;
const AUTHORITY_DAYS = 30 * 365;
/** The longest life that browsers accept for a server's certificate. */
const LEAF_DAYS = 397;
const CURVES: Record<string, string> = { prime256v1: "P-256", secp384r1: "P-384", secp521r1: "P-521" };

/** A certificate and its private key, both in PEM form. */
export interface CertificateAndKey {
  certificate: string;
  key: string;
}

export function generatePrivateKey(): string {
  return generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({
    type: "pkcs8",
    format: "pem",
  }) as string;
}

export async function generateCertificateAuthority(): Promise<CertificateAndKey> {
  const key = generatePrivateKey();
  const name = [{ CN: [`Howdah cluster ${Date.now()}`] }];
  const certificate = await x509.X509CertificateGenerator.create({
    ...(await signingParameters(key, AUTHORITY_DAYS)),
    subject: name,
    issuer: name,
    publicKey: spkiOf(key),
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(spkiOf(key)),
    ],
  });
  return { certificate: `${certificate.toString()}\n`, key };
}

/** Issues a certificate for a server. `key` may be the server's private key or its public key. */
export async function issueCertificate(
  authority: CertificateAndKey,
  key: string,
  names: [string, ...string[]],
): Promise<string> {
  const issuer = new x509.X509Certificate(authority.certificate);
  const issuerKeyId = issuer.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  const certificate = await x509.X509CertificateGenerator.create({
    ...(await signingParameters(authority.key, LEAF_DAYS)),
    subject: [{ CN: [names[0]] }],
    issuer: issuer.subjectName,
    publicKey: spkiOf(key),
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension(names.map((value) => ({ type: isIP(value) ? "ip" : "dns", value }))),
      ...(issuerKeyId ? [new x509.AuthorityKeyIdentifierExtension(issuerKeyId)] : []),
    ],
  });
  return `${certificate.toString()}\n`;
}

const spkiOf = (key: string) => new x509.PublicKey(createPublicKey(key).export({ type: "spki", format: "pem" }));

async function signingParameters(pem: string, days: number) {
  const key = createPrivateKey(pem);
  const signingAlgorithm = signingAlgorithmOf(key);
  const der = key.export({ type: "pkcs8", format: "der" });
  return {
    signingAlgorithm,
    signingKey: await webcrypto.subtle.importKey("pkcs8", der, signingAlgorithm, false, ["sign"]),
    notBefore: new Date(Date.now() - DAY_MS), // Machines' clocks differ.
    notAfter: new Date(Date.now() + (days - 1) * DAY_MS),
  };
}

function signingAlgorithmOf({ asymmetricKeyType, asymmetricKeyDetails }: KeyObject) {
  if (asymmetricKeyType === "rsa") return { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" };
  return { name: "ECDSA", namedCurve: CURVES[asymmetricKeyDetails!.namedCurve!]!, hash: "SHA-256" };
}
