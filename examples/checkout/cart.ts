// The quantity fields, and their total.
export interface Item {
  sku: string;
  quantity: number;
  unitPriceCents: number;
}

const inputs = [...document.querySelectorAll<HTMLInputElement>("#cart input")];

export const dollars = (cents: number): string => `$${(cents / 100).toFixed(2)}`;

export function itemsInCart(): Item[] {
  return inputs
    .filter((input) => input.valueAsNumber > 0)
    .map(({ name, valueAsNumber, dataset }) => ({
      sku: name,
      quantity: valueAsNumber,
      unitPriceCents: Number(dataset.cents),
    }));
}

/** Shows the total, and locks the fields to `items` if those are given. */
export function showCart(items?: Item[]): void {
  for (const input of inputs) {
    if (items) input.valueAsNumber = items.find(({ sku }) => sku === input.name)?.quantity ?? 0;
    // Not disabled, because a disabled field loses the keyboard's focus.
    input.readOnly = items !== undefined;
    // A browser's own check lets 1.00000001 pass as a whole number.
    input.setCustomValidity(input.valueAsNumber % 1 ? "Enter a whole number." : "");
  }
  const cents = itemsInCart().reduce((sum, item) => sum + item.quantity * item.unitPriceCents, 0);
  const valid = inputs.every((input) => input.validity.valid);
  document.getElementById("total")?.replaceChildren(valid ? dollars(cents) : "Enter 0 to 99 of each");
}
