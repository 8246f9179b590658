// Which names stand for a secret that is short enough to be guessed from its plain digest.

/** Only the long words count at the end of another, as in "newpassword". */
const SECRET = "\\w*pass ?(?:word|wd|phrase|code)|pwd|pin(?: ?code| number)?|cv[cv]|(?:card|security) code";
/** What may follow: the same secret typed again, or a form of it that guesses can be tested against. */
const SAME_SECRET = "confirm|confirmation|again|repeat|hash|hashed|digest|salt|\\d";
const NAME = new RegExp(`(?:^| )(?:${SECRET})(?: ?(?:${SAME_SECRET}))?$`);

/**
 * Whether a name ends in a word for a password, a passphrase, a PIN or a card code, in any casing style:
 * `newPassword`, `card_cvc`, `passwordConfirmation` and `passwordHash` do; `pinId` and `spin` do not.
 */
export function isNamedLikePassword(name: string): boolean {
  // Every member of every stored result is asked about, and few get past this.
  if (!/pass|pwd|pin|cv|code/i.test(name)) return false;
  const words = name.replace(/([a-z\d])([A-Z])|([A-Z])([A-Z][a-z])/g, "$1$3 $2$4").replace(/[_\- ]+/g, " ");
  return NAME.test(words.trim().toLowerCase());
}
