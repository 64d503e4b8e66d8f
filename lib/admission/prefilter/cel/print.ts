/** Prints a term as CEL that Kubernetes 1.30 accepts. */
import { isLoop, type Literal, type Op, type Term } from './terms.ts';

type Names = ReadonlyMap<string, string>;

const reserved =
  /^(as|break|const|continue|else|false|for|function|if|import|in|let|loop|null|package|return|true|var|void|while)$/;

const precedence: Partial<Record<Op, number>> = {
  if: 1,
  or: 2,
  and: 3,
  ...{ '==': 4, '<': 4, in: 4, type: 4, not: 4 },
  ...{ '+': 5, '-': 5, concat: 5, union: 5 },
  ...{ '*': 6, '/': 6 },
};
const tightest = 7;
const symbols: Partial<Record<Op, string>> = { or: '||', and: '&&', concat: '+', union: '+' };
const lineWidth = 110;

function printLiteral(value: Literal | undefined): string {
  if (typeof value !== 'string') return String(value);
  const escaped = value
    .replace(/[\\']/g, '\\$&')
    .replace(/[\p{Cc}\u2028\u2029]/gu, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return `'${escaped}'`;
}

function printDouble(value: number): string {
  if (!Number.isFinite(value)) return `double('${value}')`;
  return /[.e]/.test(String(value)) ? String(value) : `${value}.0`;
}

const fieldOf = ({ op, value }: Term): string | undefined =>
  op === 'literal' && /^[a-zA-Z_]\w*$/.test(String(value)) && !reserved.test(String(value)) ? String(value) : undefined;

const hasIndex = (path: Term): boolean => path.op === 'select' && (!fieldOf(path.arg(1)) || hasIndex(path.arg(0)));

/** A variable is named after what it ranges over, such as `container`. */
function nameFor(range: Term, names: Names): string {
  let source = range;
  while (source.op !== 'select' && source.args.length > 0) source = source.arg(0);
  if (range.op === 'present') return 'template';
  const field = source.op === 'select' && range.op !== 'split' ? fieldOf(source.arg(1)) : undefined;
  const singular = /^[a-z]{3,}s$/.test(field ?? '') ? field?.replace(/(?<=ss)es$|s$/, '') : undefined;
  const isTaken = /^(object|request|namespace|string|list|map|type|int|double|bool|byte|param|variable)$/;
  const usable = singular && !reserved.test(singular) && !isTaken.test(singular) ? singular : 'item';
  const name = range.op === 'keys' ? 'key' : usable;
  return [...names.values()].includes(name) ? `${name}${names.size + 1}` : name;
}

const indented = (text: string): string => `\n  ${text.replaceAll('\n', '\n  ')}\n`;

class Printer {
  readonly #pretty: boolean;

  constructor(pretty: boolean) {
    this.#pretty = pretty;
  }

  /** In parentheses if it binds less tightly than `context`. */
  print(term: Term, names: Names, context = 0): string {
    const text = this.#bare(term, names);
    const isNegative = term.op === 'literal' && Number(term.value) < 0;
    const own = isNegative ? 6 : (precedence[term.op] ?? tightest);
    if (own >= context) return text;
    return `(${text.includes('\n') ? indented(text) : text})`;
  }

  #bare(term: Term, names: Names): string {
    const { op, args, value } = term;
    const arg = (index: number, context?: number): string => this.print(term.arg(index), names, context);
    if (isLoop(op)) return this.#loop(term, names);
    switch (op) {
      case 'literal':
        return printLiteral(value);
      case 'input':
        // `request` has declared types, which would refuse a fallback of null.
        return value === 'request' ? 'dyn(request)' : String(value).replace('request.', '');
      case 'variable':
        return names.get(term.key) as string;
      case 'select':
        return fieldOf(term.arg(1))
          ? `${arg(0, tightest)}.?${fieldOf(term.arg(1))}`
          : `${arg(0, tightest)}[?${arg(1)}]`;
      case 'read':
        return this.#read(term.arg(0), arg(1), names);
      case 'has':
        return this.#has(term.arg(0), names);
      case 'items':
      case 'keys':
        return this.#range(term, names);
      case 'list':
        return `[${args.map((_, index) => arg(index)).join(', ')}]`;
      case 'present':
        return `[${arg(0)}.orValue(${arg(1)}.orValue(null))]`;
      case 'index':
        return `${arg(0, tightest)}[${arg(1)}]`;
      case 'not':
        return this.#negation(term.arg(0), names);
      case 'if':
        return `${arg(0, 2)} ? ${arg(1, 2)} : ${arg(2, 1)}`;
      case 'type':
        return `type(${arg(0)}) == ${value}`;
      case 'double':
        return typeof term.arg(0).value === 'number' ? printDouble(term.arg(0).value as number) : `double(${arg(0)})`;
      case 'size':
      case 'string':
      case 'quantity':
        return `${op}(${arg(0)})`;
      default:
        return precedence[op] ? this.#infix(term, names) : this.#method(term, names);
    }
  }

  /** After an index, the type checker would give the value the type of its fallback. */
  #read(path: Term, fallback: string, names: Names): string {
    return `${this.print(path, names)}.orValue(${hasIndex(path) ? `dyn(${fallback})` : fallback})`;
  }

  #has(path: Term, names: Names): string {
    const [parent, field] = [path.arg(0), fieldOf(path.arg(1))];
    const isDirect = field && parent.op === 'variable';
    return isDirect ? `has(${this.print(parent, names)}.${field})` : `${this.print(path, names)}.hasValue()`;
  }

  #method({ op, args }: Term, names: Names): string {
    const [receiver, ...rest] = args.map((arg, index) => this.print(arg, names, index === 0 ? tightest : 0));
    return `${receiver}.${op}(${rest.join(', ')})`;
  }

  #infix({ op, args }: Term, names: Names): string {
    const symbol = symbols[op] ?? op;
    // Parentheses around `&&` inside `||` are for the reader.
    const context = op === 'or' ? 4 : (precedence[op] as number) + 1;
    const operands = args.map((arg) => this.print(arg, names, context));
    const line = operands.join(` ${symbol} `);
    const breaks = this.#pretty && line.length > lineWidth && Boolean(symbols[op]);
    return breaks ? operands.join(` ${symbol}\n`) : line;
  }

  #negation(term: Term, names: Names): string {
    const arg = (index: number): string => this.print(term.arg(index), names, 5);
    if (term.op === '==') return `${arg(0)} != ${arg(1)}`;
    if (term.op === '<') return `${arg(0)} >= ${arg(1)}`;
    if (term.op === 'type') return `type(${arg(0)}) != ${term.value}`;
    return `!${this.print(term, names, tightest)}`;
  }

  /** With a schema, the only other value is null, which the size limits rule out first. */
  #range({ op, args, value: untyped }: Term, names: Names): string {
    const path = args[0] as Term;
    const [type, empty] = op === 'items' ? ['list', '[]'] : ['map', '{}'];
    const found = path.op === 'select' ? this.#read(path, empty, names) : this.print(path, names, tightest);
    return untyped ? `(type(${found}) == ${type} ? ${found} : dyn(${empty}))` : found;
  }

  #loop(term: Term, names: Names): string {
    const name = nameFor(term.arg(0), names);
    const body = this.print(term.arg(2), new Map(names).set(term.arg(1).key, name));
    const inside = `(${name},${body.includes('\n') ? indented(body) : ` ${body}`})`;
    const range = this.print(term.arg(0), names, tightest);
    return term.op === 'sum' ? `${range}.map${inside}.sum()` : `${range}.${term.op}${inside}`;
  }
}

export const printCel = (term: Term, pretty = false): string => new Printer(pretty).print(term, new Map());
