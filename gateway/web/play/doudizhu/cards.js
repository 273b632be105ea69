// Cards: their order, their names and their faces. A card is its rank's letter and a suit, as in "T♥".

import { h } from "../dom.js";

export const RANKS = "3456789TJQKA2BR";
const NAMES = { T: "10", J: "jack", Q: "queen", K: "king", A: "ace", B: "black joker", R: "red joker" };
const AS_TEXT = "\uFE0E"; // or a phone draws a suit as an emoji

export const isJoker = (card) => "BR".includes(card[0]);
export const byRank = (a, b) => RANKS.indexOf(a[0]) - RANKS.indexOf(b[0]) || (a < b ? -1 : 1);
export const nameOf = (card) => NAMES[card[0]] ?? card[0];

/** As the game writes a play: rank letters, low to high. */
export const lettersOf = (cards) =>
  [...cards]
    .sort(byRank)
    .map((card) => card[0])
    .join("");

export function face(card, tag = "span") {
  const [rank, suit] = card;
  const look = rank === "R" || "♥♦".includes(suit) ? ".red" : "";
  if (isJoker(card))
    return h(`${tag}.card.joker${look}`, null, h("span.index", null, "JOKER"), h("span.pip", null, "★"));
  return h(
    `${tag}.card${look}`,
    null,
    h("span.index", null, rank === "T" ? h("b.ten", null, "10") : h("b", null, rank), suit + AS_TEXT),
    h("span.pip", null, suit + AS_TEXT),
  );
}

export const back = () => h("span.card.back");

/** Cards side by side, which a screen reader names in one go. The body of a play comes before its kickers. */
export function spread(cards) {
  const count = (card) => cards.filter((other) => other[0] === card[0]).length;
  const ordered = [...cards].sort((a, b) => count(b) - count(a) || byRank(a, b));
  return h(
    "div.spread-cards",
    { role: "img", "aria-label": ordered.map(nameOf).join(", ") },
    ordered.map((card) => face(card)),
  );
}
