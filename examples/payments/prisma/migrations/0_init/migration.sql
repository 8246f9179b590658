CREATE TABLE "Invoice" (
  "id" TEXT PRIMARY KEY,
  "customer" TEXT NOT NULL,
  "cents" INTEGER NOT NULL,
  "withdrawn" BOOLEAN NOT NULL DEFAULT false
);

CREATE TABLE "Payment" (
  "id" SERIAL PRIMARY KEY,
  "invoiceId" TEXT NOT NULL,
  "intentId" TEXT NOT NULL
);
CREATE UNIQUE INDEX "Payment_invoiceId_key" ON "Payment" ("invoiceId");
CREATE UNIQUE INDEX "Payment_intentId_key" ON "Payment" ("intentId");

CREATE TABLE "Receipt" (
  "id" SERIAL PRIMARY KEY,
  "invoiceId" TEXT NOT NULL
);

CREATE TABLE "dedupe_claims" (
  "digest" TEXT PRIMARY KEY,
  "fingerprint" TEXT NOT NULL,
  "result" TEXT,
  "expires_at" BIGINT,
  "sweep_at" BIGINT
);
CREATE INDEX "dedupe_claims_sweep_at" ON "dedupe_claims" ("sweep_at");

CREATE TABLE "dedupe_steps" (
  "id" TEXT PRIMARY KEY,
  "state" TEXT NOT NULL,
  "started_at" BIGINT NOT NULL
);
CREATE INDEX "dedupe_steps_started_at" ON "dedupe_steps" ("started_at");
