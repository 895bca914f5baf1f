// A collection's picture: its own image, or else a jewel that is cut and coloured from its id.

import { collectionLabel } from "../data/catalog.js";
import { h, svg } from "../lib/dom.js";

/** Hues that stay rich when dark, each with a jewel's hue that stands out on it. */
const PALETTES = [
  [285, 85],
  [262, 195],
  [235, 350],
  [200, 80],
  [165, 100],
  [25, 80],
  [355, 200],
  [320, 165],
  [300, 20],
  [45, 215],
];
const LIGHT_ANGLE = -2.2;

let gradientCount = 0;

/** @param {string} collectionId */
export function art(collectionId) {
  const frame = h("div", { class: "art" }, jewel(collectionId));
  void collectionLabel(collectionId).then((collection) => {
    if (!collection?.imageUrl) return;
    // The jewel stays if the image never loads.
    const image = h("img", { alt: "", src: collection.imageUrl });
    image.addEventListener("load", () => frame.replaceChildren(image));
  });
  return frame;
}

/**
 * The hue of the picture's ground.
 * @param {string} collectionId
 */
export function hue(collectionId) {
  return pick(PALETTES, randomFrom(collectionId))[0];
}

/** @param {string} collectionId */
function jewel(collectionId) {
  const random = randomFrom(collectionId);
  const [ground, stone] = pick(PALETTES, random);
  const id = `glow-${++gradientCount}`;
  const glow = svg(
    "radialGradient",
    { id, gradientUnits: "userSpaceOnUse", cx: 0, cy: -8, r: 190 },
    svg("stop", { "stop-color": `oklch(0.66 0.17 ${ground})` }),
    svg("stop", { offset: 1, "stop-color": `oklch(0.32 0.12 ${ground + 14})` }),
  );
  const rings = [82, 112, 148].map((r) => svg("circle", { r, fill: "none", stroke: "#fff", opacity: 11 / r }));
  const sparks = Array.from({ length: 16 }, (_, index) => {
    const [x, y] = polar(((index + random() / 2) * Math.PI) / 8, 78 + random() * 70);
    return spark(x, y * 0.8, 2 + random() * 4, 0.25 + random() * 0.5);
  });
  return svg(
    "svg",
    { viewBox: "-160 -100 320 200", preserveAspectRatio: "xMidYMid slice", "aria-hidden": "true" },
    glow,
    svg("rect", { x: -160, y: -100, width: 320, height: 200, fill: `url(#${id})` }),
    ...rings,
    ...sparks,
    svg("g", { class: "jewel" }, ...facets(stone, random), spark(-27, -30, 15, 0.95)),
  );
}

/**
 * A brilliant cut seen from above: a flat table, ringed by triangles that each catch the light by their angle.
 * @param {number} stone Its hue.
 * @param {() => number} random
 */
function facets(stone, random) {
  const sides = pick([4, 5, 6, 7, 8], random);
  const step = Math.PI / sides;
  // How far the points between the corners reach: a star, a polygon, or nearly round.
  const waist = pick([0.72 * Math.cos(step), Math.cos(step), 0.96], random);
  const width = sides % 2 === 0 ? pick([0.8, 1], random) : 1;
  const at = (/** @type {number} */ turn, /** @type {number} */ radius) => {
    const [x, y] = polar(turn * step - Math.PI / 2, 66 * radius);
    return `${(x * width).toFixed(1)},${y.toFixed(1)}`;
  };
  /**
   * @param {string[]} points
   * @param {number} turn The way that it faces.
   * @param {number} lightness
   * @param {number} slope
   */
  const facet = (points, turn, lightness, slope) => {
    const light = Math.cos(turn * step - Math.PI / 2 - LIGHT_ANGLE) * slope + (random() - 0.5) * 0.05;
    const colour = `oklch(${lightness + light} ${0.145 - light / 5} ${stone + light * 70})`;
    return svg("polygon", { points: points.join(" "), fill: colour, stroke: colour, "stroke-width": 0.4 });
  };
  const table = 0.56 * waist;
  return Array.from({ length: sides }, (_, side) => 2 * side).flatMap((turn) => [
    facet([at(turn, 1), at(turn + 1, waist), at(turn + 1, table)], turn + 1.2, 0.74, 0.17),
    facet([at(turn, 1), at(turn - 1, waist), at(turn - 1, table)], turn - 1.2, 0.7, 0.17),
    facet([at(turn, 1), at(turn - 1, table), at(turn + 1, table)], turn, 0.81, 0.12),
    facet(["0,0", at(turn - 1, table), at(turn + 1, table)], turn + sides, 0.87, 0.05),
  ]);
}

/**
 * @param {number} x
 * @param {number} y
 * @param {number} size
 * @param {number} opacity
 */
function spark(x, y, size, opacity) {
  const d = "M0-1Q.1-.1 1 0Q.1.1 0 1Q-.1.1-1 0Q-.1-.1 0-1";
  return svg("path", { d, fill: "#fff", opacity, transform: `translate(${x} ${y}) scale(${size})` });
}

/**
 * @param {number} angle
 * @param {number} radius
 */
function polar(angle, radius) {
  return [Math.cos(angle) * radius, Math.sin(angle) * radius];
}

/**
 * @template Choice
 * @param {Choice[]} choices
 * @param {() => number} random
 */
function pick(choices, random) {
  return choices[Math.floor(random() * choices.length)];
}

/**
 * Numbers from 0 to 1 that are the same for the same text.
 * @param {string} text
 */
function randomFrom(text) {
  let state = 0;
  const stir = (/** @type {number} */ value) => {
    state = Math.imul(state + value, 0x9e3779b1);
    state ^= state >>> 15;
    return (state >>> 0) / 2 ** 32;
  };
  for (const letter of text) stir(letter.charCodeAt(0));
  return () => stir(1);
}
