import { expect, test } from "vitest";
import { isNamedLikePassword } from "../../src/dedupe/identity/passwords.js";

test("a name is like a password if it ends in a word for one, in any casing style", () => {
  const like =
    `password newPassword OLD_PASSWORD newpassword password2 passwordConfirmation passwordHash password_digest
    passPhrase pwd pin newPIN PINCode card_cvc cvv2 securityCode`.split(/\s+/);
  const unlike = `pinId spin pinned shipping passwordResetToken passwordChangedAt code zipCode pass`.split(
    " ",
  );
  expect(like.filter((name) => !isNamedLikePassword(name))).toEqual([]);
  expect(unlike.filter(isNamedLikePassword)).toEqual([]);
});
