// The tests that guard money, again in Firefox.

process.env.OUTCRY_BROWSER = "firefox-esr";
await import("./money.test.js");
