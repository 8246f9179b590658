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

const ROLL_BACK = [raw("ROLLBACK"), RESTORE];

/**
 * A branch of a failed callback may still be sending writes, which arrive between these statements, and
 * which restoring autocommit would commit. So the session is read-only meanwhile, and is handed back to the
 * ORM inside a new transaction, which the ORM's own ROLLBACK ends.
 */
const ROLL_BACK_AFTER_CALLBACK = [
  raw("SET SESSION TRANSACTION READ ONLY"),
  ...ROLL_BACK,
  raw("ROLLBACK AND CHAIN"),
  raw("SET SESSION TRANSACTION READ WRITE"),
];

/** Restoring autocommit commits, so the transaction is ended here first, and not by the ORM. */
export function* inOwnSession<T>(session: Session, body: (session: Session) => Program<T>): Program<T> {
  let rollBack = ROLL_BACK;
  const run: Session["run"] = (callback) => {
    rollBack = ROLL_BACK_AFTER_CALLBACK;
    return session.run(callback);
  };
  yield session.send(SET);
  let value: T;
  try {
    value = yield* body({ ...session, run });
    yield session.send(raw("COMMIT"));
  } catch (error) {
    try {
      for (const statement of rollBack) yield session.send(statement);
    } catch {
      // The connection is gone, and its settings with it. The first error says why.
    }
    throw error;
  }
  yield session.send(RESTORE);
  return value;
}
