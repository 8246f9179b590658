import { listen } from "./http/listen.js";
import { createLogger } from "./log.js";
import { createMetrics } from "./metrics.js";
import { openApp } from "./open-app.js";
import { loadSettings } from "./settings.js";

/** The handlers stay installed: under `npm start` Ctrl-C arrives twice, and the second would kill the process. */
function stopSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => process.on("SIGTERM", resolve).on("SIGINT", resolve));
}

/** Runs the server until SIGTERM or SIGINT. A failure to start is an error whose message names the cause. */
export async function serve(): Promise<void> {
  const settings = loadSettings();
  const log = createLogger(settings.LOG_LEVEL);
  const metrics = createMetrics();
  const app = await openApp(settings, log, metrics.record);
  try {
    const listener = await listen(app, metrics, settings, log);
    const stopped = stopSignal();
    log.info({ url: listener.url }, "listening");
    log.info({ signal: await stopped }, "stopping");
    await listener.close();
  } finally {
    await app.close();
  }
  log.info("stopped");
}
