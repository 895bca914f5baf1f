// The page's words. They are written in English where they are used, and `languages/` has a file for each other language.

/** `{0}` is a value. `{gift|gifts}` is the plural form that the value before it calls for. */
const SLOT = /\{(?:(\d+)|([^{}]*\|[^{}]*))\}/g;
/** A text lists those of these forms that its language has, in this order. The last that it lists serves for the rest. */
const PLURAL_FORMS = /** @type {const} */ (["zero", "one", "two", "few", "many", "other"]);

/** @type {Record<string, string>} */
let translations = {};
export let language = formats("en");

/**
 * @param {string} locale
 * @param {Record<string, string>} texts By their English.
 */
export function speak(locale, texts) {
  language = formats(locale);
  translations = texts;
}

/**
 * A tag for templates: t`${count} {gift|gifts} left` is looked up as "{0} {gift|gifts} left".
 * @param {TemplateStringsArray} parts
 * @param {...(string | number | bigint)} values Numbers are written the language's way, and strings as they are.
 */
export function t(parts, ...values) {
  const english = parts.reduce((text, part, index) => `${text}{${index - 1}}${part}`);
  let count = 0;
  return (translations[english] ?? english).replace(SLOT, (_, index, forms) => {
    if (forms !== undefined) {
      const listed = forms.split("|");
      return listed[language.forms.indexOf(language.plurals.select(count))] ?? listed.at(-1);
    }
    const value = values[index];
    if (typeof value === "string") return value;
    count = Number(value);
    return language.numbers.format(value);
  });
}

/** @param {string} tag */
function formats(tag) {
  // Amounts are typed in these digits, and must read back as they were shown.
  const locale = new Intl.Locale(tag, { numberingSystem: "latn" });
  const plurals = new Intl.PluralRules(locale);
  return {
    locale,
    plurals,
    forms: PLURAL_FORMS.filter((form) => plurals.resolvedOptions().pluralCategories.includes(form)),
    numbers: new Intl.NumberFormat(locale),
    dates: new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "medium" }),
  };
}
