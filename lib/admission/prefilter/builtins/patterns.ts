/** Regular expressions, for the part of JavaScript's syntax that means the same to CEL's RE2. */
import { type AST, parseRegExpLiteral } from '@eslint-community/regexpp';
import { call, equals, FALSE, literal, not, or, type Term } from '../cel/terms.ts';
import type { Execution } from '../execution.ts';
import { listOf, single } from '../lists.ts';
import { requireAscii } from '../operators.ts';
import { choice, constant, stringOf, UNDEFINED, unknown, type Value } from '../values.ts';

type Element = AST.Element | AST.CharacterClassElement;

/** RE2 refuses more repetitions than this, counting nested ones together. */
const maxRepeats = 1000;

function canBeEmpty(element: Element): boolean {
  if (element.type === 'Quantifier') return element.min === 0 || canBeEmpty(element.element);
  if (element.type !== 'Group' && element.type !== 'CapturingGroup') return element.type === 'Assertion';
  return element.alternatives.some(({ elements }) => elements.every(canBeEmpty));
}

class Pattern {
  readonly alternatives: AST.Alternative[];
  /** Whether it could match differently in text that is not ASCII. */
  #needsAscii: boolean;
  /** Whether JavaScript could take very long to find that it does not match. */
  #backtracks = false;
  readonly #run: Execution;
  readonly #regExp: RegExp;
  readonly #whole: string;

  constructor(run: Execution, regExp: RegExp) {
    this.#run = run;
    run.mustEnd = false;
    this.#regExp = regExp;
    if (/[vyd]/.test(regExp.flags)) this.refuse(`the flags ${regExp.flags}`);
    this.#needsAscii = regExp.ignoreCase || regExp.multiline;
    this.alternatives = parseRegExpLiteral(regExp).pattern.alternatives;
    this.#whole = this.#printAlternatives(this.alternatives, 1, false);
  }

  refuse(what: string): never {
    const hint = 'use a simpler pattern, or startsWith, endsWith and includes';
    return this.#run.giveUp({ construct: `a regular expression with ${what}`, hint });
  }

