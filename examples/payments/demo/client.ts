// What the payment page sends.
import type { Payment } from "../src/payments.js";

export const CUSTOMER = "ada";

const PAY = `mutation ($invoiceId: ID!, $card: String!, $key: String!) {
  pay(invoiceId: $invoiceId, card: $card, key: $key) { id status clientSecret }
}`;

export interface Answer {
  data?: { pay: Payment | null };
  errors?: { extensions: { code: string } }[];
}

export async function sendPayment(
  url: string,
  variables: { invoiceId: string; card: string; key: string },
  customer = CUSTOMER,
): Promise<Answer> {
  const headers = { "content-type": "application/json", "x-customer": customer };
  const response = await fetch(url, {
    method: "POST",
    headers,
    body: JSON.stringify({ query: PAY, variables }),
  });
  return (await response.json()) as Answer;
}
