// Finds the page's texts in its source.

import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { Linter } from "eslint";

export const PUBLIC = join(import.meta.dirname, "../../public");

/** Each text that is tagged with `t`, as a language's file names it. */
export function englishTexts() {
  const texts = new Set();
  const create = () => ({
    "TaggedTemplateExpression[tag.name='t']"({ quasi }) {
      texts.add(quasi.quasis.map((part, index) => (index > 0 ? `{${index - 1}}` : "") + part.value.cooked).join(""));
    },
  });
  const config = { plugins: { page: { rules: { texts: { create } } } }, rules: { "page/texts": "error" } };
  for (const file of globSync(`${PUBLIC}/**/*.js`).sort()) new Linter().verify(readFileSync(file, "utf8"), config);
  return [...texts];
}
