// Makes chance follow the run's seed, and hides the garbage collector's timing, so that a replay goes the same way.
import { primordials } from "ext:core/mod.js";
import { ops } from "./bridge.js";
import { define } from "./errors.js";

const { Int32Array, MathImul, ReflectConstruct, SafeWeakMap } = primordials;

/** @type {Int32Array | undefined} */
let state;

/** @type {(word: number, bits: number) => number} */
const rotate = (word, bits) => (word << bits) | (word >>> (32 - bits));

function seededState() {
  const words = ops.op_call("randomWords");
  const seeded = new Int32Array(4);
  for (let i = 0; i < 4; i++) seeded[i] = words[i];
  return seeded;
}

/** Blackman and Vigna's xoshiro128**. It runs here because an op for each number would be many times slower. */
function nextWord() {
  const s = (state ??= seededState());
  const word = MathImul(rotate(MathImul(s[1], 5), 7), 9);
  const shifted = s[1] << 9;
  s[2] ^= s[0];
  s[3] ^= s[1];
  s[1] ^= s[2];
  s[0] ^= s[3];
  s[2] ^= shifted;
  s[3] = rotate(s[3], 11);
  return word;
}

/** Makes every later draw another than it would have been. */
export function reseed() {
  state = seededState();
  nextWord();
}

/** 53 random bits, as a fraction. */
const random = () => ((nextWord() >>> 5) * 2 ** 26 + (nextWord() >>> 6)) / 2 ** 53;

/** @param {any} global */
export function replaceChance(global) {
  define(global.Math, "random", random, false);

  // A WeakRef keeps its target alive. A FinalizationRegistry needs nothing: the worker never runs V8's clean-up tasks.
  /** @type {WeakMap<object, unknown>} */
  const targets = new SafeWeakMap();
  const handler = {
    __proto__: null,
    /** @type {(target: any, args: unknown[], newTarget: Function) => object} */
    construct(target, args, newTarget) {
      const ref = ReflectConstruct(target, args, newTarget);
      targets.set(ref, args[0]);
      return ref;
    },
  };
  const weakRef = new Proxy(global.WeakRef, handler);
  define(global.WeakRef.prototype, "constructor", weakRef, false);
  define(global, "WeakRef", weakRef, false);
}
