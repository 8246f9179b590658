// A service's unit test, as it was before the library came.
import { dataSource } from "./data-source.js";
import { CheckoutService } from "./services.js";

await dataSource.initialize();
console.log(await new CheckoutService({ create: async (sku) => `<${sku}>` as never }).place(" tea "));
await dataSource.destroy();
