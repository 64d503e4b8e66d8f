/** The formats and patterns of strings in a CRD's schema. */
import { RE2JS } from 're2js';
import { ipFamily, isCidr } from '../built-in/addresses.ts';
import { isBase64, isCalendarDay } from '../built-in/types.ts';

const patterns = new Map<string, RE2JS | undefined>();

/** Go's syntax, matched in linear time. Undefined if the pattern is not valid. */
export function compilePattern(pattern: string): RE2JS | undefined {
  if (!patterns.has(pattern)) {
    try {
      patterns.set(pattern, RE2JS.compile(pattern));
    } catch {
      patterns.set(pattern, undefined);
    }
  }
  return patterns.get(pattern);
}

/** Undefined where only the API server can tell. */
type Format = (text: string) => boolean | undefined;

const matching =
  (pattern: RegExp): Format =>
  (text) =>
    pattern.test(text);

/** For a grammar with rare corners: what is surely valid, and what anything valid must have. */
const roughly =
  (sufficient: RegExp, necessary: RegExp): Format =>
  (text) =>
    sufficient.test(text) || (necessary.test(text) ? undefined : false);

function uuid(version = '[\\da-f]', variant = '[\\da-f]'): Format {
  const groups = ['[\\da-f]{8}', '[\\da-f]{4}', `${version}[\\da-f]{3}`, `${variant}[\\da-f]{3}`, '[\\da-f]{12}'];
  return matching(new RegExp(`^${groups.join('-?')}$`, 'i'));
}

const dateTime = /^.{10}t([01]\d|2[0-3])(:[0-5]\d){2}(.\d+)?(z|[+-]\d\d:\d\d)(t|$)/i;
const withUnit = /\d\s*((ns|us|µs|ms|s|m|h|hr|d|w|wk)(?![a-z])|nano|micro|milli|sec|min|hour|day|week)/i;
const unsure: Format = () => undefined;

/** By name, without hyphens. The API server ignores any other format. */
const formats = new Map<string, Format>(
  Object.entries({
    date: (text) => text.length === 10 && isCalendarDay(text),
    datetime: (text) => dateTime.test(text) && isCalendarDay(text),
    duration: (text) => /^[+-]?0$/.test(text) || withUnit.test(text) || (/\d\.?[a-zμ]/i.test(text) ? undefined : false),
    byte: (text) => text !== '' && isBase64(text),
    ipv4: (text) => ipFamily(text) !== 0 && text.includes('.'),
    ipv6: (text) => ipFamily(text) === 6,
    cidr: isCidr,
    mac: roughly(/^([\da-f]{2}:){5}[\da-f]{2}$/i, /^[\da-f:.-]{12,}$/i),
    uri: roughly(
      /^([a-z][a-z\d+.-]*:\/\/[\w.-]*(:\d+)?)?(\/[^\s%]*)$|^[a-z]+:\/\/[\w.-]+(:\d+)?$/i,
      /^([/*]|[a-z][a-z\d+.-]*:)/i,
    ),
    email: roughly(/^[\w+-]+(\.[\w+-]+)*@[\w-]+(\.[\w-]+)*$/, /.@./s),
    hostname: roughly(
      /^(?=.{1,253}$)([a-z\d]{1,63}|([a-z\d]([a-z\d-]{0,61}[a-z\d])?\.)+[a-z]{2,63})$/i,
      /^[^\s_/:,@*]+$/,
    ),
    uuid: uuid(),
    uuid3: uuid('3'),
    uuid4: uuid('4', '[89ab]'),
    uuid5: uuid('5', '[89ab]'),
    bsonobjectid: matching(/^[\da-f]{24}$/i),
    hexcolor: matching(/^#?([\da-f]{3}){1,2}$/i),
    ...Object.fromEntries(
      ['isbn', 'isbn10', 'isbn13', 'creditcard', 'ssn', 'rgbcolor', 'k8sshortname', 'k8slongname'].map((name) => [
        name,
        unsure,
      ]),
    ),
  } satisfies Record<string, Format>),
);

export const isFormat = (name: string): boolean => name === 'password' || formats.has(name.replaceAll('-', ''));

export function hasFormat(text: string, name: string): boolean | undefined {
  const format = formats.get(name.replaceAll('-', ''));
  return format ? format(text) : true;
}
