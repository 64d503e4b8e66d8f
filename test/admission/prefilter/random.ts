/** Seeded choices, and the values that random hooks and random objects share, so that comparisons often hold. */
import { hash } from 'node:crypto';

export function randomFrom(seed) {
  let drawn = 0;
  const next = () => hash('sha256', `${seed} ${drawn++}`, 'buffer').readUInt32BE() / 2 ** 32;
  const below = (limit) => Math.floor(next() * limit);
  return {
    below,
    chance: (share) => next() < share,
    pick: (choices) => choices[below(choices.length)],
    upTo: (most, make) => Array.from({ length: below(most + 1) }, (_, index) => make(index)),
  };
}

export const plainTexts = [
  'a',
  'b',
  'ab',
  'abc',
  'A',
  'Ab',
  'web',
  'k',
  'i',
  's',
  '0',
  '1',
  '10',
  '2',
  'true',
  'a-b',
  'a.b',
];

/** Each is here because JavaScript and CEL, or their regular expressions, could disagree on it. */
export const oddTexts = [
  ...[
    '',
    ' ',
    ' a',
    'a ',
    'a\n',
    '\na',
    'a\nb',
    'a\rb',
    'a\tb',
    '\va',
    'a b',
    'a,b',
    'a/b/c',
    'a:1',
    'a::',
    'a@b',
    ':',
  ],
  ...['\u00a0a', 'a\ufeff', '\u0085a', 'a\u2028b', '\u180ea', '\u001fa', 'a\u0000'],
  ...[
    '\u212a',
    '\u017f',
    '\u0130',
    '\u0131',
    'ß',
    'É',
    'é',
    'e\u0301',
    'Σ',
    '😀',
    'a😀',
    '😀a',
    'a😀a',
    'b:a',
    '\uffee',
    '٣',
  ],
  ...['-1', '+1', '01', '1.5', '1e3', '0x10', ' 1', '1 ', '1a', '1_0', '.5', 'Infinity', 'NaN', '99999999999999999999'],
  ...[
    'null',
    'undefined',
    'constructor',
    'toString',
    '__proto__',
    'length',
    "a'b",
    'a"b',
    'a\\b',
    '$&',
    '.*',
    '[object Object]',
  ],
];

/** Valid as the keys of labels and of a ConfigMap. Some are inherited by every object, and some sort as integers. */
export const keys = ['a', 'b', 'app', 'a.b', 'a-b', 'constructor', 'toString', 'length', 'in', '0', '10', '2'];

export const numbers = [0, 1, 2, 3, 10, -1];
export const oddNumbers = [0.5, 1.5, -0.5, 1e21, 2 ** 31, 2 ** 53 - 1, 2n ** 53n + 1n, 2n ** 63n - 1n, -(2n ** 63n)];

export const patterns =
  String.raw`/^a/ /b$/ /^a$/ /^[a-z]+$/ /^\d+$/ /^\w+$/ /\s/ /^\S+$/ /\D/ /\W/ /^.$/ /^..$/ /a.b/ /^.*$/
  /^[^a]$/ /^[^:]+:[^:]+$/ /a|b/ /^(a|b)c?$/ /^(?:ab)+$/ /\bb/ /a\B/ /\B/ /^a{1,2}$/ /a{,2}/ /[.]/ /a\.b/ /\// /[\s\S]/ /[^]/ /[]/
  /^k$/i /^s$/i /^i$/i /^[a-z]+$/i /é/i /^\w$/i /^k$/iu /^a$/m /^b/m /a.b/s /^.$/u /^\p{L}+$/u /\p{L}/ /a/g /a/y /b/y
  /a(?=b)/ /a(?!b)/ /(?<=a)b/ /(a)\1/ /(?<x>a)b/ /😀/ /[😀]/ /^[^😀]$/ /\u00a0/ /\x41/ /[\b]/ /\cJ/ /\0/ /[[:alpha:]]/ /\z/ /\A/
  /[a\-z]/ /[\d-z]/ /(?:)/ /^$/ /a*?$/ /^[\u0080-\uffff]{2}$/`.split(/\s+/);