  matches(text: Term): Term {
    if (this.#needsAscii) requireAscii(this.#run, text);
    const matches = call('matches', text, this.#withFlags(this.#whole));
    if (this.#backtracks) this.#run.callIf(not(matches));
    return matches;
  }

  /** The text of the first match, or of the match that some elements have at the very start. */
  find(text: Term, elements?: Element[]): Term {
    return call('find', text, this.#withFlags(elements ? this.#anchored(elements) : this.#whole));
  }

  startsWith(text: Term, elements: Element[]): Term {
    return call('matches', text, this.#withFlags(this.#anchored(elements)));
  }

  #anchored(elements: Element[]): string {
    return `^${elements.map((element) => this.#print(element, 1, false)).join('')}`;
  }

  #withFlags(source: string): string {
    const flags = this.#regExp.flags.replace(/[^ims]/g, '');
    return flags ? `(?${flags})${source}` : source;
  }

  #printAlternatives(alternatives: AST.Alternative[], repeats: number, isRepeated: boolean): string {
    this.#backtracks ||= isRepeated && alternatives.length > 1;
    return alternatives
      .map(({ elements }) => elements.map((each) => this.#print(each, repeats, isRepeated)).join(''))
      .join('|');
  }

  #print(element: Element, repeats: number, isRepeated: boolean): string {
    switch (element.type) {
      case 'Character':
        return this.#printCharacter(element.value);
      case 'CharacterClassRange':
        return `${this.#printCharacter(element.min.value)}-${this.#printCharacter(element.max.value)}`;
      case 'CharacterSet':
        this.#needsAscii ||= element.raw !== '\\d' && element.raw !== '\\w';
        return element.kind === 'property' ? this.refuse('a Unicode property') : element.raw;
      case 'CharacterClass':
        this.#needsAscii ||= element.negate;
        if (element.elements.length === 0) this.refuse('an empty class');
        return `[${element.negate ? '^' : ''}${element.elements.map((each) => this.#print(each, 1, false)).join('')}]`;
      case 'Assertion':
        this.#needsAscii ||= element.raw === '\\B';
        return element.kind.startsWith('look') ? this.refuse('look-around') : element.raw;
      case 'Group':
      case 'CapturingGroup':
        if (element.type === 'Group' && element.modifiers) this.refuse('modifiers');
        return `(?:${this.#printAlternatives(element.alternatives, repeats, isRepeated)})`;
      case 'Quantifier':
        return this.#printQuantifier(element, repeats, isRepeated);
      default:
        return this.refuse(element.raw);
    }
  }

  #printCharacter(code: number): string {
    if (code > 0x7e) this.refuse('a character that is not ASCII');
    const character = String.fromCharCode(code);
    if (code < 0x20) return `\\x${code.toString(16).padStart(2, '0')}`;
    return /[\\^$.|?*+()[\]{}:-]/.test(character) ? `\\${character}` : character;
  }

  #printQuantifier({ element, min, max, greedy }: AST.Quantifier, outer: number, isRepeated: boolean): string {
    const repeats = outer * Math.max(1, Number.isFinite(max) ? max : min);
    if (repeats > maxRepeats) this.refuse(`over ${maxRepeats} repetitions`);
    if (max > 1 && canBeEmpty(element)) this.refuse('a repeated group that can be empty');
    this.#backtracks ||= isRepeated && max > min;
    const range = `{${min},${Number.isFinite(max) ? max : ''}}`;
    const short = { '{0,}': '*', '{1,}': '+', '{0,1}': '?' }[range] ?? range;
    return `${this.#print(element, repeats, isRepeated || max > 8)}${short}${greedy ? '' : '?'}`;
  }
}

/** A global pattern remembers where it stopped. */
function stateless(run: Execution, regExp: RegExp): Pattern {
  const pattern = new Pattern(run, regExp);
  return regExp.global ? pattern.refuse('the flag g') : pattern;
}

export const testPattern = (run: Execution, regExp: RegExp, text: Term): Term => stateless(run, regExp).matches(text);

const isAssertion = (element: Element | undefined, kind: string): boolean =>
  element?.type === 'Assertion' && element.kind === kind;

const groupsIn = (element: Element): number => {
  if (element.type === 'Quantifier') return groupsIn(element.element);
  if (element.type !== 'Group' && element.type !== 'CapturingGroup') return 0;
  const inner = element.alternatives.flatMap(({ elements }) => elements).reduce((sum, each) => sum + groupsIn(each), 0);
  return inner + Number(element.type === 'CapturingGroup');
};

const otherGroup = unknown(
  'a nested or unanchored capture group',
  'anchor the pattern with ^, and keep its groups at the top level',
);

/**
 * CEL has no capture groups, so an anchored pattern is matched one element after another. That is the pattern's own match
 * whenever no element has to give characters back, and otherwise the function is called.
 */
function captures(run: Execution, pattern: Pattern, text: Term, elements: Element[]): Value[] {
  let mismatch = FALSE;
  const groups = elements.flatMap((element, index): Value[] => {
    const rest =
      index === 0 ? text : call('substring', text, call('size', pattern.find(text, elements.slice(0, index))));
    mismatch = or(mismatch, not(pattern.startsWith(rest, [element])));
    const others = Array.from({ length: groupsIn(element) }, () => otherGroup);
    const found = pattern.find(rest, [element]);
    if (element.type === 'CapturingGroup') return others.with(0, stringOf(found));
    const isOptional = element.type === 'Quantifier' && element.min === 0 && element.max === 1;
    if (!isOptional || element.element.type !== 'CapturingGroup') return others;
    return others.with(0, choice(equals(found, literal('')), UNDEFINED, stringOf(found)));
  });
  run.callIf(mismatch);
  return groups;
}

/** `pattern.exec(text)` and `text.match(pattern)`. */
export function execPattern(run: Execution, regExp: RegExp, text: Term): Value {
  const pattern = stateless(run, regExp);
  const [first, ...elements] = pattern.alternatives[0]?.elements ?? [];
  // An assertion inside would look at the text before it, which the element is matched without.
  const isSequence =
    pattern.alternatives.length === 1 &&
    isAssertion(first, 'start') &&
    !regExp.multiline &&
    !/\\[bB]|(?<!\[)\^/.test(regExp.source.slice(1)) &&
    !/\(\?<\w|[*?]\)[?*]/.test(regExp.source);
  const count = pattern.alternatives.flatMap((each) => each.elements).reduce((sum, each) => sum + groupsIn(each), 0);
  const match = (): Value => {
    const groups =
      isSequence && count > 0
        ? captures(run, pattern, text, elements)
        : Array.from({ length: count }, () => otherGroup);
    return listOf(run, [stringOf(pattern.find(text)), ...groups].map(single));
  };
  return run.branch(pattern.matches(text), match, () => constant(null));
}

/** Replaces a match at the start or the end of the text. Any other gives text that is not followed. */
export function replacePattern(run: Execution, regExp: RegExp, text: Term, replacement: Term): Value {
  const pattern = new Pattern(run, regExp);
  const elements =
    pattern.alternatives.length === 1 && !regExp.multiline && !regExp.global
      ? (pattern.alternatives[0]?.elements ?? [])
      : [];
  const length = call('size', pattern.find(text));
  const replaced = (): Value => {
    if (isAssertion(elements[0], 'start'))
      return stringOf(call('concat', replacement, call('substring', text, length)));
    if (!isAssertion(elements.at(-1), 'end')) return { kind: 'text' };
    return stringOf(call('concat', call('substring', text, 0, call('-', call('size', text), length)), replacement));
  };
  return choice(pattern.matches(text), replaced(), stringOf(text));
}

/** For a separator such as `[:@]` or `\s+`: the text with one plain separator in its place, and that separator. */
export function plainSeparator(run: Execution, regExp: RegExp, text: Term): [text: Term, separator: Term] {
  const pattern = new Pattern(run, regExp);
  const [only, ...others] = pattern.alternatives.flatMap(({ elements }) => elements);
  const isRepeated = only?.type === 'Quantifier' && only.raw.endsWith('+') && only.min === 1;
  const element = isRepeated ? only.element : only;
  const isSingle = others.length === 0 && pattern.alternatives.length === 1 && element?.type.startsWith('Character');
  const ascii = [...' \t\n', ...Array.from({ length: 94 }, (_, index) => String.fromCharCode(index + 33))];
  const [first, ...rest] = isSingle ? ascii.filter((character) => character.search(regExp) === 0) : [];
  if (!first || rest.length > 4) return pattern.refuse('more than a few separators');
  requireAscii(run, text);
  const unified = rest.reduce((result, character) => call('replace', result, character, first, -1), text);
  if (isRepeated) run.callIf(call('contains', unified, first + first));
  return [unified, literal(first)];
}
