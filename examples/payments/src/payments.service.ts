import { DedupeService } from "@graphql-dedupe/core/nestjs";
import { Injectable, Logger, type OnApplicationBootstrap, type OnModuleDestroy } from "@nestjs/common";
import { Config } from "./config.js";
import { Database } from "./database.js";
import { Intents } from "./intents.js";
import { Invoices, type Tx } from "./invoices.js";
import { Payments } from "./payments.js";

const JOB_EVERY_MS = 5 * 60_000;

/** Send these to whoever is on call. */
function alert(message: string, cause?: unknown): void {
  Logger.error(cause ? `${message} ${cause}` : message, undefined, "Payments");
}

/** The recipe as a provider, with its scheduled job. Several servers may run that at once. */
@Injectable()
export class PaymentsService extends Payments<Tx> implements OnApplicationBootstrap, OnModuleDestroy {
  private timer?: NodeJS.Timeout;

  constructor(config: Config, database: Database, dedupe: DedupeService, invoices: Invoices) {
    super({ dedupe, ledger: database.ledger, intents: new Intents(config.stripe), invoices, alert });
  }

  onApplicationBootstrap(): void {
    const runJob = () => this.finishOld().catch((error) => alert("The scheduled job failed.", error));
    this.timer = setInterval(runJob, JOB_EVERY_MS);
  }

  onModuleDestroy(): void {
    clearInterval(this.timer);
  }
}
