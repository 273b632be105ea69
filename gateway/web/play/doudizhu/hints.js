// Orders the legal plays, which the ask lists, from the most sensible to the least.

import { RANKS } from "./cards.js";

const count = (letters, rank) => letters.split(rank).length - 1;
const isBomb = (play) => play === "BR" || play === play[0].repeat(4);

export function hints({ choices, data: { hand, last } }) {
  function cost(play) {
    if (play === hand) return -Infinity;
    let broken = 0;
    for (const rank of new Set(play)) {
      const ofBomb = count(hand, rank) === 4 || ("BR".includes(rank) && hand.endsWith("BR"));
      if (ofBomb && !isBomb(play)) broken += 5;
      else if (count(play, rank) < count(hand, rank)) broken += 1;
    }
    const height = [...play].reduce((sum, rank) => sum + RANKS.indexOf(rank), 0) / play.length;
    return 20 * (broken + (isBomb(play) ? 3 : 0)) + height - (last === null ? play.length : 0);
  }
  const costs = new Map(choices.filter((choice) => choice !== "pass").map((play) => [play, cost(play)]));
  return [...costs.keys()].sort((a, b) => costs.get(a) - costs.get(b));
}
