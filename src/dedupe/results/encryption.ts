import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";

// The text made here is a stored format: see docs/contributing/formats.md before changing it.

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** An envelope with no `value`, which releases 0.2 and 0.3 cannot read, and so answer with DUPLICATE. */
const ENCRYPTED_MARK = 'c{"encrypted":';

/** Not the secret itself, which makes the digests. */
export const resultKeyFrom = (secret: string): Buffer =>
  Buffer.from(hkdfSync("sha256", secret, "", "graphql-dedupe v1 result", 32));

export function encrypted(text: string, key: Buffer): string {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, key, nonce);
  const bytes = Buffer.concat([nonce, cipher.update(text, "utf8"), cipher.final(), cipher.getAuthTag()]);
  return `${ENCRYPTED_MARK}"${bytes.toString("base64url")}"}`;
}

/** A text that is not encrypted is returned as it is. Throws if the key is another, or the text was altered. */
export function decrypted(text: string, key: Buffer | undefined): string {
  if (!text.startsWith(ENCRYPTED_MARK)) return text;
  if (!key) throw new Error("It is encrypted, and there is no secret option.");
  const bytes = Buffer.from(JSON.parse(text.slice(1)).encrypted, "base64url");
  const decipher = createDecipheriv(CIPHER, key, bytes.subarray(0, NONCE_BYTES), {
    authTagLength: TAG_BYTES,
  });
  decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
  return Buffer.concat([
    decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)),
    decipher.final(),
  ]).toString();
}
