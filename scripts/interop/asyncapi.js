// Holds /asyncapi.json to AsyncAPI's own parser, and real messages to that document.
/* global fetch */
import assert from "node:assert/strict";
import { env } from "node:process";
import { Parser } from "@asyncapi/parser";
import { Ajv } from "ajv";

/** The parser's severities run from 0, an error, through 1, a warning, to hints. */
const WARNING = 1;

const { document, diagnostics } = await new Parser().parse(await (await fetch(`${env.URL}/asyncapi.json`)).text());
const faults = diagnostics.filter(({ severity }) => severity <= WARNING);
assert.deepEqual(faults, []);
assert.ok(document);

const operations = document.operations();
const ajv = new Ajv({ strict: false, validateFormats: false });

/**
 * @param {"receive" | "send"} action What the server does with the message.
 * @param {{type: string, data: object}} message
 */
export function assertDescribed(action, message) {
  const messages = operations.filterBy((operation) => operation.action() === action)[0].messages();
  const payload = messages.get(message.type)?.payload()?.json();
  assert.ok(payload, `${message.type} is not in the document`);
  assert.ok(ajv.validate(payload, message), `${JSON.stringify(message)}: ${ajv.errorsText()}`);
  const unnamed = Object.keys(message.data).filter((field) => !(field in payload.properties.data.properties));
  assert.deepEqual(unnamed, [], message.type);
}
