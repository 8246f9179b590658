// MySQL has no settings that end with a transaction, so the ledger sets three on the session and puts them back.
import { IDLE_TIMEOUT_MS, LOCK_TIMEOUT_MS } from "../database.js";
import type { Session } from "../driver.js";
import type { Program } from "../program.js";
import { raw } from "./sql.js";

/**
 * With autocommit on, whatever a callback wrote after a swallowed deadlock would commit by itself.
 * `wait_timeout` ends the connection of a paused process, which frees its rows.
 */
const SET = raw(`SET @dedupe_autocommit = @@session.autocommit, @dedupe_wait = @@session.wait_timeout,
  @dedupe_lock_wait = @@session.innodb_lock_wait_timeout, SESSION autocommit = 0,
  SESSION wait_timeout = ${IDLE_TIMEOUT_MS / 1000}, SESSION innodb_lock_wait_timeout = ${LOCK_TIMEOUT_MS / 1000}`);

/** Gives the user's statements the connection's own lock timeout. */
export const OWN_LOCK_TIMEOUT = raw("SET SESSION innodb_lock_wait_timeout = @dedupe_lock_wait");

const RESTORE = raw(
  `${OWN_LOCK_TIMEOUT.text}, SESSION wait_timeout = @dedupe_wait, SESSION autocommit = @dedupe_autocommit`,
);

/** Restoring autocommit commits, so the transaction is ended here first. The ORM's own ending then finds nothing to do. */
export function* inOwnSession<T>(session: Session, body: (session: Session) => Program<T>): Program<T> {
  yield session.send(SET);
  let value: T;
  try {
    value = yield* body(session);
    yield session.send(raw("COMMIT"));
  } catch (error) {
    try {
      yield session.send(raw("ROLLBACK"));
      yield session.send(RESTORE);
    } catch {
      // The connection is gone, and its settings with it. The first error says why.
    }
    throw error;
  }
  yield session.send(RESTORE);
  return value;
}
