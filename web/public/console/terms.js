// The fields of an auction's settings, and how they map to the API's. The server judges the values.

import { h } from "../lib/dom.js";
import { duration, whole } from "../lib/format.js";
import { parseDuration, parseText, parseWhole } from "../lib/parse.js";
import { t } from "../lib/text.js";
import { checkbox, field, group } from "../parts/field.js";
import { parseRoundList, ROUND_LIST_HINT, writeRoundList } from "./round-list.js";

/** @import { Auction } from "../data/types.js" */

export function termFields() {
  /**
   * @param {string} label
   * @param {string} name
   * @param {string} [placeholder]
   */
  const count = (label, name, placeholder) => field(label, parseWhole, { name, placeholder, inputmode: "numeric" });
  /** @type {typeof count} */
  const time = (label, name, placeholder) => field(label, parseDuration, { name, placeholder });

  const name = field(t`Name`, parseText, { name: "name" });
  const description = field(t`Description`, parseText, { name: "description", rows: 2 });
  const totalGifts = count(t`Gifts`, "totalGifts");
  const totalRounds = count(t`Rounds`, "totalRounds", t`As many as it takes`);
  const giftsPerRound = count(t`Gifts in a round`, "giftsPerRound", t`An even share`);
  const roundLength = time(t`Round length`, "roundDurationMs");
  const firstLength = time(t`First round length`, "rounds[0].durationMs", t`Like the rest`);
  const isListed = checkbox(t`Set each round separately`, "isListed");
  const rounds = field(t`List of rounds`, parseRoundList, { name: "rounds", rows: 4, hint: ROUND_LIST_HINT });
  const startsAt = field(t`Start`, (typed) => new Date(typed).getTime(), {
    name: "startsAt",
    type: "datetime-local",
    hint: t`Your local time. Empty is now.`,
  });
  const minBid = count(t`Lowest bid`, "minBid", "1");
  const maxBid = count(t`Highest bid`, "maxBid", t`No limit`);
  const isUniform = checkbox(t`All of a round's winners pay one price: the best bid that did not win`, "pricing");
  const ties = checkbox(t`On a tie, prefer whoever reached the amount first, not whoever entered first`, "ties");
  const minRaise = count(t`Least raise`, "minRaise", "1");
  const maxWins = count(t`Wins per person`, "maxWinsPerUser", "1");
  const refundOutbid = checkbox(t`Refund a bid as soon as it can no longer win`, "refundOutbid");
  const top = count(t`If it changes the top`, "extension.top");
  const window = time(t`Within the last`, "extension.windowMs");
  const maxCount = count(t`Most extensions`, "extension.maxCount");
  const tag = field(t`Required tag`, parseText, { name: "requiredTag", placeholder: t`Anyone may bid` });
  const grace = time(t`Time to bid after an outage`, "outageGraceMs", t`At most ${duration(30_000)}`);
  const isPublic = checkbox(t`Public: anyone may watch without signing in`, "public");
  const allowRecipient = checkbox(t`Bidders may name someone else to get the gift`, "allowRecipient");

  const stack = (/** @type {{element: HTMLElement}[]} */ ...members) => ({
    element: h("div", { class: "stack" }, ...members.map((it) => it.element)),
  });
  const even = group(t`Schedule`, totalGifts, totalRounds, giftsPerRound, roundLength, firstLength);
  const carryOver = stack({ element: group(t`Carry-over options`, minRaise, maxWins) }, refundOutbid, {
    element: group(t`Extend a round on a late bid (optional)`, top, window, maxCount),
  }).element;
  const elements = [
    ...[name, description].map((it) => it.element),
    even,
    ...[isListed, rounds].map((it) => it.element),
    group(t`Start and prices`, startsAt, minBid, maxBid),
    stack(isUniform, ties).element,
    carryOver,
    group(t`Access and outages`, tag, grace),
    stack(isPublic, allowRecipient).element,
  ];

  return {
    elements,
    name,
    startsAt,
    rounds,
    isListed,
    /**
     * Hides what does not apply. It keeps its text, but is not read.
     * @param {Auction["mode"]} mode
     */
    show(mode) {
      carryOver.hidden = isListed.element.hidden = firstLength.element.hidden = mode !== "carry_over";
      even.hidden = mode === "carry_over" && isListed.input.checked;
      rounds.element.hidden = !even.hidden;
    },
    /**
     * What is not given is null, which to the server is its default.
     * @param {Auction["mode"]} mode
     */
    read(mode) {
      /**
       * @template Value
       * @param {{element: HTMLElement, readOptional: () => Value}} it
       */
      const given = (it) => (it.element.closest("[hidden]") ? null : (it.readOptional() ?? null));
      const isExtended = [top, window, maxCount].some((it) => given(it) !== null);
      return {
        firstRoundMs: given(firstLength),
        schedule: {
          totalGifts: even.hidden ? null : totalGifts.read(),
          totalRounds: given(totalRounds),
          giftsPerRound: given(giftsPerRound),
          roundDurationMs: even.hidden ? null : roundLength.read(),
          rounds: even.hidden ? rounds.read() : null,
        },
        terms: {
          mode,
          name: given(name),
          description: given(description),
          startsAt: given(startsAt),
          minBid: given(minBid),
          maxBid: given(maxBid),
          pricing: isUniform.input.checked ? "uniform" : "pay_as_bid",
          ties: ties.input.checked ? "first_to_reach" : "first_to_enter",
          minRaise: given(minRaise),
          maxWinsPerUser: given(maxWins),
          refundOutbid: !carryOver.hidden && refundOutbid.input.checked,
          extension: isExtended ? { top: top.read(), windowMs: window.read(), maxCount: maxCount.read() } : null,
          requiredTag: given(tag),
          outageGraceMs: given(grace),
          public: isPublic.input.checked,
          allowRecipient: allowRecipient.input.checked,
        },
      };
    },
  };
}

/**
 * What the fields hold for an auction that exists.
 * @param {Auction} auction
 * @returns {import("./draft.js").Values}
 */
export function valuesOf(auction) {
  const { extension, rounds, startsAt } = auction;
  const flat = {
    ...auction,
    ...Object.fromEntries(Object.entries(extension ?? {}).map(([key, value]) => [`extension.${key}`, value])),
  };
  const written = Object.entries(flat).map(([name, value]) => {
    const text = typeof value === "number" ? (name.endsWith("Ms") ? duration(value) : whole(value)) : (value ?? "");
    return [name, text];
  });
  const localStart = new Date(startsAt - new Date(startsAt).getTimezoneOffset() * 60_000);
  const isEvenShare = auction.giftsPerRound === Math.ceil(auction.totalGifts / auction.totalRounds);
  return {
    ...Object.fromEntries(written),
    ...(isEvenShare && { giftsPerRound: "" }),
    preset: auction.mode,
    isListed: rounds !== null,
    rounds: writeRoundList(rounds ?? []),
    startsAt: localStart.toISOString().slice(0, 16),
    pricing: auction.pricing === "uniform",
    ties: auction.ties === "first_to_reach",
  };
}
